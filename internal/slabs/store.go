// Package slabs divides pages into blocks.
//
// A request of up to 1 MiB is rounded to a [Class]. A slab is a span of pages
// that holds blocks of one class; from 32 KiB it holds a single block, a
// singleton. A larger block is a run, a span of any length, or an extent if
// it is too large for a span.
//
// No metadata is stored in a block, live or free. A block's state is a byte in its
// span's record, so a free is checked without accessing the block, and an
// out-of-bounds write cannot corrupt the allocator.
//
// A free block of a class is in one of three structures, which an allocation tries
// in this order:
//
//  1. A [Cache]: a short stack for each class, used without a lock. All caches
//     share one capacity budget.
//  2. The class's transfer cache: a long stack guarded by a lock, which
//     exchanges half
//     a bin at a time with caches. It keeps reuse last in, first out, and
//     transfers blocks from a goroutine that frees to one that allocates.
//  3. Its slab's bitmap. A slab whose blocks are all there returns to the pool.
//
// A cached block can serve only its own class, so transfer caches are flushed to
// their slabs before the store grows, and when they are unused.
package slabs

import (
	"sync/atomic"

	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/percpu"
	"github.com/offheap/offheap/internal/vmem"
)

// A Store manages the blocks of one heap. It is safe for concurrent use.
type Store struct {
	Pool     *pages.Pool
	centrals [NumClasses]central
	budget   cacheBudget

	runCount       atomic.Int64                   // live blocks of runClass
	lastFlushTimes [len(flushGroups)]atomic.Int64 // each a time.Duration since startTime
}

// NewStore returns an empty store.
func NewStore() *Store {
	s := &Store{Pool: pages.NewPool()}
	for class := range Class(NumClasses) {
		s.centrals[class].pool, s.centrals[class].class = s.Pool, class
	}
	return s
}

// Alloc returns a live block. All but its first dirtyBytes are zero.
func (s *Store) Alloc(c *Cache, r Request) (a vmem.Addr, dirtyBytes int, err error) {
	a, dirtyBytes, err = s.allocFrom(c, r, pages.IdlePages)
	if err == nil {
		return a, dirtyBytes, nil
	}
	s.flushBeforeGrowing(c)
	a, dirtyBytes, err = s.allocFrom(c, r, pages.AnyPages)
	if err == nil {
		s.releaseExcessIdlePages()
		return a, dirtyBytes, nil
	}
	s.ReleaseForRetry(c)
	return s.allocFrom(c, r, pages.AnyPages)
}

func (s *Store) allocFrom(c *Cache, r Request, source pages.Source) (vmem.Addr, int, error) {
	switch r.class {
	case extentClass:
		if source == pages.IdlePages {
			return 0, 0, pages.ErrNoIdlePages
		}
		e, dirtyBytes, err := s.Pool.AllocExtent(r.Size, r.align)
		if err != nil {
			return 0, 0, err
		}
		return e.Base(), dirtyBytes, nil
	case runClass:
		span, dirtyBytes, err := s.Pool.Alloc(r.Size, r.align, 1, pages.Tag(runClass), source)
		if err != nil {
			return 0, 0, err
		}
		s.runCount.Add(1)
		getBlock(span, 0).MarkAllocated()
		return span.Base(), dirtyBytes, nil
	default:
		b, dirtyBytes, err := s.allocCached(c, r.class, source)
		if err != nil {
			return 0, 0, err
		}
		b.MarkAllocated()
		return b.Addr, dirtyBytes, nil
	}
}

// A LiveBlock is the result of [Store.Lookup].
type LiveBlock struct {
	Size int // rounded up

	class  Class
	block  Block
	span   *pages.Span
	extent *pages.Extent
}

// Lookup sets live to the live block that starts at a, and reports whether there
// is one.
func (s *Store) Lookup(a vmem.Addr, live *LiveBlock) (found bool) {
	// If the block is not live, only the pin keeps its chunk mapped.
	slot := percpu.PinUnordered()
	isInChunk := s.Pool.Owner().Contains(a)
	if isInChunk {
		b, span, isStart := findBlock(a)
		found = isStart && b.IsLive()
		if found {
			live.Size, live.class, live.block, live.span = getBlockSize(span), Class(span.Tag), b, span
		}
	}
	percpu.UnpinUnordered(slot)
	if isInChunk {
		return found
	}

	e := s.Pool.FindExtent(a)
	if e == nil || e.IsReservation() {
		return false
	}
	live.Size, live.class, live.block.Addr, live.extent = e.Size(), extentClass, a, e
	return true
}

// Free frees a live block.
func (s *Store) Free(c *Cache, live *LiveBlock) {
	switch live.class {
	case extentClass:
		s.Pool.FreeExtent(live.extent)
	case runClass:
		live.block.MarkFree()
		s.runCount.Add(-1)
		s.Pool.Free(live.span)
	default:
		live.block.MarkFree()
		s.freeCached(c, live.class, live.block)
	}
}

// Resize resizes a live block to r, if that needs no copy. All but the first
// dirtyBytes of the result are zero.
func (s *Store) Resize(c *Cache, live *LiveBlock, r Request) (a vmem.Addr, dirtyBytes int, ok bool) {
	a = live.block.Addr
	switch {
	case a&vmem.Addr(r.align-1) != 0:
		return 0, 0, false
	case r.Size == live.Size:
		return a, live.Size, true
	case r.class == extentClass && live.class == extentClass:
		if r.Size > live.Size && r.align > vmem.PageSize() {
			return 0, 0, false // it might move, and lose its alignment
		}
		err := s.Pool.ResizeExtent(live.extent, r.Size)
		s.releaseExcessIdlePages()
		return live.extent.Base(), live.Size, err == nil
	case r.class.isSingleton() && live.class.isSingleton():
		// Prefer a cached block to new pages. Otherwise blocks that are grown and then
		// freed would accumulate in the cache and never be reused.
		source := pages.AnyPages
		if c.Bin(r.class).Len() > 0 {
			source = pages.IdlePages
		}
		dirtyBytes, ok = s.Pool.Resize(live.span, r.Size, pages.Tag(r.class), source)
		if ok {
			s.adjustSingletonCount(live.class, -1)
			s.adjustSingletonCount(r.class, 1)
		}
		return a, live.Size + dirtyBytes, ok
	}
	return 0, 0, false
}

func (s *Store) adjustSingletonCount(class Class, delta int) {
	if class == runClass {
		s.runCount.Add(int64(delta))
		return
	}
	s.centrals[class].adjustSlabCount(delta)
}

// Close unmaps all of the store's memory.
func (s *Store) Close() error {
	s.visitCentrals(func(c *central) {
		c.transferCache, c.agedCount, c.slabCount, c.freeCount = nil, 0, 0, 0
		clear(c.occupancyBins[:])
	})
	s.runCount.Store(0)
	return s.Pool.Close()
}
