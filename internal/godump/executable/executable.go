// Package executable reads a Go program's file: its initial memory, its function table and
// its debug sections. It accepts ELF, Mach-O and PE.
//
// Every address is as in the file. A position-independent program runs at a constant
// offset from those.
package executable

import (
	"bytes"
	"cmp"
	"debug/buildinfo"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/offheap/offheap/internal/godump/release"
)

// A File is a Go program or shared library.
type File struct {
	GoVersion    string
	Architecture string
	MainModule   string // its import path

	Data, BSS Range // the global variables that hold pointers
	Types     Memory
	Itabs     Range // a part of Types

	image
	functionTable
	closer io.Closer
}

// A Range is Size bytes at Address.
type Range struct{ Address, Size uint64 }

// Contains reports whether address is in r.
func (r Range) Contains(address uint64) bool { return address-r.Address < r.Size }

// An image is what the three formats have in common.
type image struct {
	architecture string
	segments     []segment
	relocations  []relocation // sorted by address

	// decodePointer removes what a format stores in a pointer's upper bits. It may be nil.
	decodePointer func(word uint64) uint64

	readDebugSection func(name string) ([]byte, error)
	listSymbols      func() []Symbol
}

type segment struct {
	Range      // only the part that is in the file
	contents   io.ReaderAt
	isWritable bool
}

// A relocation is a pointer that the loader writes.
type relocation struct{ address, value uint64 }

// A Symbol is a named address.
type Symbol struct {
	Name    string
	Address uint64
}

// Open opens the file at path. It fails on a Go release that package release does not describe.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f, err := NewFile(file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	f.closer = file
	return f, nil
}

// NewFile is like [Open]. The File reads from r for as long as it is used.
func NewFile(r io.ReaderAt) (*File, error) {
	info, err := buildinfo.Read(r)
	if err != nil {
		return nil, fmt.Errorf("not a complete Go executable: %w", err)
	}
	f := &File{GoVersion: info.GoVersion, MainModule: info.Main.Path}
	if f.image, err = readImage(r); err != nil {
		return nil, fmt.Errorf("malformed executable: %w", err)
	}
	f.Architecture = f.architecture
	if err := release.Check(f.GoVersion, f.Architecture); err != nil {
		return nil, err
	}
	module, isFound := f.findModule()
	if !isFound {
		return nil, errors.New("malformed executable: it has no Go function table")
	}
	readRange := func(start, end uint64) Range {
		address := module.ReadPointer(module.Address + start)
		return Range{address, module.ReadPointer(module.Address+end) - address}
	}
	f.Data = readRange(release.ModuleData, release.ModuleData+release.WordSize)
	f.BSS = readRange(release.ModuleBSS, release.ModuleBSS+release.WordSize)
	f.Types = f.Load(readRange(release.ModuleTypes, release.ModuleTypesEnd))
	f.Itabs = Range{f.Types.Address + module.ReadUint64(module.Address+release.ModuleItabOffset), module.ReadUint64(module.Address + release.ModuleItabSize)}
	f.functionTable = newFunctionTable(module, f.Load(readRange(0, release.ModulePCLineEnd)))
	return f, nil
}

// Close closes a file that [Open] opened.
func (f *File) Close() error {
	if f.closer == nil {
		return nil
	}
	return f.closer.Close()
}

// findModule returns memory that starts with runtime.firstmoduledata. A stripped PE file has
// neither a symbol nor a section for it, so it is recognized by its first two fields.
func (f *File) findModule() (module Memory, isFound bool) {
	const (
		chunkSize  = 1 << 20
		moduleSize = release.ModulePCLineEnd + release.WordSize
		maxHeader  = 256
	)
	for _, s := range f.segments {
		for start := s.Address; s.isWritable && s.Contains(start); start += chunkSize {
			chunk := f.Load(Range{start, chunkSize + moduleSize})
			if len(chunk.Bytes) == 0 {
				break
			}
			for offset := uint64(0); offset+moduleSize <= uint64(len(chunk.Bytes)); offset += release.WordSize {
				address := chunk.ReadPointer(start + offset)
				headerSize := chunk.ReadPointer(start+offset+release.ModuleFunctionNames) - address
				if headerSize <= release.PCHeaderFunctionNames || headerSize > maxHeader {
					continue
				}
				header := f.Load(Range{address, headerSize})
				if header.ReadUint32(address) == release.PCHeaderMagic && header.ReadUint64(address+release.PCHeaderFunctionNames) == headerSize {
					return f.Load(Range{start + offset, moduleSize}), true
				}
			}
		}
	}
	return Memory{}, false
}

