package symbols

import (
	"debug/dwarf"
	"slices"
	"sync"

	"github.com/offheap/offheap/internal/stacks"
)

// dwarfSections are the sections that describe code. The sections that describe
// variables are not read.
type dwarfSections struct {
	abbrev, info, line, ranges, str, addr, lineStr, strOffsets, rangeLists []byte
}

// readDWARFSections decompresses the sections in parallel. suffix is "" or ".dwo".
func readDWARFSections(file *elfFile, suffix string) (s dwarfSections) {
	var readers sync.WaitGroup
	for name, content := range map[string]*[]byte{
		"abbrev": &s.abbrev, "info": &s.info, "line": &s.line, "ranges": &s.ranges, "str": &s.str,
		"addr": &s.addr, "line_str": &s.lineStr, "str_offsets": &s.strOffsets, "rnglists": &s.rangeLists,
	} {
		readers.Go(func() { *content = file.readSection(".debug_" + name + suffix) })
	}
	readers.Wait()
	return s
}

// A dwarfFile is the DWARF of one file.
type dwarfFile struct {
	dwarfSections
	data *dwarf.Data // nil if the sections are missing or invalid

	// supplementary returns the file to which "dwz -m" moved entries and strings.
	supplementary func() *dwarfFile
}

func newDWARFFile(s dwarfSections) *dwarfFile {
	file := &dwarfFile{dwarfSections: s, supplementary: func() *dwarfFile { return &dwarfFile{} }}
	data, err := dwarf.New(s.abbrev, nil, nil, s.info, s.line, nil, s.ranges, s.str)
	if err != nil {
		return file
	}
	for name, content := range map[string][]byte{"addr": s.addr, "line_str": s.lineStr, "str_offsets": s.strOffsets, "rnglists": s.rangeLists} {
		if data.AddSection(".debug_"+name, content) != nil {
			return file
		}
	}
	file.data = data
	return file
}

// listUnits returns the root entry of each unit, up to the first that is invalid.
func (f *dwarfFile) listUnits() (roots []*dwarf.Entry) {
	if f.data == nil {
		return nil
	}
	for reader := f.data.Reader(); ; reader.SkipChildren() {
		root, err := reader.Next()
		if root == nil || err != nil {
			return roots
		}
		roots = append(roots, root)
	}
}

// getString returns a string attribute, which may be stored in the supplementary file.
func (f *dwarfFile) getString(entry *dwarf.Entry, attribute dwarf.Attr) string {
	field := entry.AttrField(attribute)
	if field == nil {
		return ""
	}
	if text, ok := field.Val.(string); ok {
		return text
	}
	if offset, ok := getSupplementaryOffset(field); ok {
		return readCString(f.supplementary().str, offset)
	}
	return ""
}

// getSupplementaryOffset decodes GNU's and DWARF 5's forms of an offset in the supplementary
// file, which package dwarf returns as plain integers.
func getSupplementaryOffset(field *dwarf.Field) (offset uint64, ok bool) {
	switch value := field.Val.(type) {
	case int64:
		return uint64(value), true
	case uint32:
		return uint64(value), true
	case uint64:
		return value, field.Class != dwarf.ClassReferenceSig
	}
	return 0, false
}

// An entryRef identifies a debugging information entry.
type entryRef struct {
	file   *dwarfFile
	offset dwarf.Offset
}

// read returns nil if the entry is missing or invalid.
func (r entryRef) read() *dwarf.Entry {
	if r.file == nil || r.file.data == nil {
		return nil
	}
	reader := r.file.data.Reader()
	reader.Seek(r.offset)
	entry, _ := reader.Next()
	return entry
}

// findOrigin returns the abstract instance or the declaration that entry refers to, if any.
func (f *dwarfFile) findOrigin(entry *dwarf.Entry) entryRef {
	for _, attribute := range []dwarf.Attr{dwarf.AttrAbstractOrigin, dwarf.AttrSpecification} {
		field := entry.AttrField(attribute)
		if field == nil {
			continue
		}
		if offset, ok := field.Val.(dwarf.Offset); ok {
			return entryRef{f, offset}
		}
		if offset, ok := getSupplementaryOffset(field); ok {
			return entryRef{f.supplementary(), dwarf.Offset(offset)}
		}
	}
	return entryRef{}
}

// readFunctionName returns a function's mangled name, or else its plain one. Either may be
// on the entry's origin.
func (r entryRef) readFunctionName() (name string) {
	const maxIndirections = 8
	const attrMIPSLinkageName dwarf.Attr = 0x2007 // before DWARF 4
	for range maxIndirections {
		entry := r.read()
		if entry == nil {
			break
		}
		for _, attribute := range []dwarf.Attr{dwarf.AttrLinkageName, attrMIPSLinkageName} {
			if linkageName := r.file.getString(entry, attribute); isMangled(linkageName) {
				return linkageName
			}
		}
		if name == "" {
			name = r.file.getString(entry, dwarf.AttrName)
		}
		r = r.file.findOrigin(entry)
	}
	return name
}

// debugInfo indexes a module's compilation units by address, and reads each on first use.
type debugInfo struct {
	file        *dwarfFile
	finder      *debugFileFinder
	packageFile func() *packageFile
	units       rangeMap[func() *unit]
}

func readDebugInfo(debugFile *elfFile, finder *debugFileFinder) *debugInfo {
	d := &debugInfo{file: newDWARFFile(readDWARFSections(debugFile, "")), finder: finder}
	d.file.supplementary = sync.OnceValue(func() *dwarfFile {
		if file := finder.openSupplementaryFile(debugFile); file != nil {
			return newDWARFFile(readDWARFSections(file, ""))
		}
		return &dwarfFile{}
	})
	d.packageFile = sync.OnceValue(func() *packageFile { return readPackageFile(finder.openPackageFile()) })
	for _, root := range d.file.listUnits() {
		ranges, _ := d.file.data.Ranges(root)
		d.units.add(ranges, sync.OnceValue(func() *unit { return d.readUnit(root) }))
	}
	d.units.sort()
	return d
}

// findFrames returns the calls at addr, innermost first, with mangled names.
func (d *debugInfo) findFrames(addr uint64) []stacks.Frame {
	getUnit := d.units.find(addr)
	if getUnit == nil {
		return nil
	}
	u := getUnit()
	frame := u.findLine(addr)
	outermost := u.functions.find(addr)
	if outermost == nil {
		return []stacks.Frame{frame}
	}
	var frames []stacks.Frame
	for _, call := range slices.Backward(outermost.inlinedCalls) {
		if !slices.ContainsFunc(call.ranges, func(r [2]uint64) bool { return r[0] <= addr && addr < r[1] }) {
			continue
		}
		frame.Function = call.entry.readFunctionName()
		frames = append(frames, frame)
		frame = stacks.Frame{Line: int(call.line)}
		if uint64(call.fileIndex) < uint64(len(u.files)) {
			frame.File = u.resolvePath(u.files[call.fileIndex])
		}
	}
	frame.Function = outermost.entry.readFunctionName()
	return append(frames, frame)
}
