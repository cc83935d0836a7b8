// Package unwind walks the stack of a stopped thread from outside its process. It is for
// crashes, after which the shim's unwinder cannot run. It supports x86-64.
package unwind

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/leb128"

	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/symbols"
	"github.com/offheap/offheap/internal/native/tables"
)

// Registers are the registers that unwinding needs.
type Registers struct{ PC, SP, BP procmem.Addr }

// DWARF's numbers for registers and for expression operators.
const (
	dwarfRBP, dwarfRSP = 6, 7
	opDeref, opBregRBP = 0x06, 0x70 + dwarfRBP
)

const wordSize = procmem.WordSize

type unwinder struct {
	tid      int
	memory   *procmem.Process
	mappings []procmem.Mapping
	symbols  *symbols.Table
	cfi      map[*symbols.File]frame.FrameDescriptionEntries
}

// Stack returns at most maxDepth frames of the stopped thread tid, starting at registers.
func Stack(tid int, registers Registers, maxDepth int, symbolTable *symbols.Table) (native.Trace, error) {
	memory, err := procmem.Open(tid)
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	mappings, err := memory.ReadMappings()
	if err != nil {
		return nil, err
	}
	u := unwinder{tid, memory, mappings, symbolTable, map[*symbols.File]frame.FrameDescriptionEntries{}}

	var trace native.Trace
	location := u.findLocation(registers.PC)
	if location.File == nil { // assume a call through an invalid function pointer
		trace = append(trace, location)
		registers = u.popFrame(registers.SP+wordSize, registers.BP)
		location = u.findLocation(registers.PC - 1)
	}
	for len(trace) < maxDepth && location.File != nil {
		trace = append(trace, location)
		registers = u.findCaller(location, registers)
		location = u.findLocation(registers.PC - 1) // the call, not the next instruction
	}
	return trace, nil
}

// findLocation returns the module and the link-time address of addr.
func (u *unwinder) findLocation(addr procmem.Addr) native.Location {
	i, found := procmem.FindMapping(u.mappings, addr)
	if !found || !u.mappings[i].IsFile() {
		return native.Location{Addr: uint64(addr)}
	}
	prefix := make([]byte, tables.ModulePrefixSize)
	for name := u.mappings[i].Name; i >= 0; i-- {
		start := u.mappings[i].Start
		if u.mappings[i].Name != name || u.memory.Read(prefix, start) != nil || !bytes.HasPrefix(prefix, []byte(elf.ELFMAG)) {
			continue
		}
		bias := start
		if elf.Type(binary.LittleEndian.Uint16(prefix[elf.EI_NIDENT:])) == elf.ET_EXEC {
			bias = 0
		}
		path := strings.TrimSuffix(name, " (deleted)")
		file := u.symbols.File(symbols.Module{Path: path, Prefix: string(prefix), PrefixAddr: uint64(start - bias)})
		file.Open(native.ListModulePaths(u.tid, path, start))
		return native.Location{File: file, Addr: uint64(addr - bias)}
	}
	return native.Location{Addr: uint64(addr)}
}

// popFrame returns the caller's registers, given the canonical frame address (CFA).
func (u *unwinder) popFrame(cfa, callerBP procmem.Addr) Registers {
	return Registers{PC: u.memory.ReadWord(cfa - wordSize), SP: cfa, BP: callerBP}
}

// findCaller returns the caller's registers, which are zero if they are unknown.
func (u *unwinder) findCaller(location native.Location, r Registers) Registers {
	switch location.File.FindGoFunction(location.Addr) {
	case "":
		return u.applyCFI(location, r)
	case "runtime.asmcgocall": // see walk_goroutine in shim/unwind.h
		goroutine, depth := u.memory.ReadWord(r.SP+wordSize), u.memory.ReadWord(r.SP)
		r.BP = u.memory.ReadWord(goroutine+wordSize) - depth
	case "crosscall2": // it is called by C, and the frame pointer chain does not continue there
		return Registers{}
	}
	return u.popFrame(r.BP+2*wordSize, u.memory.ReadWord(r.BP))
}

func (u *unwinder) applyCFI(location native.Location, r Registers) Registers {
	row, isSignalFrame := u.findCFIRow(location)
	switch {
	case isSignalFrame: // SP points to a ucontext_t
		const rbpOffset, rspOffset, ripOffset = 120, 160, 168
		return Registers{PC: u.memory.ReadWord(r.SP+ripOffset) + 1, SP: u.memory.ReadWord(r.SP + rspOffset), BP: u.memory.ReadWord(r.SP + rbpOffset)}
	case row == nil || row.Regs[row.RetAddrReg].Rule != frame.RuleOffset:
		return Registers{}
	case row.CFA.Rule == frame.RuleExpression: // a frame that realigns the stack stores its CFA
		expression := row.CFA.Expression
		if len(expression) != 3 || expression[0] != opBregRBP || expression[2] != opDeref {
			return Registers{}
		}
		offset, _ := leb128.DecodeSigned(bytes.NewReader([]byte{expression[1], 0}))
		return u.popFrame(u.memory.ReadWord(r.BP+procmem.Addr(offset)), u.memory.ReadWord(r.BP))
	}
	base, ok := map[uint64]procmem.Addr{dwarfRSP: r.SP, dwarfRBP: r.BP}[row.CFA.Reg]
	if !ok {
		return Registers{}
	}
	cfa := base + procmem.Addr(row.CFA.Offset)
	if rule := row.Regs[dwarfRBP]; rule.Rule == frame.RuleOffset {
		r.BP = u.memory.ReadWord(cfa + procmem.Addr(rule.Offset))
	}
	return u.popFrame(cfa, r.BP)
}

// findCFIRow returns nil if location has no valid call frame information.
func (u *unwinder) findCFIRow(location native.Location) (row *frame.FrameContext, isSignalFrame bool) {
	defer func() { _ = recover() }() // package frame panics on truncated input
	entries, ok := u.cfi[location.File]
	if !ok {
		content, addr := location.File.ReadSection(".eh_frame")
		unsorted, _ := frame.Parse(content, binary.LittleEndian, 0, wordSize, addr)
		entries = entries.Append(unsorted)
		u.cfi[location.File] = entries
	}
	entry, err := entries.FDEForPC(location.Addr)
	if err != nil {
		return nil, false
	}
	row, _ = entry.EstablishFrame(location.Addr)
	return row, strings.Contains(entry.CIE.Augmentation, "S")
}
