package executable

import (
	"encoding/binary"
	"math"
	"sort"

	"github.com/offheap/offheap/internal/godump/release"
)

// A functionTable is the runtime's table of functions, which stripping keeps. Package
// debug/gosym reads it too, but gives neither inlined calls nor stack objects.
type functionTable struct {
	Text Range // the Go functions

	memory                                          Memory
	names, units, fileNames, pcTables, functionData uint64 // the addresses of its parts
	index, functionCount                            uint64
	goFunc, readOnlyData                            uint64 // the bases of offsets
	quantum                                         uint64 // the unit of PC deltas
}

const indexEntrySize = 8 // a function's offset from the text, and its record's offset

func newFunctionTable(module, memory Memory) functionTable {
	readField := func(offset uint64) uint64 { return module.ReadPointer(module.Address + offset) }
	t := functionTable{
		memory: memory, names: readField(release.ModuleFunctionNames), units: readField(release.ModuleUnits),
		fileNames: readField(release.ModuleFileNames), pcTables: readField(release.ModulePCTables),
		functionData: readField(release.ModuleFunctionData), index: readField(release.ModuleFunctionIndex),
		goFunc: readField(release.ModuleGoFunc), readOnlyData: readField(release.ModuleReadOnlyData),
		quantum: uint64(memory.ReadUint8(memory.Address + release.PCHeaderQuantum)),
	}
	// The last entry of the index gives the end of the text.
	entryCount := module.ReadUint64(module.Address + release.ModuleFunctionIndex + release.WordSize)
	t.functionCount = min(entryCount-1, uint64(len(memory.Bytes)))
	t.Text = Range{readField(release.ModuleText), uint64(memory.ReadUint32(t.index + t.functionCount*indexEntrySize))}
	return t
}

// A Function is a function's record in the table.
type Function struct {
	Entry  uint64
	file   *File
	record uint64
}

// FindFunction returns the function that contains pc.
func (f *File) FindFunction(pc uint64) (function Function, isFound bool) {
	readEntry := func(i int) uint64 {
		return f.Text.Address + uint64(f.memory.ReadUint32(f.index+uint64(i)*indexEntrySize))
	}
	i := sort.Search(int(f.functionCount), func(i int) bool { return readEntry(i) > pc }) - 1
	if i < 0 || !f.Text.Contains(pc) {
		return Function{}, false
	}
	return Function{readEntry(i), f, f.functionData + uint64(f.memory.ReadUint32(f.index+uint64(i)*indexEntrySize+4))}, true
}

func (fn Function) readField(offset uint64) uint64 {
	return uint64(fn.file.memory.ReadUint32(fn.record + offset))
}

// Name returns the function's name with its import path.
func (fn Function) Name() string {
	return fn.file.memory.readCString(fn.file.names + fn.readField(release.FuncName))
}

// findData returns the address of one of the function's auxiliary tables, or 0.
func (fn Function) findData(index uint64) uint64 {
	offset := fn.readField(release.FuncSize + 4*(fn.readField(release.FuncTableCount)+index))
	if index >= uint64(fn.file.memory.ReadUint8(fn.record+release.FuncDataCount)) || offset == math.MaxUint32 {
		return 0
	}
	return fn.file.goFunc + offset
}

// lookUpIndex returns the value at pc in one of the function's optional tables, or -1.
func (fn Function) lookUpIndex(table, pc uint64) int64 {
	if table >= fn.readField(release.FuncTableCount) {
		return -1
	}
	return fn.lookUpValue(fn.readField(release.FuncSize+4*table), pc)
}

// lookUpValue returns the value at pc in a table of value and PC deltas, or -1.
func (fn Function) lookUpValue(tableOffset, pc uint64) int64 {
	table := fn.file.memory.Suffix(fn.file.pcTables + tableOffset)
	value, end := int64(-1), fn.Entry
	for tableOffset != 0 {
		valueDelta, valueLength := binary.Varint(table)
		if valueLength <= 0 || valueDelta == 0 && end != fn.Entry {
			break
		}
		pcDelta, pcLength := binary.Uvarint(table[valueLength:])
		if pcLength <= 0 {
			break
		}
		table, value, end = table[valueLength+pcLength:], value+valueDelta, end+pcDelta*fn.file.quantum
		if pc < end {
			return value
		}
	}
	return -1
}

// A Position is a line of a function.
type Position struct {
	Function, File string
	Line           int
}

// maxInlineDepth ends the loop over a corrupt table.
const maxInlineDepth = 1000

// ListPositions returns the calls that are active at pc: the inlined ones, the innermost
// first, and then fn.
func (fn Function) ListPositions(pc uint64) (positions []Position) {
	f, tree := fn.file, fn.findData(release.InlineTreeData)
	for {
		fileIndex := fn.readField(release.FuncUnit) + uint64(fn.lookUpValue(fn.readField(release.FuncFileTable), pc))
		position := Position{
			Function: fn.Name(),
			File:     f.memory.readCString(f.fileNames + uint64(f.memory.ReadUint32(f.units+4*fileIndex))),
			Line:     int(fn.lookUpValue(fn.readField(release.FuncLineTable), pc)),
		}
		index := fn.lookUpIndex(release.InlineIndexTable, pc)
		if tree == 0 || index < 0 || len(positions) == maxInlineDepth {
			return append(positions, position)
		}
		call := tree + uint64(index)*release.InlinedCallSize
		position.Function = f.memory.readCString(f.names + uint64(f.memory.ReadUint32(call+release.InlinedCallName)))
		positions = append(positions, position)
		pc = fn.Entry + uint64(f.memory.ReadUint32(call+release.InlinedCallParentPC))
	}
}
