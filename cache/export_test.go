package cache

import (
	"errors"
	"fmt"

	"github.com/offheap/offheap/cache/internal/segment"
)

// RunMaintenance runs one maintenance pass. No other pass may be in progress.
func (c *Cache) RunMaintenance() { c.runMaintenance() }

// NewWithoutTimer returns a cache whose maintenance runs only in RunMaintenance.
var NewWithoutTimer = newCache

// FitSegmentSize returns the size of a new segment for entries of one size.
var FitSegmentSize = fitSegmentSize

// CheckInvariants verifies the accounting of every shard and of the pool. No other
// call may be in progress.
func (c *Cache) CheckInvariants() error {
	var errs []error
	var usedBytes int64
	var queueBytes [queueCount]int64
	c.forEachShard(func(sh *shard) {
		errs = append(errs, sh.checkInvariants(&queueBytes))
		usedBytes += int64(sh.segmentBytes)
		if table := sh.table.Load(); table != nil {
			usedBytes += int64(table.Size())
		}
	})
	for id := range queueBytes {
		errs = append(errs, checkEqual("queue size", c.queueTotals[id].bytes.Load(), queueBytes[id]))
	}
	if resident, limit := c.pool.ResidentBytes(), c.budget.Load().poolLimit; resident > limit {
		errs = append(errs, fmt.Errorf("%d bytes are resident, above the pool's limit of %d", resident, limit))
	}
	return errors.Join(append(errs, checkEqual("used bytes", c.pool.UsedBytes(), usedBytes))...)
}

func (sh *shard) checkInvariants(queueBytes *[queueCount]int64) error {
	var entryCount, segmentBytes, garbageBytes int
	for s := sh.nextSegment(nil); s != nil; s = sh.nextSegment(s) {
		liveBytes := 0
		for entry, layout := range s.Entries() {
			if entry.IsDead() {
				garbageBytes += layout.Size()
				continue
			}
			entryCount++
			liveBytes += layout.Size()
			if err := sh.checkEntry(s, entry, layout); err != nil {
				return err
			}
		}
		if liveBytes != s.LiveBytes() || liveBytes == 0 && !sh.isOpen(s) {
			return fmt.Errorf("a segment has %d live bytes and records %d; open: %t", liveBytes, s.LiveBytes(), sh.isOpen(s))
		}
		segmentBytes += s.Size()
		queueBytes[s.Queue] += int64(s.Size())
	}
	return errors.Join(
		checkEqual("entryCount", sh.entryCount, entryCount),
		checkEqual("segmentBytes", sh.segmentBytes, segmentBytes),
		checkEqual("garbageBytes", sh.garbageBytes, garbageBytes),
		checkEqual("pinCount", sh.pinCount, 0),
	)
}

func (sh *shard) checkEntry(s *segment.Segment, entry segment.Entry, layout segment.Layout) error {
	key, deadline := entry.Key(layout), entry.Deadline(layout)
	switch _, indexed := sh.table.Load().Find(sh.cache.hashKey(key), key); {
	case indexed != entry:
		return fmt.Errorf("key %q is at %#x, but the index has %#x", key, entry, indexed)
	case entry.Segment() != s:
		return fmt.Errorf("key %q refers to another segment", key)
	case deadline < s.MinDeadline || deadline < sh.minDeadline:
		return fmt.Errorf("key %q has deadline %d, before the bounds %d and %d", key, deadline, s.MinDeadline, sh.minDeadline)
	}
	return nil
}

func checkEqual[T comparable](name string, recorded, actual T) error {
	if recorded != actual {
		return fmt.Errorf("%s is recorded as %v, but is %v", name, recorded, actual)
	}
	return nil
}

// MeasureMissProbes returns the mean number of buckets that a miss examines.
func (c *Cache) MeasureMissProbes() float64 {
	const sampleCount = 10_000
	probeCount := sampleCount
	for i := range sampleCount {
		hash := c.hashKey(fmt.Sprint("absent ", i))
		table := c.selectShard(hash).table.Load()
		for j := table.PrimaryIndex(hash); table.Bucket(j).HasOverflow(hash); j = table.NextIndex(j) {
			probeCount++
		}
	}
	return float64(probeCount) / sampleCount
}
