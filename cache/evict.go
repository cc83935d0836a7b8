package cache

import (
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/segment"
	"github.com/offheap/offheap/internal/prefetch"
)

// A drainPolicy decides which live entries of a segment survive.
type drainPolicy uint8

const (
	keepAccessed drainPolicy = iota // S3-FIFO: those with an access count move to the protected queue
	keepAll                         // compaction: all move to the tail of their queue
	keepNone
)

// drainBatchSize is the number of entries whose bucket accesses overlap.
const drainBatchSize = 16

// A drainResult specifies why draining stopped.
type drainResult uint8

const (
	drainPaused  drainResult = iota // the batch ended, and the segment has more entries
	drainDone                       // the segment was dequeued or requeued, and may be freed
	drainBlocked                    // the pool has no memory for a surviving entry
)

// drainBatch consumes entries from the head of s until it has done a batch or
// maxBytes. It returns the size of those that did not survive.
func (sh *shard) drainBatch(s *segment.Segment, policy drainPolicy, limit limitKind, maxBytes int) (int, drainResult) {
	if sh.isOpen(s) {
		sh.closeOpenSegment(queueID(s.Queue))
	}
	var batch [drainBatchSize]struct {
		size int
		hash index.Hash
	}
	table := sh.table.Load()
	entryCount, batchBytes := 0, 0
	for entry, layout := range s.Entries() {
		batch[entryCount].size = layout.Size()
		if !entry.IsDead() {
			batch[entryCount].hash = sh.cache.hashKey(entry.Key(layout))
			table.PrefetchForRemove(batch[entryCount].hash)
		}
		batchBytes += layout.Size()
		if entryCount++; entryCount == drainBatchSize || batchBytes >= maxBytes {
			break
		}
	}
	if entryCount > 0 {
		prefetchHeaders(s.Head()+segment.Entry(batchBytes), batchBytes/entryCount, entryCount)
	}

	now := segment.Deadline(0)
	if s.MinDeadline != segment.Never {
		now = sh.cache.readClock()
	}
	freedBytes := 0
	for _, b := range batch[:entryCount] {
		if entry := s.Head(); entry.IsDead() {
			freedBytes += b.size
			sh.garbageBytes -= b.size
			s.ConsumeDeadHead(b.size)
		} else {
			switch sh.drainEntry(item{entry, table.FindEntry(b.hash, entry), b.hash}, s, policy, limit, now) {
			case entryRemoved:
				freedBytes += b.size
			case entryBlocked:
				return freedBytes, drainBlocked
			case segmentRequeued:
				return freedBytes, drainDone
			}
			s.ConsumeLiveHead(b.size)
		}
	}
	if s.LiveBytes() > 0 {
		return freedBytes, drainPaused
	}
	sh.removeSegment(s)
	return freedBytes, drainDone
}

// prefetchHeaders prefetches the next batch, assuming that its entries have the
// given size. The hardware prefetcher cannot track the queues of many shards at once.
func prefetchHeaders(first segment.Entry, entrySize, entryCount int) {
	var entries [drainBatchSize]segment.Entry
	for i := range entries[:entryCount] {
		entries[i] = first + segment.Entry(i*entrySize)
	}
	prefetch.Batch(entries[:entryCount])
}

// An entryOutcome is what drainEntry did.
type entryOutcome uint8

const (
	entryRemoved entryOutcome = iota
	entryRelocated
	entryBlocked
	segmentRequeued
)

// drainEntry applies policy to the item at the head of s. The caller consumes an
// entry that was removed or relocated.
func (sh *shard) drainEntry(it item, s *segment.Segment, policy drainPolicy, limit limitKind, now segment.Deadline) entryOutcome {
	layout, frequency, destination := it.entry.Layout(), it.slot.Frequency(), queueID(s.Queue)
	deadline := it.entry.Deadline(layout)
	switch {
	case deadline <= now:
		sh.evictItem(it, s, Expired)
		return entryRemoved
	case policy == keepNone || policy == keepAccessed && frequency == 0:
		sh.evictItem(it, s, Evicted)
		return entryRemoved
	case policy == keepAccessed:
		frequency, destination = frequency-1, protected
	}

	if s.IsDedicated {
		it.slot.SetFrequency(frequency)
		sh.dequeueSegment(s)
		sh.enqueueSegment(s, destination)
		return segmentRequeued
	}
	tail, err := sh.reserveSpace(destination, layout.Size(), limit)
	switch {
	case err == nil:
		it.slot.SetEntry(tail.Append(layout, it.entry.Key(layout), it.entry.Value(layout), deadline))
		it.slot.SetFrequency(frequency)
		sh.minDeadline = min(sh.minDeadline, deadline)
		return entryRelocated
	case limit == relocationLimit: // no more memory can become available
		sh.evictItem(it, s, Evicted)
		return entryRemoved
	default:
		return entryBlocked
	}
}

// evictItem removes an item of s from the index. The caller updates s.
func (sh *shard) evictItem(it item, s *segment.Segment, cause Cause) {
	sh.recordEviction(it.entry, cause)
	sh.unlinkItem(it)
	if cause == Evicted && queueID(s.Queue) == probation {
		sh.table.Load().PrimaryBucket(it.hash).AddGhost(it.hash)
	}
}

// drainSegment consumes all of s, and reports whether it could.
func (sh *shard) drainSegment(s *segment.Segment, policy drainPolicy, limit limitKind) bool {
	result := drainPaused
	for result == drainPaused {
		_, result = sh.drainBatch(s, policy, limit, s.Size())
	}
	return result == drainDone
}
