package cache

import (
	"runtime"

	"github.com/offheap/offheap/cache/internal/fence"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/segment"
	"github.com/offheap/offheap/cache/internal/words"
	"github.com/offheap/offheap/internal/percpu"
	"github.com/offheap/offheap/internal/prefetch"
	"github.com/offheap/offheap/internal/race"
)

// hasLockFreeReads is false where the barriers are missing, where the race
// detector would report the reads that validation discards, and on Windows, where
// a released page faults.
const hasLockFreeReads = fence.Supported && !race.Enabled && runtime.GOOS != "windows"

// Get appends the value of key to dst and returns the result. If the key is
// absent or has expired, it returns dst and false. In either case it may
// overwrite dst's spare capacity. It allocates only if dst is too small.
func (c *Cache) Get(dst []byte, key string) ([]byte, bool) {
	var hash index.Hash
	if words.IsPair(len(key)) { // hashKey, expanded because it is too large to inline
		hash = c.hasher.HashPair(words.LoadPair(key), len(key))
	} else {
		hash = c.hashKey(key)
	}

	sh := c.selectShard(hash)
	table := sh.table.Load()
	if !hasLockFreeReads || table == nil {
		return sh.getLocked(dst, key, hash)
	}

	// Everything loaded from the table or an entry is arbitrary until isValid has
	// returned true after the load.
	primaryIndex := table.PrimaryIndex(hash)
	for i := primaryIndex; ; {
		bucket := table.Bucket(i)
		version := bucket.BeginRead()
		isValid := func() bool { return bucket.IsUnchanged(version) && sh.table.Load() == table }

		for matches := bucket.Match(hash); matches != 0; matches = matches.WithoutFirst() {
			slot := index.Slot{Bucket: bucket, Index: matches.First()}
			entry := slot.Entry()
			if !isValid() {
				return sh.getLocked(dst, key, hash)
			}
			if slot.Frequency() < index.MaxFrequency {
				sh.tryRecordAccess(table, slot, entry)
			}
			layout := entry.Layout()
			if !isValid() {
				return sh.getLocked(dst, key, hash)
			}
			if !words.Equal(entry.Key(layout), key) {
				continue
			}
			if layout.HasDeadline() && entry.Deadline(layout) <= c.readClock() {
				return sh.getLocked(dst, key, hash)
			}
			var result []byte
			if value := entry.Value(layout); words.CanAppendBlocks(dst, len(value)) {
				result = words.AppendBlocks(dst, value) // the pool keeps the next page readable
			} else {
				result = append(dst, value...) //nolint:gocritic // dst is needed if validation fails
			}
			if !isValid() {
				return sh.getLocked(dst, key, hash)
			}
			p := percpu.PinUnordered()
			c.readCounts.countRead(p, readHit)
			percpu.UnpinUnordered(p)
			return result, true
		}

		hasOverflow := bucket.HasOverflow(hash)
		if !isValid() {
			return sh.getLocked(dst, key, hash)
		}
		if i = table.NextIndex(i); !hasOverflow || i == primaryIndex {
			p := percpu.PinUnordered()
			c.readCounts.countRead(p, readMiss)
			percpu.UnpinUnordered(p)
			return dst, false
		}
	}
}

// tryRecordAccess counts a lock-free access to entry. It needs the mutex because the
// table may have been freed, and it drops the count rather than wait. Counts
// saturate, so reads of a hot key write no shared memory.
//
// Get calls it before it loads the entry. Afterwards, the atomic instructions would
// wait for that cache miss, and keep the next Get from overlapping its own with it.
// This causes a spurious count when only the tag matches, in about 2% of lookups.
func (sh *shard) tryRecordAccess(table *index.Table, slot index.Slot, entry segment.Entry) {
	prefetch.Line(entry) // overlaps the cache miss on the mutex
	if sh.mu.TryLock() {
		if sh.table.Load() == table && slot.Entry() == entry {
			slot.RecordAccess()
		}
		sh.mu.Unlock()
	}
}

// getLocked is Get under the shard's mutex, which it takes.
func (sh *shard) getLocked(dst []byte, key string, hash index.Hash) ([]byte, bool) {
	sh.lock()
	entry := sh.findForRead(hash, key)
	if entry != 0 {
		dst = append(dst, entry.Value(entry.Layout())...)
	}
	sh.unlockAndNotify()
	return dst, entry != 0
}

// findForRead returns the entry of key, or 0, and counts the hit or the miss.
func (sh *shard) findForRead(hash index.Hash, key string) segment.Entry {
	it := sh.findItem(hash, key)
	if it.entry == 0 {
		sh.lockedReads[readMiss]++
		return 0
	}
	sh.lockedReads[readHit]++
	it.slot.RecordAccess()
	return it.entry
}

// View calls use with the value of key, without copying it, and reports whether
// the key was present. The value stays unchanged during the call, even if the key
// is replaced or evicted or the cache is closed. use must not modify the value or
// retain it. View takes a lock twice, so Get is faster for small values.
func (c *Cache) View(key string, use func(value []byte)) bool {
	hash := c.hashKey(key)
	sh := c.selectShard(hash)
	sh.lock()
	entry := sh.findForRead(hash, key)
	if entry == 0 {
		sh.unlockAndNotify()
		return false
	}
	s, value := entry.Segment(), entry.Value(entry.Layout())
	sh.pinSegment(s)
	sh.mu.Unlock()
	defer sh.unpinSegment(s)
	use(value)
	return true
}
