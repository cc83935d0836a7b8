package cache

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/offheap/offheap/cache/internal/fence"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/segment"
	"github.com/offheap/offheap/internal/prefetch"
)

// A shard stores the keys whose hashes select it. Its methods require mu unless
// they say otherwise. Over the segments of its queues,
//
//	segmentBytes = Σ Size()
//	garbageBytes = Σ GarbageBytes()
//
// and the table has exactly their live entries.
type shard struct {
	// Lock-free readers load these fields, so they share no cache line with those
	// that a write modifies.
	table atomic.Pointer[index.Table] // nil if the shard has no memory
	cache *Cache

	_ [112]byte

	// These fields change often. They are in one cache line, so that a write takes
	// only that line from the core of the previous write.
	mu              sync.Mutex
	overflowSum     index.OverflowSum // of table
	entryCount      int
	garbageBytes    int
	evictionBacklog int // bytes appended, and not yet offset by incremental eviction
	evictionCount   int64
	lockedReads     readCount

	pinCount      int
	hasNewSegment bool               // since the last write
	minDeadline   segment.Deadline   // a lower bound, except during a sweep
	flights       map[string]*flight // the loads in progress

	queues       [queueCount]queue
	segmentBytes int

	compactionCursor *segment.Segment // the segment to compact or to examine next
	isCompacting     bool             // compactionCursor is partly compacted
	sweepCursor      *segment.Segment // the next segment of the expiry sweep
	expirationCount  int64

	_ [120]byte
}

// In a slice, every shard's mutex is at the same offset in its cache line.
const _ = -(unsafe.Sizeof(shard{}) % 64)

// lockSpinCount is the number of attempts to take a shard's mutex before blocking.
// It covers a typical Set, which is much shorter than sync.Mutex's own first spin.
const lockSpinCount = 256

func (sh *shard) lock() {
	for range lockSpinCount {
		if sh.mu.TryLock() {
			return
		}
	}
	sh.mu.Lock()
}

// prefetchForWrite overlaps the cache misses that a write of hash would otherwise
// take one after another. It does not require mu.
func (sh *shard) prefetchForWrite(hash index.Hash) {
	if table := sh.table.Load(); table != nil {
		table.PrefetchForInsert(hash)
		prefetch.LinesForWrite([]uintptr{uintptr(unsafe.Pointer(&sh.mu)), uintptr(unsafe.Pointer(sh.queues[probation].open.Load()))})
	}
}

// An item is a live entry with its position in the index.
type item struct {
	entry segment.Entry // 0 if there is no such entry
	slot  index.Slot
	hash  index.Hash
}

// findItem returns the item for key. It removes an entry that has expired.
func (sh *shard) findItem(hash index.Hash, key string) item {
	slot, entry := sh.table.Load().Find(hash, key)
	it := item{entry, slot, hash}
	if entry != 0 && entry.Layout().HasDeadline() && entry.Deadline(entry.Layout()) <= sh.cache.readClock() {
		sh.recordEviction(entry, Expired)
		sh.removeItem(it)
		return item{}
	}
	return it
}

// removeItem deletes an item, and frees its segment if that has no other live entry.
func (sh *shard) removeItem(it item) {
	sh.unlinkItem(it)
	sh.removeSegmentIfEmpty(sh.markDead(it.entry))
}

// unlinkItem removes an item from the index.
func (sh *shard) unlinkItem(it item) {
	sh.overflowSum += sh.table.Load().Remove(it.hash, it.slot)
	sh.entryCount--
}

// markDead turns an entry that is no longer in the index into garbage, and
// returns its segment.
func (sh *shard) markDead(entry segment.Entry) *segment.Segment {
	s, size := entry.Segment(), entry.Layout().Size()
	s.MarkDead(entry, size)
	sh.garbageBytes += size
	return s
}

// removeAllEntries removes every entry and frees the shard's memory.
func (sh *shard) removeAllEntries() {
	sh.replaceTable(nil)
	for i := range sh.queues {
		q := &sh.queues[i]
		for q.segments.First() != nil {
			sh.removeSegment(q.segments.First())
		}
		q.publishHeadPosition()
	}
	sh.entryCount, sh.overflowSum, sh.evictionBacklog, sh.minDeadline = 0, 0, 0, segment.Never
}

// replaceTable publishes table, which invalidates every lock-free read in
// progress, and frees the previous one.
func (sh *shard) replaceTable(table *index.Table) {
	if previous := sh.table.Swap(table); previous != nil {
		fence.OrderStores()
		previous.Free(sh.cache.pool)
	}
}

// chooseCapacity returns the capacity for a rebuilt index. It is at most a quarter
// above the expected entry count, which keeps the index below 14 bytes per entry.
func (sh *shard) chooseCapacity() int {
	const largeEntrySize, maxDoubledCount = 1 << 10, 4 << 10
	const minGrowth, maxGrowth = 1.1, 1.25
	if sh.entryCount < maxDoubledCount && sh.segmentBytes >= sh.entryCount*largeEntrySize {
		// Fewer rebuilds pause fewer writes, and the index is still about 1% of the shard.
		return max(2*sh.entryCount+1, sh.cache.budget.Load().initialCapacity)
	}
	growth := maxGrowth
	if sh.entryCount >= sh.table.Load().Capacity() {
		// Jitter makes the shards grow at different times, which spreads their
		// pauses and keeps the index's total size near its mean.
		growth -= (maxGrowth - minGrowth) * rand.Float64()

		// If the cache fills before this table, size it for continuous replacement
		// now, which saves a rebuild that would have to evict for its pages.
		remainingGrowth := float64(sh.cache.budget.Load().pressureThreshold) / float64(sh.cache.pool.UsedBytes()+1)
		if remainingGrowth < growth {
			growth = max(remainingGrowth, 1) * maxGrowth
		}
	}
	return int(float64(sh.entryCount)*growth) + 1
}

// resizeTable rebuilds the index with at least the given capacity. Readers use the
// previous table in the meantime.
func (sh *shard) resizeTable(capacity int, limit limitKind) error {
	table, err := index.NewTable(sh.cache.pool, capacity, sh.cache.resolveLimit(limit))
	if err != nil {
		return err
	}
	if previous := sh.table.Load(); previous != nil {
		sh.overflowSum = previous.CopyTo(table, &sh.cache.hasher)
	}
	sh.replaceTable(table)
	return nil
}

// shrinkTable frees all memory of an empty shard, and reduces an index that is less
// than a third full if the pool can hold the smaller one.
func (sh *shard) shrinkTable(limit limitKind) {
	table, capacity := sh.table.Load(), sh.chooseCapacity()
	switch {
	case sh.entryCount == 0:
		sh.removeAllEntries()
	case sh.entryCount < table.Capacity()/3 && index.SizeFor(capacity) < table.Size():
		_ = sh.resizeTable(capacity, limit) // the larger table remains valid
	}
}
