package cache

import (
	"errors"

	"github.com/offheap/offheap/cache/internal/pagepool"
)

const (
	// maxSurvivorBytes bounds the latency of a write into a cache in which every
	// entry has been accessed. After examining this much more than it needs, the
	// write evicts regardless of access counts.
	maxSurvivorBytes = 8 << 20

	// limitStepSize is how far SetLimit lowers the limit at a time, and so bounds
	// how long it blocks writes.
	limitStepSize = 4 << 20
)

var errNothingToEvict = errors.New("the remaining memory is pinned by View, All or Save, or the limit is too low")

// reclaimAndWrite evicts segments of any shard until w, a write to sh, fits.
func (c *Cache) reclaimAndWrite(sh *shard, w *writeRequest) error {
	c.reclaimMu.Lock()
	defer c.reclaimMu.Unlock()
	size := int64(len(w.key) + len(w.value) + 2*c.budget.Load().segmentSize)
	c.reservedBytes.Store(size)
	defer c.reservedBytes.Store(0)

	r := reclaimer{cache: c, remainingBytes: maxSurvivorBytes + 4*size}
	for wasEmpty := false; ; {
		sh.lock()
		err := sh.writeEntry(w, reservedLimit)
		sh.mu.Unlock()
		if !errors.Is(err, pagepool.ErrFull) {
			return err
		}
		// The first pass over an empty cache frees the indexes, so try once more.
		isEmpty := !r.reclaimSegment()
		if isEmpty && wasEmpty {
			return errNothingToEvict
		}
		wasEmpty = isEmpty
	}
}

// SetLimit changes the limit. If it is lower, SetLimit evicts entries and returns
// their memory to the OS before it returns, except for memory that a View has
// pinned. A limit too low for any entry, such as 0, empties the cache and makes
// writes fail.
func (c *Cache) SetLimit(limit int64) {
	for isDone := false; !isDone; c.notifyEvictions() {
		isDone = c.stepTowardLimit(max(limit, 0))
	}
}

// stepTowardLimit moves the limit toward target, and reports whether it is there.
func (c *Cache) stepTowardLimit(target int64) bool {
	c.reclaimMu.Lock()
	defer c.reclaimMu.Unlock()
	if c.isClosed.Load() {
		return true
	}
	usedBytes := c.pool.UsedBytes()
	b := c.newBudget(max(target, min(c.budget.Load().limit, usedBytes)-limitStepSize))
	c.budget.Store(b)
	c.forEachShard(func(*shard) {}) // waits for the writes that loaded the previous budget

	// An entry survives a pass for each unit of its access count. The pool keeps
	// its previous limit meanwhile, so that survivors can be copied.
	r := reclaimer{cache: c, remainingBytes: maxSurvivorBytes + 5*usedBytes}
	for hasProgress := true; hasProgress && c.pool.UsedBytes() > b.writeLimit; {
		hasProgress = r.reclaimSegment()
	}
	c.pool.SetLimit(b.poolLimit)
	return b.limit == target
}

// A reclaimer evicts in the order of the cache-wide queues. The caller holds reclaimMu.
type reclaimer struct {
	cache          *Cache
	remainingBytes int64 // to examine before access counts are ignored
}

// reclaimSegment drains one segment. It returns false if the cache had none left,
// and then has freed the indexes of the empty shards.
func (r *reclaimer) reclaimSegment() bool {
	c := r.cache
	id := c.chooseQueue()
	sh := c.findOldestShard(id)
	if sh == nil {
		id = queueCount - 1 - id
		sh = c.findOldestShard(id)
	}
	if sh == nil {
		hasSegments := false // a concurrent write may have added one
		c.forEachShard(func(sh *shard) {
			sh.shrinkTable(relocationLimit)
			hasSegments = hasSegments || sh.segmentBytes > 0
		})
		return hasSegments
	}

	sh.lock()
	defer sh.mu.Unlock()
	s, policy := sh.queues[id].segments.First(), keepNone
	if r.remainingBytes > 0 {
		policy = keepAccessed
		if victim := sh.findCompactionVictim(true); victim != nil {
			s, policy = victim, keepAll
		}
	}
	if s != nil {
		// A dedicated segment is requeued without a copy, whatever its size.
		r.remainingBytes -= int64(min(s.Size(), maxSegmentSize))
		sh.drainSegment(s, policy, relocationLimit)
		sh.shrinkTable(relocationLimit)
	}
	return true
}

// findOldestShard returns the shard with the oldest segment in queue id, or nil.
func (c *Cache) findOldestShard(id queueID) *shard {
	var oldest *shard
	oldestPosition := int64(noPosition)
	for i := range c.shards {
		if position := c.shards[i].queues[id].headPosition.Load(); position < oldestPosition {
			oldest, oldestPosition = &c.shards[i], position
		}
	}
	return oldest
}
