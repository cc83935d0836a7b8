package symbols

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"math"
	"slices"
)

// With -gsplit-dwarf, a module has only a skeleton of each compilation unit: its address
// ranges and its lines. The functions are in a split unit, in a .dwo or .dwp file, which
// refers to the module's .debug_addr. Package dwarf does not support this format, so the
// sections are sliced and patched so that it can parse a split unit as an
// ordinary one.

// GNU's extension to DWARF 4, which DWARF 5 standardized under other numbers.
const (
	attrGNUDwoName    dwarf.Attr = 0x2130
	attrGNUDwoID      dwarf.Attr = 0x2131
	attrGNURangesBase dwarf.Attr = 0x2132
	attrGNUAddrBase   dwarf.Attr = 0x2133

	formGNUAddrIndex = 0x1f01
	formGNUStrIndex  = 0x1f02
)

// Forms of DWARF 5.
const (
	formStrx          = 0x1a
	formAddrx         = 0x1b
	formImplicitConst = 0x21
)

type splitUnit struct {
	root        entryRef
	baseAddress uint64 // of its range lists, from the skeleton
}

// findSplitUnit returns the split unit for skeleton, or nil if there is none or it is missing.
func (d *debugInfo) findSplitUnit(skeleton *dwarf.Entry, compilationDirectory string) *splitUnit {
	name := cmp.Or(d.file.getString(skeleton, dwarf.AttrDwoName), d.file.getString(skeleton, attrGNUDwoName))
	if name == "" {
		return nil
	}
	unit := d.parseSplitUnit(skeleton, d.packageFile().findUnitSections(d.file.getUnitID(skeleton)))
	if unit != nil {
		return unit
	}
	file := openFirstELF(d.finder.listSplitPaths(name, compilationDirectory), func(file *elfFile) bool {
		unit = d.parseSplitUnit(skeleton, readDWARFSections(file, ".dwo"))
		return unit != nil
	})
	if file != nil {
		file.close()
	}
	return unit
}

// getUnitID returns the hash that links a skeleton to its split unit.
func (f *dwarfFile) getUnitID(root *dwarf.Entry) uint64 {
	if id, ok := root.Val(attrGNUDwoID).(int64); ok {
		return uint64(id)
	}
	const idSize = 8 // in DWARF 5 it is the last field of the unit's header
	return readUint64(f.info, int64(root.Offset)-idSize)
}

// parseSplitUnit returns the unit in sections that has skeleton's id, or nil.
func (d *debugInfo) parseSplitUnit(skeleton *dwarf.Entry, sections dwarfSections) *splitUnit {
	getOffset := func(attribute dwarf.Attr) int64 {
		offset, _ := skeleton.Val(attribute).(int64)
		return offset
	}
	if skeleton.Tag == dwarf.TagSkeletonUnit {
		sections.addr = skipBytes(d.file.addr, getOffset(dwarf.AttrAddrBase))
		sections.strOffsets = skipSectionHeader(sections.strOffsets, 4)
		sections.rangeLists = skipSectionHeader(sections.rangeLists, 8)
	} else {
		sections.addr = skipBytes(d.file.addr, getOffset(attrGNUAddrBase))
		sections.ranges = skipBytes(d.file.ranges, getOffset(attrGNURangesBase))
		sections.abbrev = replaceGNUForms(sections.abbrev)
	}
	file := newDWARFFile(sections)
	for _, root := range file.listUnits() {
		if root.Tag == dwarf.TagCompileUnit && file.getUnitID(root) == d.file.getUnitID(skeleton) {
			baseAddress, _ := skeleton.Val(dwarf.AttrLowpc).(uint64)
			return &splitUnit{entryRef{file, root.Offset}, baseAddress}
		}
	}
	return nil
}

// skipSectionHeader skips a DWARF 5 section's length field and the fieldsSize bytes after it.
func skipSectionHeader(section []byte, fieldsSize int) []byte {
	if isDWARF64 := readUint32(section, 0) == math.MaxUint32; isDWARF64 {
		return skipBytes(section, 12+fieldsSize)
	}
	return skipBytes(section, 4+fieldsSize)
}

