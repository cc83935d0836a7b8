package offheap

import (
	"fmt"

	"github.com/offheap/offheap/internal/percpu"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/request"
	"github.com/offheap/offheap/internal/slabs"
	"github.com/offheap/offheap/internal/vmem"
)

// Stats describe a [Heap] at approximately one instant. Sizes are in bytes, and
//
//	Resident = Live + Slack + Idle + Overhead
//
// A leak increases Live. Fragmentation increases Slack, and Classes shows in which
// sizes.
type Stats struct {
	Limit  int64 // 0 means no limit
	Blocks int64 // the number of live blocks

	Live     int64 // in live blocks, at their rounded sizes
	Slack    int64 // in resident free blocks, which only their own size class can use
	Idle     int64 // in free pages that have not yet been returned to the OS
	Overhead int64 // in metadata

	// Resident counts every page in use, although the OS backs a page only from its
	// first access.
	Resident int64
	Reserved int64 // address space

	// Classes lists the size classes in use, smallest first. A block above 1 MiB,
	// or aligned to more than 4 KiB, is in none.
	Classes []ClassStats
}

// ClassStats describe one size class of a [Heap].
type ClassStats struct {
	Size   int   // the size of one block
	Blocks int64 // the number of live blocks
	Free   int64 // free blocks in the class's slabs
}

// Stats returns the heap's statistics. Its cost does not depend on the number of
// blocks, and it does not block allocation.
func (h *Heap) Stats() Stats {
	state := h.state
	state.mu.Lock()
	defer state.mu.Unlock()
	var caches []*slabs.Cache
	for c := range state.iterateCaches {
		caches = append(caches, &c.blocks)
	}
	counts, usage := state.store.CountBlocks(caches), state.store.Pool.Usage()

	s := Stats{
		Limit: h.Limit(), Blocks: counts.Large, Live: h.Used(),
		Idle: usage.Idle, Overhead: usage.Metadata, Reserved: usage.Reserved,
	}
	s.Slack = max(usage.Committed()-s.Live, 0)
	s.Resident = s.Live + s.Slack + s.Idle + s.Overhead
	for class, n := range counts.Classes {
		if n.Capacity > 0 {
			s.Blocks += n.Live
			s.Classes = append(s.Classes, ClassStats{slabs.Class(class).Size(), n.Live, n.Capacity - n.Live})
		}
	}
	return s
}

func (h *Heap) getRegistryStats(detail registry.Detail) registry.Stats {
	s := h.Stats()
	result := registry.Stats{
		Name: h.Name(), Kind: registry.Allocator,
		Live: s.Live, Limit: s.Limit, Reserved: s.Reserved, Resident: s.Resident, Blocks: s.Blocks,
	}
	if detail == registry.Full {
		for _, c := range s.Classes {
			result.Classes = append(result.Classes, registry.Class{Size: int64(c.Size), Blocks: c.Blocks, Capacity: c.Blocks + c.Free})
		}
	}
	return result
}

func (h *Heap) listRanges() (ranges []registry.Range) {
	for _, m := range h.state.store.Pool.Mappings() {
		ranges = append(ranges, registry.Range{Start: m.Base, Size: m.Size})
	}
	return ranges
}

// SizeFor returns the bytes that a block of size and align counts against the
// limit. For an invalid request it returns size.
func (h *Heap) SizeFor(size, align int) int64 {
	align, err := request.Check(size, align)
	if err != nil || size == 0 {
		return int64(size)
	}
	return int64(slabs.RoundRequest(size, align).Size)
}

// SizeOf returns the rounded size of the live block that starts at b's first
// byte, or 0 if there is no such block. The caller may use the whole rounded size.
func (h *Heap) SizeOf(b []byte) int {
	if cap(b) == 0 {
		return 0
	}
	// If b is not live, only a pin or a lock keeps its chunk mapped.
	a, proc := vmem.AddrOf(b), percpu.PinUnordered()
	if h.getProcCache(proc).owner.Contains(a) {
		size := slabs.LiveSize(a)
		percpu.UnpinUnordered(proc)
		return size
	}
	percpu.UnpinUnordered(proc)
	return h.state.store.LookupSize(a)
}

// Owns reports whether b starts a live block of this heap, which is whether
// [Heap.Free] would free it.
func (h *Heap) Owns(b []byte) bool { return h.SizeOf(b) > 0 }

// Walk yields each block that was live when it began, at its rounded size:
//
//	for b := range h.Walk { ... }
//
// The loop may allocate and free. A block that was freed during the walk is still
// yielded, and must not be accessed.
func (h *Heap) Walk(yield func(b []byte) bool) {
	h.state.store.LiveBlocks(func(a vmem.Addr, size int) bool { return yield(a.Bytes(size)) })
}

// Check verifies the heap's data structures: that each page and block is in
// exactly one state, and that the counters agree. It blocks other goroutines'
// calls. While a [Local] is open, it cannot distinguish a leaked block from one
// that the Local caches.
func (h *Heap) Check() error {
	s := h.state
	s.lockAll()
	defer s.unlockAll()
	var lockedCaches []*slabs.Cache
	for c := range s.iterateCaches {
		if !s.localCaches[c] {
			lockedCaches = append(lockedCaches, &c.blocks)
		}
	}
	hasLocals := len(s.localCaches) > 0
	liveBytes, err := s.store.Check(lockedCaches, hasLocals)
	if used := h.Used(); err == nil && !hasLocals && liveBytes != used {
		err = fmt.Errorf("%d bytes are live, but %d are counted", liveBytes, used)
	}
	if err != nil {
		return fmt.Errorf("offheap: heap %q is corrupt: %w", s.name, err)
	}
	return nil
}
