package cache

import "github.com/offheap/offheap/cache/internal/segment"

const (
	// probationDivisor gives the probation queue a tenth of the segments, as in S3-FIFO.
	probationDivisor = 10

	// A shard is compacted when garbage exceeds these fractions of it. Near the
	// limit, more copying is justified, because the alternative is eviction.
	garbageDivisor              = 3
	garbageDivisorUnderPressure = 6

	// A Set evicts once the shard's backlog reaches backlogEntries entries of the
	// Set's own size, or maxBacklogBytes. This batches the cache misses of
	// eviction without making any one Set slow.
	backlogEntries       = 8
	backlogEntryOverhead = 4
	maxBacklogBytes      = 32 << 10

	// Incremental eviction stops after minEvictionBatches, and one more for each
	// backlogBytesPerBatch of backlog, even if every entry has survived.
	minEvictionBatches   = 4
	backlogBytesPerBatch = 1 << 10
)

// chooseQueue returns the queue to evict from.
func (c *Cache) chooseQueue() queueID {
	probationBytes, protectedBytes := c.queueTotals[probation].bytes.Load(), c.queueTotals[protected].bytes.Load()
	if probationBytes*probationDivisor > probationBytes+protectedBytes {
		return probation
	}
	return protected
}

// addEvictionBacklog counts an append at 1.5 times its size, so that incremental eviction
// is faster than the writes until the pool is below the pressure threshold.
func (sh *shard) addEvictionBacklog(size int) { sh.evictionBacklog += size + size/2 }

// isEvictionDue reports whether a write of dataSize bytes should call evictIncrementally.
func (sh *shard) isEvictionDue(dataSize int) bool {
	return sh.evictionBacklog >= min(backlogEntries*(dataSize+backlogEntryOverhead), maxBacklogBytes)
}

// evictIncrementally frees about evictionBacklog from the shard if the cache is near its limit or
// the shard has much garbage. It is an optimization: reclaimAndWrite evicts the
// remainder when the pool is full.
func (sh *shard) evictIncrementally() {
	c := sh.cache
	b := c.budget.Load()
	isUnderPressure := c.pool.UsedBytes() > b.pressureThreshold
	backlog := min(sh.evictionBacklog, b.segmentSize)
	sh.evictionBacklog = 0
	for range minEvictionBatches + backlog/backlogBytesPerBatch {
		s, policy := sh.findCompactionVictim(isUnderPressure), keepAll
		if s == nil && isUnderPressure {
			s, policy = sh.findEvictableHead(c.chooseQueue()), keepAccessed
		}
		if s == nil {
			return
		}
		freedBytes, result := sh.drainBatch(s, policy, sharedLimit, backlog)
		if backlog -= freedBytes; backlog <= 0 || result == drainBlocked {
			return
		}
	}
}

// findEvictableHead returns the shard's first segment in queue id, unless other shards
// must have much older ones. In one global queue, the head's distance from the
// tail would be at least the queue's size.
func (sh *shard) findEvictableHead(id queueID) *segment.Segment {
	head, total := sh.queues[id].segments.First(), &sh.cache.queueTotals[id]
	if head == nil || sh.isOpen(head) || total.tailPosition.Load()-head.Position < total.bytes.Load()*3/4 {
		return nil
	}
	return head
}

// findCompactionVictim returns a segment to compact, or nil if the shard has too
// little garbage.
func (sh *shard) findCompactionVictim(isUnderPressure bool) *segment.Segment {
	if sh.isCompacting {
		return sh.compactionCursor
	}
	divisor := garbageDivisorUnderPressure
	if !isUnderPressure {
		divisor = garbageDivisor
	}
	if sh.garbageBytes*divisor <= sh.segmentBytes ||
		!isUnderPressure && sh.garbageBytes < sh.cache.budget.Load().segmentSize {
		return nil
	}
	// At least one segment has the shard's average fraction of garbage.
	s := sh.compactionCursor
	for s == nil || s.GarbageBytes()*divisor <= s.Size() {
		s = sh.nextSegment(s)
	}
	sh.compactionCursor, sh.isCompacting = s, true
	return s
}
