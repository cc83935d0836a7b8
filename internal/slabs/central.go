package slabs

import (
	"math/bits"
	"slices"
	"sync"

	"golang.org/x/sys/cpu"

	"github.com/offheap/offheap/internal/invariants"
	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/race"
)

const (
	maxTransferCacheLen = 4096

	// occupancyBinCount is the number of lists that partial slabs are sorted into.
	// Allocating from the fullest slabs lets the emptiest become free.
	occupancyBinCount = 8

	// A class is sparse if more than 1/sparseDivisor of its blocks are free in slabs.
	sparseDivisor = 64
)

// A central is the central free list of one class. At all times
//
//	slabCount × blocks per slab = freeCount + len(transferCache) + cached + live
type central struct {
	pool  *pages.Pool
	class Class

	mu            sync.Mutex
	transferCache []Block                       // newest last
	agedCount     int                           // the oldest blocks of transferCache, unused since the last Release
	occupancyBins [occupancyBinCount]pages.List // the slabs with some free blocks, fullest first
	slabCount     int
	freeCount     int // blocks in the slabs' bitmaps

	// The highest result of countUsed since the last Release, and since pages
	// inside slabs were last released.
	recentPeak, peakSinceRelease int

	_ cpu.CacheLinePad
}

// countUsed returns the number of blocks that are live or in any cache.
func (c *central) countUsed() int { return c.slabCount*c.class.blocksPerSlab() - c.freeCount }

// takeBlocks appends 1 to count blocks to the empty slice blocks. All but the first
// dirtyBytes of the last block are zero.
func (c *central) takeBlocks(blocks []Block, count int, source pages.Source) (_ []Block, dirtyBytes int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	dirtyBytes = c.class.Size()

	if len(c.transferCache) > 0 {
		remaining := max(len(c.transferCache)-count, 0)
		blocks = append(blocks, c.transferCache[remaining:]...)
		c.transferCache, c.agedCount = c.transferCache[:remaining], min(c.agedCount, remaining)
		return blocks, dirtyBytes, nil
	}
	if c.freeCount == 0 {
		slabDirtyBytes, err := c.addSlab(source)
		if err != nil {
			return blocks, 0, err
		}
		dirtyBytes = min(dirtyBytes, slabDirtyBytes)
	}
	for i := range c.occupancyBins {
		for list := &c.occupancyBins[i]; list.First != nil && len(blocks) < count && err == nil; {
			blocks, err = c.takeFromSlab(list.First, blocks, count-len(blocks))
		}
	}
	if len(blocks) == 0 {
		return blocks, 0, err
	}
	c.recentPeak = max(c.recentPeak, c.countUsed())
	slices.Reverse(blocks) // so that they are popped in address order
	return blocks, dirtyBytes, nil
}

func (c *central) addSlab(source pages.Source) (dirtyBytes int, err error) {
	blockCount := c.class.blocksPerSlab()
	s, dirtyBytes, err := c.pool.Alloc(int(classes[c.class].slabSize), 0, blockCount, pages.Tag(c.class), source)
	if err != nil {
		return 0, err
	}
	for i := range s.FreeBits {
		s.FreeBits[i] = 1<<min(max(blockCount-64*i, 0), 64) - 1
	}
	c.slabCount++
	c.setFreeCount(s, blockCount)
	return dirtyBytes, nil
}

// setFreeCount sets the FreeCount of s, and moves s to the matching occupancy bin.
func (c *central) setFreeCount(s *pages.Span, freeCount int) {
	if from, to := c.selectOccupancyBin(int(s.FreeCount)), c.selectOccupancyBin(freeCount); from != to {
		if from != nil {
			from.Remove(s)
		}
		if to != nil {
			to.Push(s)
		}
	}
	c.freeCount += freeCount - int(s.FreeCount)
	s.FreeCount = uint16(freeCount)
}

// selectOccupancyBin returns the list for slabs with freeCount free blocks, or nil for 0.
func (c *central) selectOccupancyBin(freeCount int) *pages.List {
	if freeCount == 0 {
		return nil
	}
	return &c.occupancyBins[uint32(freeCount-1)*occupancyBinCount/uint32(c.class.blocksPerSlab())]
}

// takeFromSlab appends up to count free blocks of s to blocks.
func (c *central) takeFromSlab(s *pages.Span, blocks []Block, count int) ([]Block, error) {
	if s.ReleasedPages() != 0 {
		err := c.pool.RecommitPages(s)
		if err != nil {
			return blocks, err
		}
	}
	count = min(count, int(s.FreeCount))
	c.setFreeCount(s, int(s.FreeCount)-count)
	base, size := s.Base(), c.class.Size()
	for w := 0; count > 0; w++ {
		word := s.FreeBits[w]
		for ; word != 0 && count > 0; word, count = word&(word-1), count-1 {
			i := 64*w + bits.TrailingZeros64(word)
			blocks = append(blocks, Block{base.Add(i * size), s.StateAddr(uint8(i))})
		}
		s.FreeBits[w] = word
	}
	return blocks, nil
}

// putBlocks accepts free blocks from a cache.
func (c *central) putBlocks(blocks []Block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.transferCache)+len(blocks) > maxTransferCacheLen || c.isSparse() {
		c.freeToSlabs(blocks)
		return
	}
	c.transferCache = append(c.transferCache, blocks...)
}

// isSparse reports whether the class's slabs have many free blocks. Reusing the
// most recently freed blocks would then keep every slab in use. It takes no lock.
//
//go:norace
func (c *central) isSparse() bool {
	blocksPerSlab := c.class.blocksPerSlab()
	return c.freeCount > 2*blocksPerSlab && c.freeCount > c.slabCount*blocksPerSlab/sparseDivisor
}

// flushTransferCache returns the count oldest blocks of transferCache to their slabs.
func (c *central) flushTransferCache(count int) {
	c.freeToSlabs(c.transferCache[:count])
	c.transferCache = c.transferCache[:copy(c.transferCache, c.transferCache[count:])]
	c.agedCount = max(c.agedCount-count, 0)
}

// freeToSlabs returns blocks to their slabs, and entirely free slabs to the pool.
func (c *central) freeToSlabs(blocks []Block) {
	for _, b := range blocks {
		race.Acquire(b.getRaceSyncAddr()) // its memory may be reused for another class
		_, s := pages.Lookup(b.Addr)
		i := uint8(b.stateAddr - s.StateAddr(0))
		if invariants.Enabled && (b.IsLive() || isFreeInSlab(s, int(i))) {
			panic("offheap: double free: two goroutines freed one block concurrently")
		}
		s.FreeBits[i/64] |= 1 << (i % 64)
		if freeCount := int(s.FreeCount) + 1; freeCount < c.class.blocksPerSlab() {
			c.setFreeCount(s, freeCount)
			continue
		}
		c.setFreeCount(s, 0) // Pool.Free requires these fields to be zero
		clear(s.FreeBits[:])
		c.slabCount--
		c.pool.Free(s)
	}
}

// getTransferCacheLen takes no lock, so its result may be stale.
//
//go:norace
func (c *central) getTransferCacheLen() int { return len(c.transferCache) }

// adjustSlabCount accounts for a singleton block that was resized into or out of
// the class.
func (c *central) adjustSlabCount(delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slabCount += delta
}

// visitCentrals calls visit for the central of each class, under its lock.
func (s *Store) visitCentrals(visit func(*central)) {
	for class := 1; class < NumClasses; class++ {
		c := &s.centrals[class]
		c.mu.Lock()
		visit(c)
		c.mu.Unlock()
	}
}
