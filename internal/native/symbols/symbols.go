// Package symbols maps addresses in ELF files to functions, files and lines, with a frame
// for each inlined call.
//
// It tries these sources in order: Go's function table, which even a stripped Go program
// has; DWARF, in the file or in separate ones; the symbol tables. Without any of them, a frame
// has only its module and offset. Each source is read only when an address needs it.
package symbols

import (
	"bytes"
	"cmp"
	"debug/elf"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"

	"github.com/offheap/offheap/internal/stacks"
)

// maxCopiedBytes limits the memory that [File.CopyToMemory] uses in one [Table].
const maxCopiedBytes = 512 << 20

// A Module identifies a file as it was loaded. A file that does not have the bytes Prefix at
// the link-time address PrefixAddr is a different version, and is not used.
type Module struct {
	Path       string
	Prefix     string
	PrefixAddr uint64
}

func (m Module) matches(file *elfFile) bool {
	prefix := file.readMapped(m.PrefixAddr, uint64(len(m.Prefix)))
	return len(prefix) > 0 && strings.HasPrefix(m.Prefix, string(prefix))
}

// A Table symbolizes addresses and caches the results. It is safe for concurrent use, and
// the zero value is ready to use.
type Table struct {
	// DebugDirectories are searched for separate debug files, before /usr/lib/debug.
	DebugDirectories []string

	mu          sync.Mutex
	files       map[Module]*File
	copiedBytes int64
}

// A File is a module in a [Table].
type File struct {
	table   *Table
	module  Module
	elf     *elfFile // nil until it is opened
	sources *sources // nil until an address needs them, and after ReleaseDebugInfo
	cache   map[uint64]symbolizedAddress
}

// A symbolizedAddress has the calls at one address, innermost first.
type symbolizedAddress struct {
	frames       []stacks.Frame
	mangledNames []string
}

// File returns the table's one File for module, without reading anything.
func (t *Table) File(module Module) *File {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.files == nil {
		t.files = map[Module]*File{}
	}
	if t.files[module] == nil {
		t.files[module] = &File{table: t, module: module, cache: map[uint64]symbolizedAddress{}}
	}
	return t.files[module]
}

// ReleaseDebugInfo frees the parsed debug information. The cached results remain, and the
// modules' own files stay open.
func (t *Table) ReleaseDebugInfo() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.files {
		f.releaseSources()
	}
}

// Close closes every file.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.files {
		f.setELF(nil)
	}
}

func (f *File) releaseSources() {
	if f.sources != nil {
		f.sources.finder.close()
		f.sources = nil
	}
}

func (f *File) setELF(file *elfFile) {
	f.releaseSources()
	if f.elf != nil {
		f.elf.close()
	}
	f.elf = file
}

// Open opens the first of paths that is the module's file, unless that is already open. The
// file stays readable even if it is then deleted or replaced.
func (f *File) Open(paths iter.Seq[string]) {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	f.openLocked(paths)
}

func (f *File) openLocked(paths iter.Seq[string]) {
	if f.elf != nil && f.module.matches(f.elf) {
		return
	}
	f.setELF(nil)
	for path := range paths {
		f.elf = openFirstELF([]string{path}, f.module.matches)
		if f.elf != nil {
			return
		}
	}
}

// CopyToMemory reads the open file, so that it stays valid even if it is overwritten in place.
func (f *File) CopyToMemory() {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	if f.elf == nil {
		return
	}
	file, isOnDisk := f.elf.content.(*os.File)
	if !isOnDisk {
		return
	}
	info, err := file.Stat()
	if err != nil || f.table.copiedBytes+info.Size() > maxCopiedBytes {
		return
	}
	content := make([]byte, info.Size())
	if _, err := io.ReadFull(f.elf.newReader(), content); err == nil {
		f.table.copiedBytes += info.Size()
		f.setELF(parseELF(bytes.NewReader(content), f.elf.path))
	}
}

// sources are the lazily parsed tables of a module. One that is missing resolves no address.
type sources struct {
	module               *elfFile
	finder               *debugFileFinder
	searchedForDebugFile bool

	goTable       func() *goTable
	debugInfo     func() *debugInfo
	moduleSymbols func() rangeMap[string]
	debugSymbols  func() rangeMap[string] // those of a separate debug file
}

