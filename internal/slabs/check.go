package slabs

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/vmem"
)

// Check verifies that each block is exactly one of live, cached and free in its
// slab, and returns the live bytes. The store and caches must not be in use. If
// hasOtherCaches, a block that is not found is assumed to be in one of those.
func (s *Store) Check(caches []*Cache, hasOtherCaches bool) (liveBytes int64, err error) {
	if err := s.Pool.Check(); err != nil {
		return 0, err
	}
	cached := map[vmem.Addr]bool{}
	s.visitCentrals(func(c *central) {
		err = cmp.Or(err, s.checkCachedBlocks(c.transferCache, c.class, cached))
		for _, cache := range caches {
			err = cmp.Or(err, s.checkCachedBlocks(cache.Bin(c.class).blocks, c.class, cached))
		}
	})

	var actual [tableSize]classTotals
	s.Pool.VisitSpans(func(span *pages.Span) {
		err = cmp.Or(err, actual[span.Tag].addSlab(span, cached, hasOtherCaches))
	})
	s.visitCentrals(func(c *central) { err = cmp.Or(err, c.checkCounters(actual[c.class])) })
	if n := s.runCount.Load(); n != int64(actual[runClass].slabCount) {
		err = cmp.Or(err, fmt.Errorf("there are %d runs, but runCount is %d", actual[runClass].slabCount, n))
	}
	for _, t := range actual {
		liveBytes += t.liveBytes
	}
	return liveBytes + s.Pool.Usage().Extents, err
}

// checkCachedBlocks verifies blocks, and adds their addresses to cached.
func (s *Store) checkCachedBlocks(blocks []Block, class Class, cached map[vmem.Addr]bool) error {
	for _, b := range blocks {
		if !s.Pool.Owner().Contains(b.Addr) {
			return fmt.Errorf("cached block %#x is outside the heap", b.Addr)
		}
		if expected, span, isStart := findBlock(b.Addr); !isStart || b != expected || Class(span.Tag) != class {
			return fmt.Errorf("cached block %#x is not a block of %d bytes", b.Addr, class.Size())
		}
		if cached[b.Addr] {
			return fmt.Errorf("block %#x is cached twice: two goroutines freed it concurrently", b.Addr)
		}
		cached[b.Addr] = true
	}
	return nil
}

// classTotals are sums over the slabs of one class.
type classTotals struct {
	slabCount, partialSlabCount, freeCount int
	liveBytes                              int64
}

// addSlab verifies s, and adds it to the totals.
func (t *classTotals) addSlab(s *pages.Span, cached map[vmem.Addr]bool, hasOtherCaches bool) error {
	t.slabCount++
	class := Class(s.Tag)
	if class == runClass {
		t.liveBytes += int64(s.Size())
		return nil
	}
	freeCount := 0
	for _, word := range s.FreeBits {
		freeCount += bits.OnesCount64(word)
	}
	if freeCount != int(s.FreeCount) || freeCount >= class.blocksPerSlab() {
		return fmt.Errorf("slab %#x has %d of %d blocks free, and records %d",
			s.Base(), freeCount, class.blocksPerSlab(), s.FreeCount)
	}
	t.freeCount += freeCount
	if freeCount > 0 {
		t.partialSlabCount++
	}

	for i := range class.blocksPerSlab() {
		b := getBlock(s, i)
		isLive, isFree, isCached := b.IsLive(), isFreeInSlab(s, i), cached[b.Addr]
		switch {
		case isLive && (isFree || isCached), isFree && isCached, !isLive && !isFree && !isCached && !hasOtherCaches:
			return fmt.Errorf("block %#x is live: %t, free in its slab: %t, cached: %t", b.Addr, isLive, isFree, isCached)
		case !isFree && s.ReleasedPages() != 0 && s.ReleasedPages()&pages.MakePageMask(i*class.Size(), class.Size()) != 0:
			return fmt.Errorf("block %#x is in use, but on a released page", b.Addr)
		case isLive:
			t.liveBytes += int64(class.Size())
		}
	}
	return nil
}

func (c *central) checkCounters(actual classTotals) error {
	recorded := classTotals{slabCount: c.slabCount, freeCount: c.freeCount, liveBytes: actual.liveBytes}
	for i := range c.occupancyBins {
		for s := range c.occupancyBins[i].All {
			if Class(s.Tag) != c.class || c.selectOccupancyBin(int(s.FreeCount)) != &c.occupancyBins[i] {
				return fmt.Errorf("slab %#x does not belong in occupancy bin %d of size %d", s.Base(), i, c.class.Size())
			}
			recorded.partialSlabCount++
		}
	}
	if recorded != actual {
		return fmt.Errorf("the slabs of size %d total %+v, but the counters are %+v", c.class.Size(), actual, recorded)
	}
	return nil
}
