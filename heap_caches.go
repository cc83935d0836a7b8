package offheap

import (
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/percpu"
	"github.com/offheap/offheap/internal/quota"
	"github.com/offheap/offheap/internal/slabs"
)

// maxProcCacheCount is the number of Ps that have their own cache. Other Ps use sharedCache.
const maxProcCacheCount = 1024

// A cache is used by one goroutine at a time.
//
// While a P's cache is attached to its slot, it belongs to the goroutine pinned to
// that P, which can detach it and use it immediately. Any other goroutine that
// detaches it must then wait at percpu.Barrier, because a pinned goroutine may
// have loaded the slot earlier.
//
// The shared cache is used under mu. A [Local]'s cache is used by its owner, which
// holds mu on slow paths.
type cache struct {
	blocks          slabs.Cache
	owner           pages.Owner // the owner of the blocks that it accepts
	quota           quota.Shard
	isStale         atomic.Bool            // no slow path has used it since the last scavenge
	detachRequested atomic.Bool            // detachCaches is waiting, so acquireCache must skip it
	slot            *atomic.Pointer[cache] // nil unless it is a P's cache
	mu              sync.Mutex

	_ cpu.CacheLinePad
}

// nullCache replaces a missing or detached cache. It is empty and accepts no block,
// so the fast paths miss in it without a nil check.
var nullCache = cache{owner: pages.NoOwner}

func newCacheSlots() []atomic.Pointer[cache] {
	slots := make([]atomic.Pointer[cache], maxProcCacheCount)
	for i := range slots {
		slots[i].Store(&nullCache)
	}
	return slots
}

func (c *cache) tryDetach() bool { return c.slot.CompareAndSwap(c, &nullCache) }
func (c *cache) attach()         { c.slot.Store(c) }

// getProcCache returns the cache of proc, the P that the caller is pinned to.
func (h *Heap) getProcCache(proc int) *cache {
	if uint(proc) >= uint(len(h.cacheSlots)) {
		return &nullCache
	}
	return h.cacheSlots[proc].Load()
}

// acquireCache returns a cache for the caller's exclusive use until releaseCache.
func (h *Heap) acquireCache() *cache {
	for range 2 {
		proc := percpu.PinUnordered()
		c := h.getProcCache(proc)
		isAcquired := c != &nullCache && !c.detachRequested.Load() && c.tryDetach()
		percpu.UnpinUnordered(proc)
		if isAcquired {
			return c
		}
		c = h.createProcCache(proc)
		if c != nil {
			return c
		}
		// The goroutine that detached the cache was probably preempted. Until it runs
		// again, every call on this P takes the slow path.
		runtime.Gosched()
	}
	h.state.sharedCache.mu.Lock()
	return &h.state.sharedCache
}

// createProcCache returns a new, detached cache for proc, or nil if proc already
// has one or cannot have one.
func (h *Heap) createProcCache(proc int) *cache {
	s := h.state
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || proc >= len(h.cacheSlots) || s.hasProcCache[proc] {
		return nil
	}
	c := &cache{owner: h.owner, slot: &h.cacheSlots[proc]}
	s.quota.Register(&c.quota)
	s.procCaches, s.hasProcCache[proc] = append(s.procCaches, c), true
	return c
}

// releaseCache ends a slow path. Its receiver keeps h reachable, so that the cleanup
// cannot close an empty heap during an allocation.
func (h *Heap) releaseCache(c *cache) {
	if c.isStale.Load() {
		c.isStale.Store(false)
		h.state.store.FlushToCentral(&c.blocks) // some size classes may no longer be in use
	}
	if c.slot != nil {
		c.attach()
	} else {
		c.mu.Unlock()
	}
	h.state.scheduleScavenge()
}

// detachCaches takes exclusive ownership of Ps' caches. The caller holds detachMu.
func detachCaches(caches []*cache) {
	for _, c := range caches {
		c.detachRequested.Store(true) // otherwise a running P could starve this loop
		for !c.tryDetach() {
			runtime.Gosched()
		}
		c.detachRequested.Store(false)
	}
	if len(caches) > 0 {
		percpu.Barrier()
	}
}

func attachCaches(caches []*cache) {
	for _, c := range caches {
		c.attach()
	}
}

// lockAll blocks every use of the heap, except the fast paths of its Locals, until
// unlockAll.
func (s *heapState) lockAll() {
	s.detachMu.Lock()
	s.mu.Lock()
	if !s.closed {
		detachCaches(s.procCaches)
	}
	for c := range s.iterateCaches {
		c.mu.Lock()
	}
}

// unlockAll undoes lockAll, but leaves the caches of a closed heap detached.
func (s *heapState) unlockAll() {
	for c := range s.iterateCaches {
		c.mu.Unlock()
	}
	if !s.closed {
		attachCaches(s.procCaches)
	}
	s.mu.Unlock()
	s.detachMu.Unlock()
}

// iterateCaches yields every cache. The caller holds s.mu.
func (s *heapState) iterateCaches(yield func(*cache) bool) {
	for _, c := range s.procCaches {
		if !yield(c) {
			return
		}
	}
	for c := range s.localCaches {
		if !yield(c) {
			return
		}
	}
	yield(&s.sharedCache)
}
