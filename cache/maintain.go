package cache

import (
	"time"
	"weak"

	"github.com/offheap/offheap/cache/internal/segment"
)

const (
	// maintenanceInterval is the shortest time between two maintenance passes.
	maintenanceInterval = 250 * time.Millisecond

	// maintenanceIdleFactor keeps maintenance below a tenth of one core.
	maintenanceIdleFactor = 10

	// retainedDivisor gives the fraction of the used memory that maintenance
	// leaves resident in free pages, so that steady traffic causes no page faults.
	retainedDivisor = 16
)

// scheduleMaintenance runs a pass after delay, and so on until the cache is closed
// or unreachable.
func (c *Cache) scheduleMaintenance(delay time.Duration) {
	weakCache := weak.Make(c)
	time.AfterFunc(delay, func() {
		if c := weakCache.Value(); c != nil && !c.isClosed.Load() {
			start := time.Now()
			c.runMaintenance()
			c.scheduleMaintenance(max(maintenanceInterval, maintenanceIdleFactor*time.Since(start)))
		}
	})
}

// runMaintenance removes expired entries, compacts garbage, shrinks indexes and returns
// free pages to the OS. It holds a shard's mutex for one segment at a time.
func (c *Cache) runMaintenance() {
	for i := range c.shards {
		sh := &c.shards[i]
		sh.lock()
		sh.sweepExpired()
		sh.compactGarbage()
		sh.shrinkTable(sharedLimit)
		sh.unlockAndNotify()
	}

	// A growing cache is about to reuse its free pages, and a release splits huge ones.
	usedBytes := c.pool.UsedBytes()
	if previous := c.maintainedBytes.Swap(usedBytes); usedBytes <= previous {
		c.pool.Trim(usedBytes / retainedDivisor)
	}
}

// yieldLock lets other goroutines use the shard, and reports pending evictions.
func (sh *shard) yieldLock() {
	sh.unlockAndNotify()
	sh.lock()
}

// sweepExpired removes the expired entries, and recomputes minDeadline.
func (sh *shard) sweepExpired() {
	now := sh.cache.readClock()
	if sh.minDeadline > now {
		return
	}
	sh.minDeadline = segment.Never
	for sh.sweepCursor = sh.nextSegment(nil); sh.sweepCursor != nil; sh.yieldLock() {
		s := sh.sweepCursor
		sh.sweepCursor = sh.nextSegment(s)
		if s.MinDeadline <= now {
			sh.sweepSegment(s, now)
		}
		sh.minDeadline = min(sh.minDeadline, s.MinDeadline)
		sh.removeSegmentIfEmpty(s)
	}
}

// sweepSegment removes the expired entries of s, and recomputes its MinDeadline.
func (sh *shard) sweepSegment(s *segment.Segment, now segment.Deadline) {
	table := sh.table.Load()
	expired := make([]item, 0, drainBatchSize)
	removeExpired := func() {
		for _, it := range expired {
			it.slot = table.FindEntry(it.hash, it.entry)
			sh.evictItem(it, s, Expired)
			sh.markDead(it.entry)
		}
		expired = expired[:0]
	}
	s.MinDeadline = segment.Never
	for entry, layout := range s.Entries() {
		switch deadline := entry.Deadline(layout); {
		case entry.IsDead():
		case deadline > now:
			s.MinDeadline = min(s.MinDeadline, deadline)
		default:
			hash := sh.cache.hashKey(entry.Key(layout))
			table.PrefetchForRemove(hash)
			expired = append(expired, item{entry: entry, hash: hash})
			if len(expired) == drainBatchSize {
				removeExpired()
			}
		}
	}
	removeExpired()
}

// compactGarbage compacts at most the shard's current size, so that it ends even
// if writes keep producing garbage.
func (sh *shard) compactGarbage() {
	for remainingBytes := sh.segmentBytes; remainingBytes > 0; sh.yieldLock() {
		s := sh.findCompactionVictim(false)
		if s == nil {
			return
		}
		remainingBytes -= s.Size()
		if !sh.drainSegment(s, keepAll, sharedLimit) {
			return
		}
	}
}
