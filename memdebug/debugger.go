package memdebug

// A debugger keeps a record of each block (package records), sharded by address. A
// shard's lock protects its records, its statistics (package counters) and the
// checking of its blocks, so each call takes one lock.
//
// An allocation:
//
//  1. is forwarded to the parent, unless it is sampled;
//  2. captures its stack;
//  3. gets memory from the parent, with fences, or between guard pages (package guard);
//  4. gets an id, and is counted and recorded in its shard.
//
// A free:
//
//  1. is forwarded to the parent if the filter shows that the block was not sampled;
//  2. finds the record, or else diagnoses the pointer and raises a fault;
//  3. checks the fences and poisons the block;
//  4. returns the block to the parent, or adds it to the quarantine, which then checks
//     and releases its oldest blocks.
//
// Faults are raised last, with no lock held and the call's work complete, so the heap
// is consistent if the program recovers. Tracing, breakpoints and failure injection
// are a separate layer, the hooks.

import (
	"sync/atomic"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/memdebug/internal/counters"
	"github.com/offheap/offheap/memdebug/internal/guard"
)

// A Debugger is an allocator that tracks and checks the blocks that it
// allocates from a parent allocator. It is safe for concurrent use.
type Debugger struct {
	mode     mode
	sampling sampling
	parent   parentAllocator
	hooks    *hooks // nil unless mode.path is hookedPath
	options  Options

	member registry.Member
	closed atomic.Bool

	// untrackedCount is the number of blocks for which a record table could not grow.
	untrackedCount atomic.Int64

	reporter   reporter
	siteTotals counters.SiteTotals
	global     counters.Global
	shards     shards
	quarantine quarantine
	guards     guard.Allocator
}

var (
	_ offheap.UninitAllocator = (*Debugger)(nil)
	_ offheap.Reserver        = (*Debugger)(nil)
	_ offheap.Limiter         = (*Debugger)(nil)
	_ offheap.Trimmer         = (*Debugger)(nil)
)

// New returns a debugger that allocates from parent, or from
// [offheap.Default] if parent is nil. It panics if an option is out of range, or if
// parent is an [offheap.Arena] and o enables fences, fills, a quarantine or guard
// pages: make the debugger the arena's parent instead.
func New(parent offheap.Allocator, o Options) *Debugger {
	d, err := newDebugger(parent, o)
	if err != nil {
		panic(err)
	}
	return d
}

func newDebugger(parent offheap.Allocator, o Options) (*Debugger, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	if parent == nil {
		parent = offheap.Default()
	}
	m, err := chooseMode(parent, &o)
	if err != nil {
		return nil, err
	}

	d := &Debugger{mode: m, parent: newParentAllocator(parent), sampling: newSampling(o.SampleRate), options: o}
	d.reporter.options = &d.options
	d.guards.Accounting, d.guards.AtStart = &d.parent, o.GuardStart
	d.global.Init()
	d.quarantine.init(o.Quarantine)
	for i := range d.shards {
		d.shards[i].table.PinsBlocks = m.pinsBlocks
	}
	if m.path == hookedPath {
		d.hooks = newHooks(d)
	}

	d.member = registry.Register(d, registry.Hooks[Debugger]{
		Stats:  (*Debugger).getRegistryStats,
		Sites:  (*Debugger).collectSites,
		Parent: func(d *Debugger) registry.Parent { return d.parent.Allocator },
	})
	return d, nil
}

// Alloc implements [offheap.Allocator].
func (d *Debugger) Alloc(size, align int) ([]byte, error) {
	if d.mode.path == sampledHeapPath {
		if randomValue, isCandidate := d.sampling.sampler.Preselect(size); !isCandidate || !d.sampling.sampler.Confirm(randomValue, size) {
			return d.parent.heap.Alloc(size, align)
		}
	}
	switch d.mode.path {
	case sampledPath:
		return d.resize(nil, size, align, zeroed)
	case hookedPath:
		return d.hooks.resize(opAlloc, nil, size, align, zeroed)
	}
	return d.allocTracked(size, align, zeroed, 0)
}

// AllocUninit implements [offheap.UninitAllocator].
func (d *Debugger) AllocUninit(size, align int) ([]byte, error) {
	if d.mode.path == sampledHeapPath {
		if randomValue, isCandidate := d.sampling.sampler.Preselect(size); !isCandidate || !d.sampling.sampler.Confirm(randomValue, size) {
			return d.parent.heap.AllocUninit(size, align)
		}
	}
	switch d.mode.path {
	case sampledPath:
		return d.resize(nil, size, align, uninitialized)
	case hookedPath:
		return d.hooks.resize(opAlloc, nil, size, align, uninitialized)
	}
	return d.allocTracked(size, align, uninitialized, 0)
}

// Realloc implements [offheap.Allocator]. The result counts as a new block, with
// the current stack. With fences or fills it always moves, so that use of a pointer
// to the old block is detected.
func (d *Debugger) Realloc(b []byte, size, align int) ([]byte, error) {
	if d.mode.path == hookedPath {
		return d.hooks.resize(opRealloc, b, size, align, zeroed)
	}
	return d.resize(b, size, align, zeroed)
}

// Free implements [offheap.Allocator].
func (d *Debugger) Free(b []byte) {
	switch path := d.mode.path; {
	case path == sampledHeapPath && !d.sampling.filter.MayContain(b):
		d.parent.heap.Free(b)
	case path == hookedPath:
		d.hooks.free(b)
	case path != plainPath:
		d.free(b)
	case d.untrack(b, nil):
		d.parent.Free(b)
	default:
		d.freeUntracked(b)
	}
}
