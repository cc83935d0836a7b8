package cache

import (
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/offheap/offheap/cache/internal/segment"
	"github.com/offheap/offheap/internal/vmem"
)

// A queueID selects one of S3-FIFO's two queues.
type queueID uint8

const (
	probation queueID = iota
	protected
	queueCount
)

// A queue is one shard's part of a cache-wide FIFO queue.
type queue struct {
	segments segment.List

	// open is the segment that receives appends, or nil. It is prefetched without
	// the shard's mutex.
	open atomic.Pointer[segment.Segment]

	// headPosition is the first segment's position, or noPosition. It can be read
	// without the shard's mutex.
	headPosition atomic.Int64
}

const noPosition = math.MaxInt64

// maxCPUCacheSize is the used size up to which the CPU cache may hold a free page.
const maxCPUCacheSize = 32 << 20

// A queueTotal describes one queue over all shards.
type queueTotal struct {
	bytes        atomic.Int64 // the size of its segments
	tailPosition atomic.Int64 // the size of all segments ever enqueued
}

func (q *queue) publishHeadPosition() {
	position := int64(noPosition)
	if head := q.segments.First(); head != nil {
		position = head.Position
	}
	q.headPosition.Store(position)
}

// reserveSpace returns a segment of queue id with at least size bytes available.
func (sh *shard) reserveSpace(id queueID, size int, limit limitKind) (*segment.Segment, error) {
	if s := sh.queues[id].open.Load(); s != nil && s.AvailableBytes() >= size {
		return s, nil
	}
	return sh.addSegment(id, size, limit)
}

// addSegment enqueues a segment for an entry of entrySize bytes.
func (sh *shard) addSegment(id queueID, entrySize int, limit limitKind) (*segment.Segment, error) {
	segmentSize := sh.cache.budget.Load().segmentSize
	isDedicated := entrySize > segmentSize/2
	minSize := vmem.AlignUp(segment.HeaderSize+entrySize, vmem.PageSize())
	size := minSize
	if !isDedicated {
		size = max(sh.chooseSegmentSize(segmentSize, entrySize), minSize)
		minSize = max(vmem.AlignUp(size/4, vmem.PageSize()), minSize)
	}
	extent, err := sh.cache.pool.Allocate(minSize, size, sh.cache.resolveLimit(limit))
	if err != nil {
		return nil, err
	}
	s := segment.New(extent)
	s.IsDedicated, s.IsUncached = isDedicated, sh.cache.pool.UsedBytes() > maxCPUCacheSize
	sh.enqueueSegment(s, id)
	sh.hasNewSegment = true
	if !isDedicated {
		if previous := sh.closeOpenSegment(id); previous != nil {
			sh.removeSegmentIfEmpty(previous)
		}
		sh.queues[id].open.Store(s)
	}
	return s, nil
}

// chooseSegmentSize returns a size of up to about maxSize. It grows with the shard,
// since an open segment is half empty on average.
func (sh *shard) chooseSegmentSize(maxSize, entrySize int) int {
	const shardDivisor, minEntryCount = 128, 64
	size := max(sh.segmentBytes/shardDivisor, minEntryCount*entrySize, minSegmentSize)
	size = min(size, maxSize, 1<<bits.Len(uint(sh.segmentBytes/4)))
	return fitSegmentSize(size, entrySize)
}

// fitSegmentSize returns the multiple of the page size near size of which entries
// of entrySize bytes can use the largest fraction. It searches down to half of size:
// if entrySize is near a power of two, adjacent multiples leave similar remainders.
func fitSegmentSize(size, entrySize int) (bestSize int) {
	pageSize, bestCount := vmem.PageSize(), 0
	minSize := max(size/2+1, min(size, minSegmentSize)) // a freed segment should fit an index chunk
	for candidate := vmem.AlignUp(minSize, pageSize); candidate < size+entrySize+pageSize; candidate += pageSize {
		if count := (candidate - segment.HeaderSize) / entrySize; count*bestSize >= bestCount*candidate {
			bestSize, bestCount = candidate, count
		}
	}
	return bestSize
}

// closeOpenSegment ends appends to the open segment of queue id, frees its unused pages, and
// returns it. It returns nil if there is none.
func (sh *shard) closeOpenSegment(id queueID) *segment.Segment {
	s := sh.queues[id].open.Swap(nil)
	if s != nil && s.AvailableBytes() >= vmem.PageSize() {
		unused := s.Truncate()
		sh.addSegmentBytes(id, -unused.Size)
		sh.cache.pool.Free(unused)
	}
	return s
}

func (sh *shard) isOpen(s *segment.Segment) bool { return sh.queues[s.Queue].open.Load() == s }

func (sh *shard) addSegmentBytes(id queueID, delta int) {
	sh.segmentBytes += delta
	sh.cache.queueTotals[id].bytes.Add(int64(delta))
}

func (sh *shard) enqueueSegment(s *segment.Segment, id queueID) {
	size := int64(s.Size())
	s.Queue, s.Position = uint8(id), sh.cache.queueTotals[id].tailPosition.Add(size)-size
	sh.minDeadline = min(sh.minDeadline, s.MinDeadline)
	sh.addSegmentBytes(id, s.Size())
	sh.queues[id].segments.PushBack(s)
	sh.queues[id].publishHeadPosition()
}

func (sh *shard) dequeueSegment(s *segment.Segment) {
	if sh.compactionCursor == s {
		sh.compactionCursor, sh.isCompacting = sh.nextSegment(s), false
	}
	if sh.sweepCursor == s {
		sh.sweepCursor = sh.nextSegment(s)
	}
	q := &sh.queues[s.Queue]
	q.open.CompareAndSwap(s, nil)
	q.segments.Remove(s)
	q.publishHeadPosition()
	sh.addSegmentBytes(queueID(s.Queue), -s.Size())
}

// nextSegment iterates over both queues. It returns the first segment if s is
// nil, and nil after the last.
func (sh *shard) nextSegment(s *segment.Segment) *segment.Segment {
	nextQueue := probation
	if s != nil {
		if s.Next() != nil {
			return s.Next()
		}
		nextQueue = queueID(s.Queue) + 1
	}
	for id := nextQueue; id < queueCount; id++ {
		if first := sh.queues[id].segments.First(); first != nil {
			return first
		}
	}
	return nil
}

func (sh *shard) removeSegmentIfEmpty(s *segment.Segment) {
	if s.LiveBytes() == 0 && !sh.isOpen(s) {
		sh.removeSegment(s)
	}
}

// removeSegment removes s, to which the index no longer refers, and frees it unless it
// is pinned.
func (sh *shard) removeSegment(s *segment.Segment) {
	sh.dequeueSegment(s)
	sh.garbageBytes -= s.GarbageBytes()
	s.IsRemoved = true
	if s.PinCount == 0 {
		sh.cache.pool.Free(s.Extent())
	}
}

// pinSegment keeps the keys and values in s unchanged until unpinSegment.
func (sh *shard) pinSegment(s *segment.Segment) {
	s.PinCount++
	sh.pinCount++
}

// unpinSegment undoes pinSegment. It takes the shard's mutex.
func (sh *shard) unpinSegment(s *segment.Segment) {
	sh.lock()
	sh.pinCount--
	if s.PinCount--; s.PinCount == 0 && s.IsRemoved {
		sh.cache.pool.Free(s.Extent())
	}
	sh.mu.Unlock()
}

// isPinned avoids a cache miss on the segment header when the shard has no pins.
func (sh *shard) isPinned(entry segment.Entry) bool {
	return sh.pinCount > 0 && entry.Segment().PinCount > 0
}