// Load returns as much of r as one segment of the file holds.
func (f *File) Load(r Range) Memory {
	m := Memory{Address: r.Address, decodePointer: f.decodePointer}
	index := slices.IndexFunc(f.segments, func(s segment) bool { return s.Contains(r.Address) })
	if index < 0 {
		return m
	}
	s := f.segments[index]
	offset := r.Address - s.Address
	size := min(r.Size, s.Size-offset)
	// The last byte is read first, since a corrupt header may declare any size.
	if n, _ := s.contents.ReadAt(make([]byte, 1), int64(offset+size-1)); n == 0 || size == 0 {
		return m
	}
	m.Bytes = make([]byte, size)
	n, _ := s.contents.ReadAt(m.Bytes, int64(offset)) // after an error the missing bytes read as zeros
	m.Bytes = m.Bytes[:n]
	first, _ := slices.BinarySearchFunc(f.relocations, r.Address, func(r relocation, address uint64) int { return cmp.Compare(r.address, address) })
	for _, relocation := range f.relocations[first:] {
		word := m.Slice(relocation.address, release.WordSize)
		if word == nil {
			break
		}
		binary.LittleEndian.PutUint64(word, relocation.value)
	}
	return m
}

// ReadDebugSection returns a DWARF section by a name such as "info", or nil if there is none.
func (f *File) ReadDebugSection(name string) ([]byte, error) { return f.readDebugSection(name) }

// ListGlobalSymbols returns the symbols in Data and BSS, sorted by address.
func (f *File) ListGlobalSymbols() []Symbol {
	symbols := slices.DeleteFunc(f.listSymbols(), func(s Symbol) bool { return !f.Data.Contains(s.Address) && !f.BSS.Contains(s.Address) })
	slices.SortStableFunc(symbols, func(a, b Symbol) int { return cmp.Compare(a.Address, b.Address) })
	return symbols
}

// Memory is a part of a program's initial memory. Reads outside it return zeros.
type Memory struct {
	Address       uint64
	Bytes         []byte
	decodePointer func(word uint64) uint64
}

// Contains reports whether address is in m.
func (m *Memory) Contains(address uint64) bool { return address-m.Address < uint64(len(m.Bytes)) }

// Suffix returns the bytes from address to the end of m.
func (m *Memory) Suffix(address uint64) []byte {
	if !m.Contains(address) {
		return nil
	}
	return m.Bytes[address-m.Address:]
}

// Slice returns size bytes at address, or nil unless all are in m.
func (m *Memory) Slice(address, size uint64) []byte {
	if suffix := m.Suffix(address); uint64(len(suffix)) >= size {
		return suffix[:size]
	}
	return nil
}

// ReadUint8 returns the byte at address.
func (m *Memory) ReadUint8(address uint64) uint8 {
	if b := m.Slice(address, 1); b != nil {
		return b[0]
	}
	return 0
}

// ReadUint32 returns the number at address.
func (m *Memory) ReadUint32(address uint64) uint32 {
	if b := m.Slice(address, 4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

// ReadUint64 returns the number at address.
func (m *Memory) ReadUint64(address uint64) uint64 {
	if b := m.Slice(address, 8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// ReadPointer returns the pointer at address.
func (m *Memory) ReadPointer(address uint64) uint64 {
	word := m.ReadUint64(address)
	if m.decodePointer != nil && word != 0 {
		return m.decodePointer(word)
	}
	return word
}

// readCString returns the text from address up to a zero byte.
func (m *Memory) readCString(address uint64) string {
	text, _, _ := bytes.Cut(m.Suffix(address), []byte{0})
	return string(text)
}
