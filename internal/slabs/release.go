package slabs

import (
	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/vmem"
)

// minReleaseBytes is the minimum number of bytes that the scavenger releases.
const minReleaseBytes = 256 << 10

// Release returns free memory to the OS. With ReleaseAged, memory that has been
// unused since the previous call advances one stage: from a transfer cache to its
// slab, or from a slab or the pool to the OS. It reports whether a later call has
// work to do.
func (s *Store) Release(mode pages.ReleaseMode) (hasMoreWork bool) {
	for class := 1; class < NumClasses; class++ {
		hasMoreWork = s.centrals[class].releaseUnused(mode) || hasMoreWork
	}
	return s.Pool.Release(mode) || hasMoreWork
}

// ReleaseForRetry releases the free memory of c and of the store, after the OS has
// failed a request that may then succeed.
func (s *Store) ReleaseForRetry(c *Cache) {
	s.FlushToSlabs(c)
	s.Release(pages.ReleaseAll)
}

// releaseExcessIdlePages releases the pool's idle pages if they are a substantial
// part of a resident size above 1.5 times the limit. That happens when idle pages
// do not fit new requests, for example after a change from small blocks to extents.
func (s *Store) releaseExcessIdlePages() {
	limit := s.budget.limit.Load()
	if limit == 0 {
		return
	}
	if u := s.Pool.Usage(); u.Idle > max(limit/4, minReleaseBytes) && u.Committed()+u.Idle-limit > limit/2 {
		s.Pool.Release(pages.ReleaseAll)
	}
}

func (c *central) releaseUnused(mode pages.ReleaseMode) (hasMoreWork bool) {
	slabBases, hasMoreWork := c.ageAndSelectSlabs(mode)
	for _, base := range slabBases {
		c.releaseSlabPages(base)
	}
	return hasMoreWork
}

// ageAndSelectSlabs flushes the part of the transfer cache that mode selects, and
// returns the addresses of the slabs whose free pages are to be released.
func (c *central) ageAndSelectSlabs(mode pages.ReleaseMode) (slabBases []vmem.Addr, hasMoreWork bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if mode == pages.ReleaseAll {
		c.agedCount = len(c.transferCache)
	}
	c.flushTransferCache(c.agedCount)
	c.agedCount = len(c.transferCache)
	if c.agedCount == 0 {
		c.transferCache = nil
	}

	c.peakSinceRelease = max(c.peakSinceRelease, c.recentPeak)
	if mode == pages.ReleaseAll || c.hasShrunkTo(c.recentPeak) {
		c.peakSinceRelease = c.countUsed()
		for i := range c.occupancyBins {
			for s := range c.occupancyBins[i].All {
				if int(s.FreeCount)*c.class.Size() >= pages.Size {
					slabBases = append(slabBases, s.Base())
				}
			}
		}
	}
	c.recentPeak = c.countUsed()
	return slabBases, c.agedCount > 0 || c.hasShrunkTo(c.recentPeak)
}

// hasShrunkTo reports whether usedCount is at least a quarter below the class's
// peak, which amortizes the cost of scanning its slabs.
func (c *central) hasShrunkTo(usedCount int) bool {
	return usedCount <= c.peakSinceRelease/4*3 && c.freeCount*c.class.Size() >= minReleaseBytes
}

// releaseSlabPages releases the pages of the slab at base that overlap only free
// blocks. The slab may have been freed since it was selected.
func (c *central) releaseSlabPages(base vmem.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var slab *pages.Span
	c.pool.RunIfOwned(base, func() {
		if e, s := pages.Lookup(base); Class(e.Tag()) == c.class {
			slab = s // c.mu keeps a slab of this class in use
		}
	})
	if slab == nil {
		return
	}
	unused, size := pages.MakePageMask(0, slab.Size()), c.class.Size()
	for i := 0; i < c.class.blocksPerSlab() && unused != 0; i++ {
		if !isFreeInSlab(slab, i) {
			unused &^= pages.MakePageMask(i*size, size)
		}
	}
	c.pool.ReleasePages(slab, unused)
}
