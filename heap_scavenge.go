package offheap

import (
	"slices"
	"time"

	"github.com/offheap/offheap/internal/pages"
)

// scavengeInterval is the time between two rounds of the scavenger. A freed
// block is returned to the OS within four rounds: one marks its cache as
// unused, one flushes the cache, one marks its pages as idle, and one releases
// them.
const scavengeInterval = 750 * time.Millisecond

// Trim returns every entirely free page to the OS immediately, except those
// that open [Local] caches hold. It stops the world for a few microseconds.
func (h *Heap) Trim() { h.state.trim() }

func (s *heapState) trim() {
	s.detachMu.Lock()
	defer s.detachMu.Unlock()
	s.flushCaches(s.listProcCaches())
	s.store.Release(pages.ReleaseAll)
}

func (s *heapState) scheduleScavenge() {
	if !s.isScavengeScheduled.Load() && s.isScavengeScheduled.CompareAndSwap(false, true) {
		time.AfterFunc(scavengeInterval, s.scavenge)
	}
}

// scavenge is one round of background work.
func (s *heapState) scavenge() {
	hasMemoryToRelease := s.releaseAgedMemory()
	hasMemoryToCollapse := s.store.Pool.CollapseDenseMemory()
	if hasMemoryToRelease || hasMemoryToCollapse {
		s.scheduleScavenge()
	}
}

// releaseAgedMemory detaches only inactive caches: an active one flushes itself
// when it finds that it was marked stale.
func (s *heapState) releaseAgedMemory() (hasMoreWork bool) {
	s.detachMu.Lock()
	defer s.detachMu.Unlock()
	s.isScavengeScheduled.Store(false)

	var inactive []*cache
	for _, c := range s.listProcCaches() {
		wasStale := c.isStale.Swap(true)
		if !wasStale {
			hasMoreWork = true
		} else if c.blocks.RetainsMemory() {
			inactive = append(inactive, c)
		}
	}
	s.flushCaches(inactive)
	return s.store.Release(pages.ReleaseAged) || hasMoreWork
}

// listProcCaches returns the Ps' caches, or nil if the heap is closed.
func (s *heapState) listProcCaches() []*cache {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	return slices.Clone(s.procCaches)
}

// flushCaches empties procCaches and the shared cache.
func (s *heapState) flushCaches(procCaches []*cache) {
	detachCaches(procCaches)
	for _, c := range procCaches {
		s.store.FlushToSlabs(&c.blocks)
	}
	attachCaches(procCaches)

	s.sharedCache.mu.Lock()
	defer s.sharedCache.mu.Unlock()
	s.store.FlushToSlabs(&s.sharedCache.blocks)
}