func (f *File) loadSources() *sources {
	if f.sources != nil {
		return f.sources
	}
	f.openLocked(slices.Values([]string{f.module.Path}))
	module := cmp.Or(f.elf, &elfFile{File: &elf.File{}})
	s := &sources{module: module, finder: newDebugFileFinder(f.module.Path, f.table.DebugDirectories)}
	getDebugFile := sync.OnceValue(func() *elfFile {
		if module.hasDWARF() {
			return module
		}
		s.searchedForDebugFile = true
		return cmp.Or(s.finder.openSeparateDebugFile(module), module)
	})
	s.goTable = sync.OnceValue(func() *goTable { return readGoTable(module) })
	s.debugInfo = sync.OnceValue(func() *debugInfo { return readDebugInfo(getDebugFile(), s.finder) })
	s.moduleSymbols = sync.OnceValue(func() rangeMap[string] {
		if module.SectionByType(elf.SHT_SYMTAB) != nil {
			return readFunctionSymbols(module.Symbols)
		}
		return readFunctionSymbols(module.DynamicSymbols, module.readMiniDebugInfo)
	})
	s.debugSymbols = sync.OnceValue(func() rangeMap[string] {
		if getDebugFile() == module {
			return nil
		}
		return readFunctionSymbols(getDebugFile().Symbols)
	})
	f.sources = s
	return s
}

// A LookUpFunc is [File.LookUpFrames], [File.LookUpEmbeddedFrames] or [File.LookUpFramesWithoutLibcDebugInfo].
type LookUpFunc func(f *File, addr uint64) []stacks.Frame

// LookUpFrames returns the calls at the link-time address addr, innermost first. There is at
// least one. Go's frames have no Module.
func (f *File) LookUpFrames(addr uint64) []stacks.Frame {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	return f.symbolize(addr).frames
}

// LookUpEmbeddedFrames is LookUpFrames, except that it does not open a separate debug file.
// Reading glibc's debug file takes longer than the run time of many programs.
func (f *File) LookUpEmbeddedFrames(addr uint64) []stacks.Frame {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	s := f.loadSources()
	if s.searchedForDebugFile || s.module.hasDWARF() || s.goTable() != nil {
		return f.symbolize(addr).frames
	}
	return []stacks.Frame{f.completeFrame(stacks.Frame{Function: s.moduleSymbols().find(addr)}, addr)}
}

// LookUpFramesWithoutLibcDebugInfo is LookUpEmbeddedFrames for glibc, and LookUpFrames for any other module.
func (f *File) LookUpFramesWithoutLibcDebugInfo(addr uint64) []stacks.Frame {
	if name := filepath.Base(f.module.Path); name == "libc.so.6" || name == "ld-linux-x86-64.so.2" {
		return f.LookUpEmbeddedFrames(addr)
	}
	return f.LookUpFrames(addr)
}

// LookUpSignatures returns the names of the C++ and Rust functions at addr, with their parameters
// and, for templates, their return types.
func (f *File) LookUpSignatures(addr uint64) (signatures []string) {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	for _, name := range f.symbolize(addr).mangledNames {
		signatures = append(signatures, demangle.Filter(name, demangle.NoClones))
	}
	return signatures
}

// FindGoFunction returns the Go function that contains addr, or "" if none does.
func (f *File) FindGoFunction(addr uint64) string {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	if frames := f.loadSources().goTable().findFrames(addr); frames != nil {
		return frames[len(frames)-1].Function
	}
	return ""
}

// ReadSection returns the contents and the link-time address of a section, or nil.
func (f *File) ReadSection(name string) (content []byte, addr uint64) {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	module := f.loadSources().module
	if section := module.Section(name); section != nil {
		return module.readSection(name), section.Addr
	}
	return nil, 0
}

func (f *File) symbolize(addr uint64) symbolizedAddress {
	result, ok := f.cache[addr]
	if ok {
		return result
	}
	result.frames = f.loadSources().goTable().findFrames(addr)
	if result.frames == nil {
		result = f.symbolizeC(addr)
	}
	f.cache[addr] = result
	return result
}

func (f *File) symbolizeC(addr uint64) (result symbolizedAddress) {
	s := f.loadSources()
	frames := s.debugInfo().findFrames(addr)
	if frames == nil {
		frames = make([]stacks.Frame, 1)
	}
	// DWARF has no qualified name for a C++ function with internal linkage, but its symbol does.
	outermost := &frames[len(frames)-1]
	if !isMangled(outermost.Function) {
		name := cmp.Or(s.moduleSymbols().find(addr), s.debugSymbols().find(addr))
		if outermost.Function == "" || isMangled(name) {
			outermost.Function = name
		}
	}
	for _, frame := range frames {
		if isMangled(frame.Function) {
			result.mangledNames = append(result.mangledNames, frame.Function)
		}
		result.frames = append(result.frames, f.completeFrame(frame, addr))
	}
	return result
}

// completeFrame demangles the function of a C frame, and sets its module and offset.
func (f *File) completeFrame(frame stacks.Frame, addr uint64) stacks.Frame {
	frame.Function, frame.Module, frame.Offset = demangle.Filter(frame.Function, demangle.NoParams), f.module.Path, addr
	return frame
}

// isMangled reports whether name is a mangled C++ or Rust name.
func isMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R")
}
