package slabs

import (
	"math/bits"

	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/vmem"
)

// BlockCounts are the numbers of blocks in a store.
type BlockCounts struct {
	Classes [NumClasses]struct{ Live, Capacity int64 }
	Large   int64 // live runs and extents
}

// CountBlocks counts blocks, given all the caches. While those are in use, the
// counts may differ by the number of blocks that are moving to or from a cache.
func (s *Store) CountBlocks(caches []*Cache) *BlockCounts {
	counts := &BlockCounts{Large: s.runCount.Load()}
	s.Pool.VisitExtents(func(*pages.Extent) { counts.Large++ })
	s.visitCentrals(func(c *central) {
		if c.slabCount == 0 {
			return
		}
		liveCount := c.countUsed() - len(c.transferCache)
		for _, cache := range caches {
			liveCount -= cache.Bin(c.class).Len()
		}
		count := &counts.Classes[c.class]
		count.Live, count.Capacity = int64(max(liveCount, 0)), int64(c.slabCount*c.class.blocksPerSlab())
	})
	return counts
}

// LiveBlocks yields the address and size of each block that was live when the
// iteration began. It holds no lock while it yields.
func (s *Store) LiveBlocks(yield func(vmem.Addr, int) bool) {
	type snapshot struct {
		base      vmem.Addr
		blockSize int
		liveBits  [pages.MaxBlocks / 8]uint8
	}
	var snapshots []snapshot
	s.Pool.VisitSpans(func(span *pages.Span) {
		snap := snapshot{base: span.Base(), blockSize: getBlockSize(span)}
		for i := range Class(span.Tag).blocksPerSlab() {
			if getBlock(span, i).IsLive() {
				snap.liveBits[i/8] |= 1 << (i % 8)
			}
		}
		snapshots = append(snapshots, snap)
	})
	s.Pool.VisitExtents(func(e *pages.Extent) {
		snap := snapshot{base: e.Base(), blockSize: e.Size()}
		snap.liveBits[0] = 1
		snapshots = append(snapshots, snap)
	})

	for _, snap := range snapshots {
		for i, set := range snap.liveBits {
			for ; set != 0; set &= set - 1 {
				if !yield(snap.base.Add((8*i+bits.TrailingZeros8(set))*snap.blockSize), snap.blockSize) {
					return
				}
			}
		}
	}
}

// LookupSize returns the size of the live block that starts at a, or 0. Unlike
// [Store.Lookup], it is safe to call while the store closes.
func (s *Store) LookupSize(a vmem.Addr) (size int) {
	if e := s.Pool.FindExtent(a); e != nil && !e.IsReservation() {
		return e.Size()
	}
	s.Pool.RunIfOwned(a, func() { size = LiveSize(a) })
	return size
}

// FindContainingBlock returns the live block that contains a, or size 0 if there is
// none. It is slow, and meant for diagnosing an invalid free.
func (s *Store) FindContainingBlock(a vmem.Addr) (base vmem.Addr, size int) {
	s.Pool.VisitSpanAt(a, func(span *pages.Span) {
		if b := getBlock(span, int(a-span.Base())/getBlockSize(span)); b.IsLive() {
			base, size = b.Addr, getBlockSize(span)
		}
	})
	s.Pool.VisitExtents(func(e *pages.Extent) {
		if a-e.Base() < vmem.Addr(e.Size()) {
			base, size = e.Base(), e.Size()
		}
	})
	return base, size
}
