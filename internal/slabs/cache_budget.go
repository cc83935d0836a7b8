package slabs

import "sync/atomic"

const (
	// Without a limit, the caches of a store may together hold baseCacheBudget bytes
	// plus half of the bytes in spans. A limit caps that at limit/limitBudgetDivisor.
	baseCacheBudget    = 128 << 20
	limitBudgetDivisor = 4

	// minCacheCapacity is granted to every cache, even if the budget is exhausted.
	minCacheCapacity = 256 << 10

	// The bounds on a bin of singleton blocks that grows beyond its default depth.
	maxSingletonBinDepth = 32
	maxSingletonBinBytes = 8 << 20
)

// A cacheBudget bounds the total capacity of a store's caches, so that cached
// memory does not grow with the number of processors. Each cache that has any
// capacity may use an equal fraction.
type cacheBudget struct {
	limit      atomic.Int64 // the heap's, or 0
	spanBytes  atomic.Int64 // when the store last grew
	capacity   atomic.Int64 // the sum over all caches
	cacheCount atomic.Int64 // caches with non-zero capacity
}

func (b *cacheBudget) computeTotalBytes() int {
	total := baseCacheBudget + b.spanBytes.Load()/2
	if limit := b.limit.Load(); limit > 0 {
		total = min(total, limit/limitBudgetDivisor)
	}
	return int(total)
}

func (b *cacheBudget) dividePerCache(bytes int) int { return bytes / int(max(b.cacheCount.Load(), 1)) }

// computeAvailableBytes returns the capacity that c may add. It may be negative.
func (b *cacheBudget) computeAvailableBytes(c *Cache) int {
	total := b.computeTotalBytes()
	available := min(b.dividePerCache(total)-c.capacity, total-int(b.capacity.Load()))
	return max(available, minCacheCapacity-c.capacity)
}

// isExceededBy reports whether c has more than twice its fraction of the budget, as
// happens when other caches come into use or the limit is lowered.
func (b *cacheBudget) isExceededBy(c *Cache) bool {
	return c.capacity > minCacheCapacity && c.capacity > 2*b.dividePerCache(b.computeTotalBytes())
}

// SetLimit records the heap's limit, or 0 for none. The store does not
// enforce the limit, but scales the free memory that it retains to it.
func (s *Store) SetLimit(limit int64) { s.budget.limit.Store(limit) }

// growToDefaultDepth grows c's bin for class toward its default depth.
func (s *Store) growToDefaultDepth(c *Cache, class Class) {
	if s.budget.isExceededBy(c) {
		s.FlushToSlabs(c)
	}
	if missing := int(classes[class].binDepth) - cap(c.Bin(class).blocks); missing > 0 {
		added := s.growBin(c, class, missing)
		c.isConstrained = c.isConstrained || added < missing
	}
}

// growBeyondDefaultDepth doubles a full bin of singleton blocks, whose default
// depth is small, while the caches' extra capacity is less than the store's
// size.
func (s *Store) growBeyondDefaultDepth(c *Cache, class Class) {
	depth := c.Bin(class).Len()
	if 2*depth <= maxSingletonBinDepth && 2*depth*class.Size() <= maxSingletonBinBytes &&
		c.extraCapacity < s.budget.dividePerCache(int(s.budget.spanBytes.Load())) {
		added := s.growBin(c, class, depth)
		c.extraCapacity += added * class.Size()
	}
}

// growBin adds capacity for up to count blocks, and returns the number added. It
// takes at most half of what is available, which leaves some for smaller classes.
func (s *Store) growBin(c *Cache, class Class, count int) (added int) {
	added = min(count, s.budget.computeAvailableBytes(c)/2/class.Size())
	if added <= 0 {
		return 0
	}
	if c.capacity == 0 {
		s.budget.cacheCount.Add(1)
	}
	c.capacity += added * class.Size()
	s.budget.capacity.Add(int64(added * class.Size()))

	bin, info := c.Bin(class), &classes[class]
	*bin = Bin{append(make([]Block, 0, cap(bin.blocks)+added), bin.blocks...), info.size, info.reciprocal}
	return added
}

// ResetCache returns c's capacity to the budget, and discards any blocks in it.
func (s *Store) ResetCache(c *Cache) {
	if c.capacity > 0 {
		s.budget.cacheCount.Add(-1)
		s.budget.capacity.Add(-int64(c.capacity))
	}
	*c = Cache{}
}