// readRanges returns the address ranges of an entry of u. Data.Ranges takes the base address
// from the unit's root entry, which lacks it here, unless the argument is itself a root. So
// it is given a copy of entry that is tagged as a root and has the base address.
func (u *splitUnit) readRanges(entry *dwarf.Entry) ([][2]uint64, error) {
	base := dwarf.Field{Attr: dwarf.AttrEntrypc, Val: u.baseAddress, Class: dwarf.ClassAddress}
	fields := append([]dwarf.Field{base}, entry.Field...)
	return u.root.file.data.Ranges(&dwarf.Entry{Offset: entry.Offset, Tag: dwarf.TagCompileUnit, Field: fields})
}

// replaceGNUForms returns a copy of an abbreviation section in which GNU's index forms are
// replaced by the DWARF 5 forms with the same encoding. Every offset is unchanged.
func replaceGNUForms(abbrev []byte) []byte {
	abbrev = slices.Clone(abbrev)
	rest := abbrev
	readULEB := func() uint64 {
		value, size := binary.Uvarint(rest)
		if size <= 0 {
			size = len(rest)
		}
		rest = rest[size:]
		return value
	}
	for len(rest) > 0 {
		code := readULEB()
		if code == 0 { // the end of one unit's table
			continue
		}
		readULEB() // the tag
		readULEB() // whether the entry has children
		for {
			attribute := readULEB()
			encodedForm := rest
			form := readULEB()
			if attribute == 0 && form == 0 {
				break
			}
			// The replacements are padded to the two bytes of the GNU forms.
			const continuationBit = 0x80
			switch form {
			case formGNUAddrIndex:
				copy(encodedForm, []byte{formAddrx | continuationBit, 0})
			case formGNUStrIndex:
				copy(encodedForm, []byte{formStrx | continuationBit, 0})
			case formImplicitConst:
				readULEB()
			}
		}
	}
	return abbrev
}

// A packageFile is a .dwp file: the concatenated sections of many .dwo files, and an index.
type packageFile struct {
	sections dwarfSections
	index    []byte
}

// readPackageFile returns an empty package if file is nil.
func readPackageFile(file *elfFile) *packageFile {
	if file == nil {
		return &packageFile{}
	}
	return &packageFile{readDWARFSections(file, ".dwo"), file.readSection(".debug_cu_index")}
}

// findUnitSections returns the parts of the sections that belong to the unit with the id
// unitID. They are empty if there is no such unit. DWARF 5, section 7.3.5.3, has the format.
func (p *packageFile) findUnitSections(unitID uint64) dwarfSections {
	const headerSize, maxColumns = 16, 16
	columnCount, rowCount, slotCount := uint64(readUint32(p.index, 4)), uint64(readUint32(p.index, 8)), uint64(readUint32(p.index, 12))
	hashes := skipBytes(p.index, headerSize)
	rowNumbers := skipBytes(hashes, 8*slotCount)
	offsets := skipBytes(rowNumbers, 4*slotCount) // its row 0 identifies each column's section
	sizes := skipBytes(offsets, 4*columnCount*rowCount)
	if len(sizes) == 0 || columnCount > maxColumns {
		return dwarfSections{}
	}
	var row uint64
	for slot := range slotCount {
		if readUint64(hashes, 8*slot) == unitID {
			row = uint64(readUint32(rowNumbers, 4*slot))
		}
	}
	if row == 0 {
		return dwarfSections{}
	}

	sections := p.sections
	sectionsByID := map[uint32]*[]byte{1: &sections.info, 3: &sections.abbrev, 6: &sections.strOffsets, 8: &sections.rangeLists}
	for column := range columnCount {
		if section := sectionsByID[readUint32(offsets, 4*column)]; section != nil {
			cell := 4 * (row*columnCount + column)
			part := skipBytes(*section, readUint32(offsets, cell))
			*section = part[:min(uint64(readUint32(sizes, cell)), uint64(len(part)))]
		}
	}
	return sections
}
