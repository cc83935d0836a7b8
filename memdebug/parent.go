package memdebug

import (
	"github.com/offheap/offheap"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// A parentAllocator is the allocator that a debugger wraps, with the results of the
// type assertions that the hot paths need. Each of those is nil if it failed.
type parentAllocator struct {
	offheap.Allocator
	heap   *offheap.Heap
	uninit offheap.UninitAllocator
	owner  blockOwner
}

// A blockOwner reports whether a slice starts one of its live blocks.
type blockOwner interface{ Owns(b []byte) bool }

func newParentAllocator(a offheap.Allocator) parentAllocator {
	p := parentAllocator{Allocator: a}
	p.heap, _ = a.(*offheap.Heap)
	p.uninit, _ = a.(offheap.UninitAllocator)
	p.owner, _ = a.(blockOwner)
	return p
}

// An initialization is the required initial contents of a block.
type initialization bool

const zeroed, uninitialized initialization = true, false

func (p *parentAllocator) allocate(size, align int, contents initialization) ([]byte, error) {
	if contents == zeroed || p.uninit == nil {
		return p.Alloc(size, align)
	}
	return p.uninit.AllocUninit(size, align)
}

// AllocUninit implements guard.Accounting.
func (p *parentAllocator) AllocUninit(size, align int) ([]byte, error) {
	return p.allocate(size, align, uninitialized)
}

// FreeIfOwned implements guard.Accounting. It frees b unless the parent was closed.
func (p *parentAllocator) FreeIfOwned(b []byte) {
	if p.owner == nil || p.owner.Owns(b) {
		p.Free(b)
	}
}

// isAccessible reports whether the memory of r's block is still mapped. It is not if
// the parent was closed before the debugger.
func (p *parentAllocator) isAccessible(r records.Record) bool {
	return p.owner == nil || r.Layout() == records.Guarded || p.owner.Owns(r.ParentBlock())
}

// Limit implements [offheap.Limiter]. It returns the parent's limit, or 0 if the parent
// is not a Limiter.
func (d *Debugger) Limit() int64 {
	if limiter, ok := d.parent.Allocator.(offheap.Limiter); ok {
		return limiter.Limit()
	}
	return 0
}

// Used implements [offheap.Limiter]. It returns the bytes that count against the
// parent's limit, or 0 if the parent is not a Limiter. Blocks in quarantine are
// subtracted, because they are released before a request fails. The parent's rounding
// of their sizes is not.
func (d *Debugger) Used() int64 {
	limiter, ok := d.parent.Allocator.(offheap.Limiter)
	if !ok {
		return 0
	}
	var quarantinedBytes int64
	if d.options.Quarantine > 0 {
		d.shards.forEach(func(s *shard) { quarantinedBytes += s.quarantine.parentBytes })
	}
	return max(limiter.Used()-quarantinedBytes, 0)
}

// Trim implements [offheap.Trimmer]. It checks and releases the blocks in quarantine,
// and then trims the parent if that is a Trimmer.
func (d *Debugger) Trim() {
	faults := d.drainQuarantine()
	if trimmer, ok := d.parent.Allocator.(offheap.Trimmer); ok {
		trimmer.Trim()
	}
	d.reporter.raiseAll(faults)
}
