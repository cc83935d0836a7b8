package symbols

import (
	"bytes"
	"debug/buildinfo"
	"encoding/binary"
	"go/version"
	"io"
	"sort"
	"strings"

	"github.com/offheap/offheap/internal/stacks"
)

// A goTable reads the function table that runtime.Callers uses, in its format since Go 1.20.
// debug/gosym reads the same table but omits inlined calls, and "go test" and "go run" strip
// the DWARF that describes them.
type goTable struct {
	file *elfFile

	functionNames, units, fileNames, pcValues, functions []byte

	functionCount int
	textAddr      uint64 // function entries are offsets from here
	funcDataAddr  uint64
}

const goTableMagic = 0xfffffff1

// Word indexes in the runtime's moduledata. Word 0 is the table's address, and five slices follow it.
const (
	moduleFunctionCount       = 17
	moduleText                = 22
	moduleFuncData            = 43
	moduleFuncDataBeforeGo127 = 40
	moduleWordCount           = 44
)

// Byte offsets in the runtime's _func, which is followed by the offsets of its tables.
const (
	funcNameOffset, funcFilesOffset, funcLinesOffset = 4, 20, 24
	funcPCDataCountOffset, funcUnitOffset            = 28, 32
	funcDataCountOffset, funcSize                    = 43, 44

	pcDataInlineTreeIndex, funcDataInlineTree = 2, 3
)

// Byte offsets in the runtime's inlinedCall.
const callNameOffset, callParentOffset, callSize = 4, 8, 16

// readGoTable returns nil if file has no table in a known format.
func readGoTable(file *elfFile) *goTable {
	moduleData := findModuleData(file)
	if len(moduleData) < 8*moduleWordCount {
		return nil
	}
	getWord := func(index int) uint64 { return readUint64(moduleData, 8*index) }
	if readUint32(file.readMapped(getWord(0), 4), 0) != goTableMagic {
		return nil
	}
	readSlice := func(index int, elementSize uint64) []byte {
		return file.readMapped(getWord(1+3*index), getWord(2+3*index)*elementSize)
	}
	funcDataAddr := getWord(moduleFuncData)
	if isBuiltBefore(file, "go1.27") {
		funcDataAddr = getWord(moduleFuncDataBeforeGo127)
	}
	return &goTable{
		file:          file,
		functionNames: readSlice(0, 1), units: readSlice(1, 4), fileNames: readSlice(2, 1),
		pcValues: readSlice(3, 1), functions: readSlice(4, 1),
		functionCount: int(getWord(moduleFunctionCount)) - 1, textAddr: getWord(moduleText), funcDataAddr: funcDataAddr,
	}
}

// isBuiltBefore reports whether file was built by a Go version older than release. The tracked
// program need not be built with the same version as this one.
func isBuiltBefore(file *elfFile, release string) bool {
	goVersion := readGoVersion(file)
	return version.IsValid(goVersion) && version.Compare(goVersion, release) < 0
}

// readGoVersion returns "" if file has no readable build information.
func readGoVersion(file *elfFile) string {
	info, err := buildinfo.Read(file.content)
	if err != nil {
		return ""
	}
	goVersion, _, _ := strings.Cut(info.GoVersion, " ") // a list of experiments may follow
	return goVersion
}

// A GoModule describes the Go code of a file.
type GoModule struct {
	Content  io.ReaderAt // the file
	Version  string
	DataAddr uint64 // the link-time address of its runtime.moduledata; 0 before Go 1.26
}

// FindGoModule reports whether f has Go code, and describes it.
func (f *File) FindGoModule() (module GoModule, found bool) {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	file := f.loadSources().module
	if file.Section(".go.buildinfo") == nil {
		return GoModule{}, false
	}
	if section := file.Section(".go.module"); section != nil {
		module.DataAddr = section.Addr
	}
	module.Content, module.Version = file.content, readGoVersion(file)
	return module, true
}

