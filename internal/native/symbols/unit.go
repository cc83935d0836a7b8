package symbols

import (
	"cmp"
	"debug/dwarf"
	"path"
	"slices"
	"sort"

	"github.com/offheap/offheap/internal/stacks"
)

// A unit has the lines and the functions of one compilation unit.
type unit struct {
	directory string
	files     []*dwarf.LineFile
	lines     []lineRow
	functions rangeMap[*function]
}

// A lineRow has the line of the instructions from addr to the next row.
type lineRow struct {
	addr uint64
	file *dwarf.LineFile // nil at the end of a sequence
	line int
}

type function struct {
	entry        entryRef
	inlinedCalls []inlinedCall // each before the calls that are inlined into it
}

type inlinedCall struct {
	entry           entryRef
	ranges          [][2]uint64
	fileIndex, line int64 // of the call site
}

func (d *debugInfo) readUnit(root *dwarf.Entry) *unit {
	u := &unit{directory: d.file.getString(root, dwarf.AttrCompDir)}
	if reader, _ := d.file.data.LineReader(root); reader != nil {
		u.readLines(reader)
	}
	if split := d.findSplitUnit(root, u.directory); split != nil {
		u.readFunctions(split.root, split.readRanges)
	} else {
		u.readFunctions(entryRef{d.file, root.Offset}, d.file.data.Ranges)
	}
	return u
}

func (u *unit) readFunctions(root entryRef, readRanges func(*dwarf.Entry) ([][2]uint64, error)) {
	reader := root.file.data.Reader()
	reader.Seek(root.offset)
	var ancestors []*function // for each open entry, the function that encloses it
	for {
		entry, err := reader.Next()
		if entry == nil || err != nil {
			break
		}
		var enclosing *function
		if len(ancestors) > 0 {
			enclosing = ancestors[len(ancestors)-1]
		}
		switch entry.Tag {
		case 0: // the end of a list of children
			ancestors = ancestors[:max(len(ancestors)-1, 0)]
		case dwarf.TagSubprogram:
			enclosing = &function{entry: entryRef{root.file, entry.Offset}}
			ranges, _ := readRanges(entry)
			u.functions.add(ranges, enclosing)
		case dwarf.TagInlinedSubroutine:
			if enclosing != nil {
				call := inlinedCall{entry: entryRef{root.file, entry.Offset}}
				call.ranges, _ = readRanges(entry)
				call.fileIndex, _ = entry.Val(dwarf.AttrCallFile).(int64)
				call.line, _ = entry.Val(dwarf.AttrCallLine).(int64)
				enclosing.inlinedCalls = append(enclosing.inlinedCalls, call)
			}
		}
		if entry.Children {
			ancestors = append(ancestors, enclosing)
		}
		if len(ancestors) == 0 {
			break
		}
	}
	u.functions.sort()
}

func (u *unit) readLines(reader *dwarf.LineReader) {
	var entry dwarf.LineEntry
	isDiscarded, startsSequence := false, true
	for reader.Next(&entry) == nil {
		if startsSequence {
			isDiscarded = entry.Address == 0
		}
		startsSequence = entry.EndSequence
		if isDiscarded {
			continue
		}
		// Of the rows for one address, only the last covers any instruction.
		if n := len(u.lines); n > 0 && u.lines[n-1].addr == entry.Address {
			u.lines = u.lines[:n-1]
		}
		if entry.EndSequence {
			u.lines = append(u.lines, lineRow{addr: entry.Address})
		} else {
			u.lines = append(u.lines, lineRow{entry.Address, entry.File, entry.Line})
		}
	}
	// Where one sequence ends and another starts, the end sorts first.
	slices.SortStableFunc(u.lines, func(a, b lineRow) int { return cmp.Or(cmp.Compare(a.addr, b.addr), a.line-b.line) })
	u.files = reader.Files()
}

// findLine returns a frame with the file and the line of addr, if they are known.
func (u *unit) findLine(addr uint64) stacks.Frame {
	i := sort.Search(len(u.lines), func(i int) bool { return u.lines[i].addr > addr }) - 1
	if i < 0 {
		return stacks.Frame{}
	}
	return stacks.Frame{File: u.resolvePath(u.lines[i].file), Line: u.lines[i].line}
}

func (u *unit) resolvePath(file *dwarf.LineFile) string {
	switch {
	case file == nil:
		return ""
	case path.IsAbs(file.Name) || !path.IsAbs(u.directory):
		return path.Clean(file.Name)
	}
	return path.Join(u.directory, file.Name)
}
