package graph

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/offheap/offheap/internal/godump/dumpfile"
	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/godump/release"
)

// ErrWrongExecutable is the error for a dump that another program or another build wrote.
var ErrWrongExecutable = errors.New("the executable is not the one that wrote this dump")

func newMismatchError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrWrongExecutable, fmt.Sprintf(format, args...))
}

// A program is an executable, at the addresses where the process ran it.
type program struct {
	file        *executable.File
	descriptors *gotype.Descriptors
	debugInfo   *gotype.DebugInfo
	symbols     []executable.Symbol

	loadOffset uint64 // an address in the process, less the same in the file
	hintBase   uint64 // in the file

	itabTypes    map[uint64]uint64 // as in dumpfile.File
	dynamicItabs executable.Range  // covers those that the process created
	closureTypes map[hint]*gotype.Type
}

// A hint is an address of code or of a type descriptor, in 32 bits, or 0.
type hint uint32

// newProgram checks that file matches the dump. Any change to a program moves some of its
// variables, types or functions; frames are checked as they are read.
func newProgram(file *executable.File, dump *dumpfile.File, roots *dumpfile.Roots) (*program, error) {
	p := &program{
		file: file, descriptors: gotype.NewDescriptors(file), itabTypes: dump.ItabTypes, closureTypes: map[hint]*gotype.Type{},
		loadOffset: roots.Data.Address - file.Data.Address, hintBase: min(file.Text.Address, file.Types.Address) - 1,
	}
	if file.GoVersion != dump.GoVersion || file.Architecture != dump.Architecture {
		return nil, newMismatchError("it is built with %q for %s, and the dump is from %q for %s", file.GoVersion, file.Architecture, dump.GoVersion, dump.Architecture)
	}
	if file.Data.Size != roots.Data.Size || file.BSS.Size != roots.BSS.Size || file.BSS.Address+p.loadOffset != roots.BSS.Address {
		return nil, newMismatchError("its global variables have another layout")
	}
	low, high := uint64(math.MaxUint64), uint64(0)
	for itab, descriptor := range dump.ItabTypes {
		switch address := itab - p.loadOffset; {
		case !file.Itabs.Contains(address):
			low, high = min(low, itab), max(high, itab)
			p.dynamicItabs = executable.Range{Address: low, Size: high - low + 1}
		case file.Types.ReadPointer(address+release.ItabType)+p.loadOffset != descriptor:
			return nil, newMismatchError("its interface tables differ")
		}
	}
	for descriptor, size := range dump.TypeSizes {
		if address := descriptor - p.loadOffset; file.Types.Contains(address) && file.Types.ReadUint64(address+release.TypeSize) != size {
			return nil, newMismatchError("its types differ")
		}
	}
	var err error
	p.debugInfo, err = gotype.ReadDebugInfo(file)
	return p, err
}

func (p *program) newHint(fileAddress uint64) hint {
	if fileAddress-p.hintBase > math.MaxUint32 {
		return 0
	}
	return hint(fileAddress - p.hintBase)
}

// parseTypeWord returns the dynamic type of an interface whose first word is word.
func (p *program) parseTypeWord(word uint64) hint {
	address := word - p.loadOffset
	switch {
	case p.file.Itabs.Contains(address):
		address = p.file.Types.ReadPointer(address + release.ItabType)
	case p.dynamicItabs.Contains(word) && p.itabTypes[word] != 0:
		address = p.itabTypes[word] - p.loadOffset
	}
	if !p.file.Types.Contains(address) {
		return 0
	}
	return p.newHint(address)
}

// parseFirstWord returns an object's first word if it may be a malloc header or a closure's code.
func (p *program) parseFirstWord(word uint64) hint {
	if address := word - p.loadOffset; p.file.Text.Contains(address) || p.file.Types.Contains(address) {
		return p.newHint(address)
	}
	return 0
}

// findType returns the type that h refers to, or gotype.Opaque.
func (p *program) findType(h hint) *gotype.Type {
	if address := p.hintBase + uint64(h); h != 0 && p.file.Types.Contains(address) {
		return p.descriptors.Find(address)
	}
	return gotype.Opaque
}

// findClosureType returns the type of the closures whose code h refers to, or nil.
func (p *program) findClosureType(h hint) *gotype.Type {
	entry := p.hintBase + uint64(h)
	if !p.file.Text.Contains(entry) {
		return nil
	}
	t, isKnown := p.closureTypes[h]
	if !isKnown {
		if function, isFound := p.file.FindFunction(entry); isFound && function.Entry == entry {
			name := function.Name()
			t = gotype.NewStruct("closure "+formatFunctionName(name), wordSize, p.debugInfo.ListCaptures(entry, gotype.UnescapeName(name))...)
		}
		p.closureTypes[h] = t
	}
	return t
}

// formatFunctionName removes type arguments, which are only shapes in a function's name.
func formatFunctionName(name string) string {
	if open, end := strings.IndexByte(name, '['), strings.LastIndexByte(name, ']'); 0 <= open && open < end {
		name = name[:open] + name[end+1:]
	}
	return gotype.UnescapeName(name)
}
