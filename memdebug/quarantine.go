package memdebug

import (
	"errors"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/prefetch"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/guard"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// The quarantine delays the reuse of freed blocks. Each shard queues its own blocks
// and adds them to the global queue in batches, so that frees on different processors
// rarely take the same lock. The oldest batch is evicted when the later batches total
// limitBytes.
type quarantine struct {
	maxBlockSize int64
	batchBytes   int64
	limitBytes   int64
	retryCount   atomic.Int32 // requests in retryWithoutQuarantine; no block is accepted while it is positive

	mu          sync.Mutex
	batches     queue[batch]
	queuedBytes int64
	nextShard   atomic.Uint32 // rotates over the shards, to collect their partial batches
}

// A shardQuarantine is one shard's part of the quarantine.
type shardQuarantine struct {
	blocks      queue[records.Freed] // oldest first
	pins        queue[*byte]         // the same blocks, if the shard's table pins blocks
	pending     batch                // the newest blocks, which are not in the global queue yet
	parentBytes int64                // the sizes that were requested from the parent for blocks
}

// A batch is a run of consecutive blocks in a shard's queue.
type batch struct {
	shard      *shard
	blockCount int
	bytes      int64
}

func (q *quarantine) init(size int64) {
	q.maxBlockSize, q.batchBytes = size, min(size/2048, 64<<10)
	// A partial batch is queued after blocks that were freed later, so add a margin.
	q.limitBytes = min(size, 1<<62) + shardCount*q.batchBytes
}

func (q *quarantine) accepts(r records.Record) bool {
	return int64(r.Size()) <= q.maxBlockSize && q.retryCount.Load() == 0
}

// computeQuarantineOverhead returns the memory that a block in quarantine uses, without padding.
func computeQuarantineOverhead(r records.Record) int64 { return int64(r.Size()) + records.FreedBytes }

// addToQuarantine queues the block at start. If the pending batch reaches batchBytes,
// it returns that batch, for enqueueBatch. s must be locked.
func (s *shard) addToQuarantine(r records.Record, freedBy records.Call, start *byte, batchBytes int64) batch {
	q := &s.quarantine
	// The minimums bound the number of records, and the padding of aligned blocks.
	size := max(int64(r.Size()), 16, r.Padding()-records.FenceSize)
	if r.Layout() == records.Guarded {
		guard.Protect(r.Pages())
		size = int64(len(r.Pages()))
	}
	freed := q.blocks.push()
	freed.Record, freed.FreedBy = r, freedBy
	prefetch.Line(vmem.Addr(unsafe.Pointer(q.blocks.at(q.blocks.len + 2))))
	if s.table.PinsBlocks {
		*q.pins.push() = start
	}
	s.stats.AddOverhead(computeQuarantineOverhead(r))
	q.parentBytes += int64(r.ParentSize())
	q.pending.blockCount++
	q.pending.bytes += size
	if q.pending.bytes >= batchBytes {
		return s.takePendingBatch()
	}
	return batch{}
}

func (s *shard) takePendingBatch() batch {
	pending := s.quarantine.pending
	s.quarantine.pending = batch{}
	return batch{s, pending.blockCount, pending.bytes}
}

// findBlock returns the block in q that contains address, or nil.
func (q *shardQuarantine) findBlock(address vmem.Addr) *records.Freed {
	for freed := range q.blocks.all() {
		if freed.Contains(address) {
			return freed
		}
	}
	return nil
}

// enqueueBatch adds full to the global queue, evicts the batches that exceed the limit,
// and returns the faults in their blocks.
func (d *Debugger) enqueueBatch(full batch) (faults []*Fault) {
	q := &d.quarantine

	// An idle shard would never fill its batch.
	var partial batch
	d.shards[q.nextShard.Add(1)%shardCount].withLock(func(s *shard) { partial = s.takePendingBatch() })

	q.mu.Lock()
	if partial.blockCount > 0 {
		*q.batches.push() = partial
	}
	*q.batches.push() = full
	q.queuedBytes += partial.bytes + full.bytes
	for q.batches.len > 0 && q.queuedBytes-q.batches.at(0).bytes >= q.limitBytes {
		oldest := *q.batches.pop()
		q.queuedBytes -= oldest.bytes
		q.mu.Unlock()
		oldest.shard.withLock(func(s *shard) { faults = d.evictBlocks(s, oldest.blockCount, faults) })
		q.mu.Lock()
	}
	q.mu.Unlock()
	return faults
}

// retryWithoutQuarantine drains the quarantine and calls retry if err is an
// out-of-memory error, since the program may rely on memory that it has freed. The
// quarantine accepts no blocks until retry returns, so a second failure is final.
func (d *Debugger) retryWithoutQuarantine(err error, retry func()) {
	if d.options.Quarantine == 0 || !errors.Is(err, offheap.ErrOutOfMemory) {
		return
	}
	d.quarantine.retryCount.Add(1)
	defer d.quarantine.retryCount.Add(-1)
	d.reporter.raiseAll(d.drainQuarantine())
	retry()
}

// drainQuarantine evicts every block, and returns the faults in them.
func (d *Debugger) drainQuarantine() (faults []*Fault) {
	q := &d.quarantine
	q.mu.Lock()
	q.batches, q.queuedBytes = queue[batch]{}, 0
	q.mu.Unlock()

	d.shards.forEach(func(s *shard) {
		faults = d.evictBlocks(s, s.quarantine.blocks.len, faults)
		s.quarantine = shardQuarantine{}
	})
	return faults
}

// evictBlocks checks and releases the oldest count blocks of s, and appends their
// faults to faults. s must be locked.
func (d *Debugger) evictBlocks(s *shard, count int, faults []*Fault) []*Fault {
	const prefetchDistance = 8 // blocks this old are no longer in the CPU cache
	q := &s.quarantine
	count = min(count, q.blocks.len) // a concurrent drain may have evicted the batch
	for i := range min(count, prefetchDistance) {
		prefetchBlock(q.blocks.at(i))
	}

	parentIsOpen := false // cached, because isAccessible is slow
	for remaining := count; remaining > 0; remaining-- {
		if remaining > prefetchDistance {
			prefetchBlock(q.blocks.at(prefetchDistance))
		}
		freed := q.blocks.pop()
		r := freed.Record
		q.parentBytes -= int64(r.ParentSize())
		s.stats.Overhead -= r.Padding() + computeQuarantineOverhead(r)
		s.history.Add(r, freed.FreedBy)
		d.sampling.filter.Remove(r.Address())
		if parentIsOpen || d.parent.isAccessible(r) {
			parentIsOpen = parentIsOpen || r.Layout() != records.Guarded
			if len(faults) < maxFaults {
				faults = appendFault(faults, d.reporter.checkQuarantined(freed, withoutRepair))
			}
			d.releaseMemory(r)
		}
		if s.table.PinsBlocks {
			*q.pins.pop() = nil
		}
	}
	return faults
}

// prefetchBlock prefetches a block's fences and its first 512 bytes. The hardware
// prefetcher loads the rest.
func prefetchBlock(freed *records.Freed) {
	start := freed.Address().Add(-records.FenceSize)
	for line := range (min(freed.Size(), 512) + 2*records.FenceSize + 63) / 64 {
		prefetch.Line(start.Add(64 * line))
	}
	prefetch.Line(freed.Address().Add(freed.Size() + records.FenceSize - 1))
}
