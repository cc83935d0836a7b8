package slabs

import (
	"time"

	"github.com/offheap/offheap/internal/pages"
)

// Before a store grows, it flushes cached free blocks to their slabs, so that the
// request can reuse resident pages. Otherwise the store would grow to the sum of
// the peaks of all classes.

const (
	// A flush is skipped while the cached bytes are below minFlushBytes, or below
	// 1/flushDivisor of the store.
	flushDivisor  = 256
	minFlushBytes = 256 << 10

	// With a limit, a flush is never deferred beyond limit/limitFlushDivisor bytes.
	limitFlushDivisor = 8
)

// A flushGroup is a range of classes that are flushed together.
//
// Flushing and refilling take time, so a flush within minInterval of the previous
// one is deferred while the cached bytes are at most maxDeferredPercent of the
// store, or at most maxDeferredBytes.
type flushGroup struct {
	first, last                          Class
	minInterval                          time.Duration
	maxDeferredPercent, maxDeferredBytes int
}

var flushGroups = [...]flushGroup{
	{1, SelectClass(MinSingletonSize, 0), time.Millisecond, 6, 4 << 20},
	{SelectClass(MinSingletonSize, 0) + 1, NumClasses - 1, 10 * time.Millisecond, 66, 64 << 20},
}

var startTime = time.Now()

func (s *Store) flushBeforeGrowing(cache *Cache) {
	spanBytes := int(s.Pool.Usage().Spans)
	s.budget.spanBytes.Store(int64(spanBytes))
	for i, group := range flushGroups {
		cachedBytes := 0
		for class := group.first; class <= group.last; class++ {
			c := &s.centrals[class]
			cachedBytes += (c.getTransferCacheLen() + c.countFlushable(cache)) * class.Size()
		}
		if cachedBytes <= max(spanBytes/flushDivisor, minFlushBytes) {
			continue
		}
		maxDeferred := max(spanBytes/100*group.maxDeferredPercent, group.maxDeferredBytes)
		if limit := s.budget.limit.Load(); limit > 0 {
			maxDeferred = min(maxDeferred, int(limit/limitFlushDivisor))
		}
		now := time.Since(startTime)
		if now-time.Duration(s.lastFlushTimes[i].Load()) < group.minInterval && cachedBytes <= maxDeferred {
			continue
		}
		s.lastFlushTimes[i].Store(int64(now))
		for class := group.first; class <= group.last; class++ {
			s.centrals[class].flushCachedBlocks(cache)
		}
	}
}

// countFlushable returns the number of cache's blocks of this class to flush: all
// or none. Small blocks total few bytes, unless they keep sparse slabs in use.
func (c *central) countFlushable(cache *Cache) int {
	if n := cache.Bin(c.class).Len(); n > 0 && (c.class.Size() >= pages.Size || c.isSparse()) {
		return n
	}
	return 0
}

// flushCachedBlocks returns the transfer cache and cache's flushable blocks to
// their slabs.
func (c *central) flushCachedBlocks(cache *Cache) {
	bin, count := cache.Bin(c.class), c.countFlushable(cache)
	if count+c.getTransferCacheLen() == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushTransferCache(len(c.transferCache))
	c.freeToSlabs(bin.blocks[:count])
	bin.blocks = bin.blocks[:len(bin.blocks)-count]
}