func findModuleData(file *elfFile) []byte {
	if moduleData := file.readSection(".go.module"); moduleData != nil {
		return moduleData
	}
	// Before Go 1.26 it has no separate section, and is identified by its first word.
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab"} {
		if table := file.Section(name); table != nil {
			data := file.readSection(".noptrdata")
			if i := bytes.Index(data, binary.LittleEndian.AppendUint64(nil, table.Addr)); i >= 0 {
				return data[i:]
			}
		}
	}
	return nil
}

// findFrames returns the calls at addr, innermost first, or nil if addr is not in Go code.
func (t *goTable) findFrames(addr uint64) []stacks.Frame {
	if t == nil || addr < t.textAddr || addr-t.textAddr >= uint64(readUint32(t.functions, 8*t.functionCount)) {
		return nil
	}
	pc := uint32(addr - t.textAddr)
	i := sort.Search(t.functionCount, func(i int) bool { return readUint32(t.functions, 8*i) > pc }) - 1
	if i < 0 {
		return nil
	}
	function := skipBytes(t.functions, readUint32(t.functions, 8*i+4))
	pc -= readUint32(function, 0)

	var frames []stacks.Frame
	const maxInlineDepth = 100
	for call := t.findInlinedCall(function, pc); call != nil && len(frames) < maxInlineDepth; call = t.findInlinedCall(function, pc) {
		frames = append(frames, t.newFrame(function, pc, readUint32(call, callNameOffset)))
		pc = readUint32(call, callParentOffset)
	}
	return append(frames, t.newFrame(function, pc, readUint32(function, funcNameOffset)))
}

func (t *goTable) newFrame(function []byte, pc, nameOffset uint32) stacks.Frame {
	frame := stacks.Frame{Function: readCString(t.functionNames, nameOffset)}
	if fileIndex := t.lookUpPCValue(readUint32(function, funcFilesOffset), pc); fileIndex >= 0 {
		frame.File = readCString(t.fileNames, readUint32(t.units, 4*(int(readUint32(function, funcUnitOffset))+fileIndex)))
		frame.Line = t.lookUpPCValue(readUint32(function, funcLinesOffset), pc)
	}
	return frame
}

// findInlinedCall returns the record of the innermost inlined call at pc, or nil.
func (t *goTable) findInlinedCall(function []byte, pc uint32) []byte {
	pcDataCount := int(readUint32(function, funcPCDataCountOffset))
	if pcDataCount <= pcDataInlineTreeIndex || len(function) < funcSize || function[funcDataCountOffset] <= funcDataInlineTree {
		return nil
	}
	index := t.lookUpPCValue(readUint32(function, funcSize+4*pcDataInlineTreeIndex), pc)
	if index < 0 {
		return nil
	}
	treeOffset := readUint32(function, funcSize+4*(pcDataCount+funcDataInlineTree))
	call := t.file.readMapped(t.funcDataAddr+uint64(treeOffset)+uint64(index)*callSize, callSize)
	// If a later Go version moves the tree, the name offset is unlikely to be the start of a name.
	if name := readUint32(call, callNameOffset); name == 0 || int(name) >= len(t.functionNames) || t.functionNames[name-1] != 0 {
		return nil
	}
	return call
}

// lookUpPCValue returns the value for pc in a table of value deltas and pc deltas, or -1.
func (t *goTable) lookUpPCValue(tableOffset, pc uint32) int {
	if tableOffset == 0 {
		return -1
	}
	reader := bytes.NewReader(skipBytes(t.pcValues, tableOffset))
	for value, endPC := int64(-1), uint64(0); ; {
		valueDelta, _ := binary.ReadVarint(reader)
		pcDelta, err := binary.ReadUvarint(reader)
		if err != nil || valueDelta == 0 && endPC != 0 {
			return -1
		}
		value, endPC = value+valueDelta, endPC+pcDelta
		if uint64(pc) < endPC {
			return int(value)
		}
	}
}
