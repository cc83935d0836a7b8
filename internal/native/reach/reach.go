// Package reach distinguishes lost blocks from those that a program can still reach. The
// marking is conservative: any aligned word that points into a block is a reference.
// Anonymous mappings are treated as blocks.
//
//  1. One pass reads the live blocks in address order and stores only the references
//     between them, so the heap is never copied. The same pass checks the fences.
//  2. Blocks are marked from C's roots: globals, stacks, registers, thread-local
//     variables and the mappings that are not blocks.
//  3. The remaining blocks are marked from the objects and frames that Go can reach. These
//     blocks have their own class.
//  4. The rest are lost. As in Valgrind, a block that another lost block points to
//     is lost indirectly, and a cycle has one direct leak.
package reach

import (
	"slices"

	"github.com/offheap/offheap/internal/native/goreach"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
)

// A Class specifies why a block is live.
type Class uint8

// The classes.
const (
	unmarked Class = iota
	Reachable
	Suppressed // or reachable only from a suppressed block
	HeldByGo
	Lost
	LostIndirectly
	ReportedEarlier // assigned by the caller, instead of one of the last three

	ClassCount
)

// A Thread is the registers of a stopped thread.
type Thread struct {
	PC, SP, BP procmem.Addr
	TCB        procmem.Addr // its thread control block
	Registers  []procmem.Addr
	IsMain     bool // the first thread of its process

	// IsInSystemCall means that the thread is in a system call wrapper, which keeps no
	// pointer of the program's in the red zone.
	IsInSystemCall bool

	// BlocksAllSignals is true while Go's signal handler runs.
	BlocksAllSignals bool

	// HasExactSP means that the thread's registers are saved on its stack, and that
	// nothing below SP is in use.
	HasExactSP bool
}

// A Search is the input of a leak search.
type Search struct {
	Memory  *procmem.Process
	Tables  tables.Tables
	Records *Records // modified by the search

	// Threads are those whose stacks are roots. If it is empty, no stack is a root.
	Threads []Thread

	// FindsFaults enables Result.Faults. The process must stay stopped during such a search.
	FindsFaults bool

	// FindGoFunction returns the name of the Go function that contains an address, or "".
	FindGoFunction func(procmem.Addr) string

	// TraceGoHeap is called at most once, and only if C does not reach every block of a Go program.
	TraceGoHeap func(regions []tables.Region, threads []goreach.Thread) (*goreach.Heap, error)

	// IsSuppressed is called for each block that is not reachable from C's roots.
	IsSuppressed func(tables.Block) bool
}

// A Result classifies the live blocks.
type Result struct {
	Blocks  []tables.Block // in address order
	Classes []Class        // of each block

	// Faults are the overwritten fences of live blocks, and the writes to quarantined blocks.
	Faults []tables.Event

	// GoHeap is nil if no block needed it, or if GoHeapErr is set. After such an error, all of
	// the Go runtime's memory is a root, including unreachable objects.
	GoHeap    *goreach.Heap
	GoHeapErr error

	// GoHolders has, for a stack with blocks of class HeldByGo, the address of a word in GoHeap
	// that points to one of them.
	GoHolders map[tables.Ref]procmem.Addr
}

// Run does the search.
func (s Search) Run() Result {
	g := newGraph(s.Memory, s.Records)
	if s.FindsFaults && s.Tables.Options.QuarantineBytes != 0 {
		g.checkQuarantine(s.Tables)
	}
	if len(g.Blocks) == 0 {
		return g.Result
	}
	roots := s.findRoots(g.Blocks)
	g.readEdges(s.FindsFaults && s.Tables.Options.Fences, s.Tables.GuardRange(), roots.deadStacks)

	g.markRoots(roots.inC, Reachable)
	for n := range g.iterateUnmarked() {
		if g.Blocks[n].IsIgnored() || s.IsSuppressed(g.Blocks[n]) {
			g.mark(n, Suppressed)
		}
	}
	if slices.Contains(g.Classes, unmarked) {
		s.markFromGo(g, roots)
	}
	for n := range g.iterateUnmarked() {
		if !g.Blocks[n].IsReservation() {
			g.markLost(n)
		}
	}
	g.removeReservations()
	return g.Result
}
