// Package goreach finds the reachable objects of a Go program by reading its memory. The
// program need not import anything or have symbols, and may be stopped at any instruction.
//
//  1. The runtime's list of spans is found among the globals by its structure, and gives each
//     object's bounds and whether it is allocated (spans.go).
//  2. Objects are marked from the globals, then from the goroutines and the threads, and then
//     from the finalizers and cleanups (mark.go, stacks.go, finalizers.go).
//  3. On request, the path to a word is named from the pointers that marked its object (paths.go).
//
// The result is a superset of what Go's collector would mark. Every word that points into an
// allocated object is a reference, in a register, in an object that has any pointer, and in a
// frame to which no stack map applies.
//
// The runtime's layouts are in package release.
package goreach

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/native/procmem"
)

// A Process is the input of [Process.Trace].
type Process struct {
	Memory *procmem.Process

	// Modules are the addresses of the runtime.moduledata of each Go executable or library, in load order.
	// All must be from a release that package release describes.
	Modules []procmem.Addr

	// Program is the file of the first module.
	Program io.ReaderAt

	// Regions are the memory that the Go runtime has mapped, in address order.
	Regions []procmem.Span

	// Threads is empty if the process is running.
	Threads []Thread

	// ExcludedGoroutine is the id of a goroutine whose stack is not a root, or 0.
	ExcludedGoroutine uint64
}

// A Thread is a stopped thread.
type Thread struct {
	PC, SP      procmem.Addr
	Registers   []procmem.Addr // those that may be live
	SystemStack procmem.Span   // the frames that are not on a goroutine's stack, if they may own an object

	// GoroutineBP is, for a thread on its system stack, the first frame pointer that is outside it.
	GoroutineBP procmem.Addr
}

// A Heap is the reachable memory of a Go program.
type Heap struct {
	// HasPendingCalls means that a finalizer or a cleanup is due, which may free more memory.
	HasPendingCalls bool

	spans      spanTable
	modules    []module
	getProgram func() (*program, error)
	goroutines []goroutine
	rootSpans  []procmem.Span // stacks and saved registers

	copiedWords []word // nil until CopyWords
}

// Trace marks the reachable objects. An object that is allocated during the call is not among
// them, so a process can trace itself without finding the tracer's own data.
func (p Process) Trace() (*Heap, error) {
	m := marker{Process: p, Heap: &Heap{}, pages: newPageCache(p.Memory), reader: p.Memory.NewReader()}
	for _, region := range p.Regions {
		m.maxPageCount += (region.End - region.Start) / release.PageSize
	}
	for _, address := range p.Modules {
		module := readModule(m.pages, address)
		if slices.ContainsFunc(module.segments[:], segment.isCorrupt) {
			return nil, errors.New("the bounds of the global variables in runtime.moduledata are corrupt")
		}
		m.modules = append(m.modules, module)
	}
	heap := m.Heap
	heap.getProgram = sync.OnceValues(func() (*program, error) { return openProgram(p.Program, heap.modules[0].text) })
	metadataPointers := m.findMetadataPointers()
	m.readSpans(metadataPointers)
	if len(m.spans.sorted) == 0 {
		return nil, errors.New("the runtime's list of spans was not found")
	}

	m.markGlobals()
	if len(m.goroutines) == 0 {
		return nil, errors.New("no goroutine was found")
	}
	m.markGoroutines()
	m.markFinalizers(metadataPointers)
	for _, s := range m.spans.sorted {
		s.contents = nil
	}
	return heap, nil
}
