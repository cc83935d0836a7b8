package cache

import (
	"iter"
	"strings"
	"time"

	"github.com/offheap/offheap/cache/internal/cachefile"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/segment"
)

const (
	// A scan step copies about scanStepBytes, from at most maxScanStepBuckets,
	// under one acquisition of the shard's mutex.
	scanStepBytes      = 128 << 10
	maxScanStepBuckets = 128

	// An entry is pinned instead of copied if it is larger than maxCopiedEntrySize,
	// or if the block has reached maxScanBlockSize.
	maxCopiedEntrySize = 256 << 10
	maxScanBlockSize   = cachefile.MaxSharedBlockSize / 2
)

// All iterates over the entries in no particular order. It yields a key that is
// present throughout exactly once, and any other key at most once. The value is
// valid until the next iteration and must not be modified. The loop body may call
// any method of the cache. Iteration does not count as access.
func (c *Cache) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		yieldRecord := func(r *cachefile.Record) bool { return yield(strings.Clone(r.Key), r.Value) }
		var s scanner
		var records []cachefile.Record
		for i := range c.shards {
			for s.startShard(&c.shards[i]); !s.isDone(); {
				s.block.Reset()
				s.copyNextEntries()
				records, _ = s.block.Decode(records[:0]) // copyNextEntries has just encoded them
				for i := range records {
					if !yieldRecord(&records[i]) {
						return
					}
				}
				if !s.visitDeferred(yieldRecord) {
					return
				}
			}
		}
	}
}

// A scanner copies a shard's entries in steps, between which the shard is unlocked.
type scanner struct {
	shard        *shard
	cursor       index.Cursor
	block        cachefile.Block
	deferredKeys []string // of the entries that the last step did not copy
}

func (s *scanner) startShard(sh *shard) { s.shard, s.cursor = sh, 0 }

func (s *scanner) isDone() bool { return s.cursor == index.EndCursor }

// copyNextEntries appends the next entries to the block, or their keys to deferredKeys.
func (s *scanner) copyNextEntries() {
	sh := s.shard
	s.deferredKeys = s.deferredKeys[:0]
	sh.lock()
	defer sh.mu.Unlock()
	table := sh.table.Load()
	if table == nil {
		s.cursor = index.EndCursor
		return
	}
	encoder := sh.cache.newRecordEncoder()
	bucketCount := min(max(scanStepBytes*table.BucketCount()/(sh.segmentBytes+1), 1), maxScanStepBuckets)
	s.cursor = table.Scan(&sh.cache.hasher, s.cursor, bucketCount, sh.segmentBytes/(sh.entryCount+1), func(slot index.Slot) {
		var r cachefile.Record
		switch {
		case !encoder.encodeRecord(&r, slot):
		case len(r.Key)+len(r.Value) > maxCopiedEntrySize || s.block.Size() >= maxScanBlockSize:
			s.deferredKeys = append(s.deferredKeys, strings.Clone(r.Key))
		default:
			s.block.Append(&r)
		}
	})
}

// visitDeferred calls visit on each deferred entry that is still present, until
// visit returns false. It pins one entry at a time.
func (s *scanner) visitDeferred(visit func(*cachefile.Record) bool) bool {
	for _, key := range s.deferredKeys {
		if !s.visitPinned(key, visit) {
			return false
		}
	}
	return true
}

func (s *scanner) visitPinned(key string, visit func(*cachefile.Record) bool) bool {
	sh, c := s.shard, s.shard.cache
	var r cachefile.Record
	sh.lock()
	encoder := c.newRecordEncoder()
	slot, entry := sh.table.Load().Find(c.hashKey(key), key)
	if entry == 0 || !encoder.encodeRecord(&r, slot) {
		sh.mu.Unlock()
		return true
	}
	pinned := entry.Segment()
	sh.pinSegment(pinned)
	sh.mu.Unlock()
	defer sh.unpinSegment(pinned)
	return visit(&r)
}

// A record's rank has these fields, from the highest bit: the access count, the
// queue, and the position in that queue.
const (
	rankQueueShift     = 5
	rankFrequencyShift = 6
	maxRankRecency     = 1<<rankQueueShift - 1
)

// A recordEncoder converts entries to records as of one moment.
type recordEncoder struct {
	now       segment.Deadline
	epoch     int64 // deadline 0 as Unix time in microseconds, by the current wall clock
	positions [queueCount]struct{ tail, perRecency int64 }
}

func (c *Cache) newRecordEncoder() recordEncoder {
	now := time.Now()
	elapsed := now.Sub(c.epoch)
	e := recordEncoder{now: segment.NewDeadline(elapsed, 0), epoch: now.Add(-elapsed).UnixMicro()}
	for id := range e.positions {
		total := &c.queueTotals[id]
		e.positions[id].tail, e.positions[id].perRecency = total.tailPosition.Load(), total.bytes.Load()/maxRankRecency+1
	}
	return e
}

// encodeRecord makes r alias the entry in slot. It returns false if that has expired.
func (e *recordEncoder) encodeRecord(r *cachefile.Record, slot index.Slot) bool {
	entry := slot.Entry()
	layout, s := entry.Layout(), entry.Segment()
	deadline := entry.Deadline(layout)
	if deadline <= e.now {
		return false
	}
	position := e.positions[s.Queue]
	recency := maxRankRecency - min((position.tail-s.Position)/position.perRecency, maxRankRecency)
	*r = cachefile.Record{
		Key:   entry.Key(layout),
		Value: entry.Value(layout),
		Rank:  uint8(slot.Frequency())<<rankFrequencyShift | s.Queue<<rankQueueShift | uint8(recency),
	}
	if deadline != segment.Never {
		r.ExpirationTime = max(e.epoch+deadline.Elapsed().Microseconds(), 1)
	}
	return true
}
