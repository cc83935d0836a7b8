package offheap

import (
	"cmp"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/quota"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/slabs"
)

// A Heap has three parts. Package slabs manages the blocks, on pages from package
// pages. Package quota counts them against the limit. Each P has a cache, with a
// few free blocks of each size class and a shard of the quota counter.
//
// An allocation:
//
//  1. Pins the goroutine to its P, adds to that P's quota shard, pops a block, marks
//     it live and unpins (heap_fastpath.go). That takes no lock, and without a limit
//     no atomic write.
//  2. If that fails, acquires the whole cache (heap_caches.go), so that it can unpin
//     and block on locks, and takes the general path (heap_slowpath.go).
//
// A free does the reverse. Slow paths schedule the scavenger, a timer that returns
// unused memory to the OS and stops when there is none (heap_scavenge.go).

// Options configure a [Heap]. The zero value is ready for use.
type Options struct {
	// Name identifies the heap in errors, reports and metrics.
	Name string

	// Limit bounds the bytes in live blocks, at their rounded sizes. 0 means no limit.
	Limit int64

	// Dense declares that blocks are written in full. On Linux the heap then uses
	// huge pages once it reaches 12 MiB, without first measuring how much of its
	// memory is used. It grows several times faster, but up to 2 MiB may be
	// resident around any written byte.
	Dense bool
}

// A Heap is a general-purpose [Allocator] that maps its memory from the
// operating system. It is safe for concurrent use.
//
// Free and Realloc panic with a [*FreeError] if they are not given a live block
// of this heap. Memory that stays free returns to the OS within seconds.
//
// A Heap that becomes unreachable without [Heap.Close] is closed if it is empty.
// Otherwise it is reported through [log/slog], and its blocks stay valid.
type Heap struct {
	owner      pages.Owner
	state      *heapState
	cacheSlots []atomic.Pointer[cache] // indexed by P

	member  registry.Member
	cleanup runtime.Cleanup
}

// heapState is the part of a heap that timers and cleanups refer to, so that they
// do not keep the Heap reachable.
type heapState struct {
	name        string
	store       *slabs.Store
	quota       quota.Counter
	sharedCache cache // for a goroutine whose P's cache is detached

	isScavengeScheduled atomic.Bool
	detachMu            sync.Mutex // held to detach other Ps' caches; locked before mu

	mu           sync.Mutex // locked before any cache
	procCaches   []*cache
	hasProcCache [maxProcCacheCount]bool
	localCaches  map[*cache]bool
	closed       bool // written with every lock held, so a reader needs only one
}

var (
	_ UninitAllocator = (*Heap)(nil)
	_ Limiter         = (*Heap)(nil)
	_ Trimmer         = (*Heap)(nil)
	_ Reserver        = (*Heap)(nil)
)

// NewHeap returns an empty heap. It maps no memory until the first allocation.
func NewHeap(o Options) (*Heap, error) {
	if o.Limit < 0 {
		return nil, fmt.Errorf("offheap: %w: the limit, %d, is negative; use 0 for none", ErrInvalid, o.Limit)
	}
	return newHeap(o), nil
}

func newHeap(o Options) *Heap {
	s := &heapState{store: slabs.NewStore(), localCaches: map[*cache]bool{}}
	h := &Heap{owner: s.store.Pool.Owner(), state: s, cacheSlots: newCacheSlots()}
	s.name = cmp.Or(o.Name, fmt.Sprintf("heap-%d", h.owner))
	s.store.Pool.IsDense = o.Dense
	h.SetLimit(o.Limit)
	s.quota.Register(&s.sharedCache.quota)
	h.cleanup = runtime.AddCleanup(h, func(s *heapState) { go s.cleanUpUnreachable() }, s)
	h.member = registry.Register(h, registry.Hooks[Heap]{Stats: (*Heap).getRegistryStats, Ranges: (*Heap).listRanges})
	return h
}

// Name returns the heap's name.
func (h *Heap) Name() string { return h.state.name }

// Used returns the bytes in live blocks, as the limit counts them. It reads two
// words for each P, so a cache can call it for every insertion.
func (h *Heap) Used() int64 { return h.state.quota.Used() }

// Limit returns the limit, or 0 if there is none.
func (h *Heap) Limit() int64 { return h.state.quota.Limit() }

// SetLimit changes the limit; 0 or less removes it. If more than limit is in use,
// live blocks stay valid, and allocation fails until enough has been freed.
func (h *Heap) SetLimit(limit int64) {
	h.state.quota.SetLimit(max(limit, 0))
	h.state.store.SetLimit(max(limit, 0))
}

// Close frees every block and returns all memory to the OS. Afterwards allocation
// fails with [ErrClosed], and accessing a block crashes the program. It may run
// concurrently with the heap's other methods, but not with those of its [Local]
// caches. A second Close does nothing.
func (h *Heap) Close() error {
	h.cleanup.Stop()
	h.member.Unregister()
	return h.state.close()
}

func (s *heapState) close() error {
	s.lockAll()
	defer s.unlockAll()
	if s.closed {
		return nil
	}
	s.closed = true
	for c := range s.iterateCaches {
		s.store.ResetCache(&c.blocks)
	}
	s.quota.Reset()
	err := s.store.Close()
	if err != nil {
		s.scheduleScavenge() // which retries the unmap
		return fmt.Errorf("offheap: closing heap %q: %w", s.name, err)
	}
	return nil
}

// cleanUpUnreachable runs when a heap becomes unreachable without Close.
func (s *heapState) cleanUpUnreachable() {
	if used := s.quota.Used(); used > 0 {
		slog.Warn("offheap: a heap was dropped without Close, so its blocks can never be freed",
			"heap", s.name, "bytes", used)
		s.trim()
		return
	}
	_ = s.close() // there is no caller to return the error to, and the scavenger retries
}
