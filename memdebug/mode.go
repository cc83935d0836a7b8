package memdebug

import (
	"cmp"
	"fmt"

	"github.com/offheap/offheap"
)

// A mode is everything about a debugger's behavior that is derived from its parent
// and from more than one option. It does not change after New.
type mode struct {
	path callPath

	checksBlocks  bool // fences, fills, a quarantine or guard pages are on
	fencesBlocks  bool // a block without guard pages gets fences
	tracksAll     bool // every valid block has a record
	observesCalls bool // the hooks describe each call, for a trace or a breakpoint
	injectsErrors bool
	pinsBlocks    bool // blocks may be in Go's heap, so records must keep them reachable

	// captureDepth is Options.Depth plus this library's frames.
	captureDepth int
}

// A callPath selects the code that Alloc, Realloc and Free run.
type callPath uint8

const (
	plainPath       callPath = iota // every block is counted, and none is accessed
	checkedPath                     // every block is tracked and checked
	sampledPath                     // only sampled blocks are tracked
	sampledHeapPath                 // the same, and other calls go directly to an *offheap.Heap
	hookedPath                      // every call runs the hooks
)

// The maximum number of this library's frames above its caller's, and the
// number that the hooks add.
const libraryFrames, hookFrames = 5, 4

var errArenaParent = fmt.Errorf("memdebug: %w: the parent is an *offheap.Arena, whose Reset would free blocks "+
	"that fences, fills, the quarantine or guard pages still access; pass the debugger to NewArena instead", offheap.ErrInvalid)

// chooseMode sets the options in o that others imply, and derives the mode.
func chooseMode(parent offheap.Allocator, o *Options) (mode, error) {
	o.Depth = cmp.Or(o.Depth, DefaultDepth)
	if o.GuardStart {
		o.Guard = cmp.Or(o.Guard, 1)
	}
	if o.Guard > 0 {
		o.Quarantine = cmp.Or(o.Quarantine, DefaultQuarantine)
	}
	if o.Quarantine > 0 {
		o.Poison, o.FreeStacks = true, o.FreeStacks || o.Stacks
	}

	_, parentIsHeap := parent.(*offheap.Heap)
	samples := o.SampleRate > 0
	m := mode{
		checksBlocks:  o.Fences || o.Junk || o.Poison,
		fencesBlocks:  o.Fences || o.Guard == 1, // the fallback once guard.MaxBlocks is reached
		tracksAll:     !samples && !o.Adopt,
		observesCalls: o.Trace != nil || o.Break.ID != 0 || o.Break.Address != 0 || o.Break.Site != "",
		injectsErrors: o.FailAt != 0 || o.FailRate != 0,
		pinsBlocks:    !parentIsHeap,
		captureDepth:  o.Depth + libraryFrames,
	}
	o.Track = o.Track || o.Stacks || o.FreeStacks || !m.tracksAll || m.checksBlocks || o.Break.ID != 0
	if _, parentIsArena := parent.(*offheap.Arena); parentIsArena && m.checksBlocks {
		return mode{}, errArenaParent
	}

	switch {
	case m.observesCalls || m.injectsErrors || o.CheckEvery > 0:
		m.path = hookedPath
		m.captureDepth += hookFrames
	case samples && parentIsHeap && o.Quarantine == 0: // with a quarantine, a failed request must be retried
		m.path = sampledHeapPath
	case samples:
		m.path = sampledPath
	case m.checksBlocks:
		m.path = checkedPath
	default:
		m.path = plainPath
	}
	return m, nil
}
