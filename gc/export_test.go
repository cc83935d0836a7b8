package gc

import (
	"runtime"

	"github.com/offheap/offheap/gc/internal/collector"
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
)

// DiscardWriteLog undoes the logging of writes, so that a test can show that it is needed.
func DiscardWriteLog(s *Scope) { s.state.heap.collector.DiscardLog() }

// DiscardShadedReferences undoes the snapshot barrier, so that a test can show that it is needed.
func DiscardShadedReferences(s *Scope) { s.state.heap.collector.DiscardShaded() }

// FreezeEpochs stops epochs from advancing, which disables the header check.
func FreezeEpochs() (restore func()) {
	region.EpochsFrozen = true
	return func() { region.EpochsFrozen = false }
}

// overrideNumbers empties the free list of the region number pool, and applies
// change to the pool.
func overrideNumbers(change func(*region.NumberPool)) (restore func()) {
	pool := &region.Numbers
	pool.Lock()
	defer pool.Unlock()
	last, firstEpoch, maxRecycledEpoch := pool.Last, pool.FirstEpoch, pool.MaxRecycledEpoch
	pool.Free = nil
	change(pool)
	isRelocated := pool.Last != last
	return func() {
		pool.Lock()
		defer pool.Unlock()
		pool.Free, pool.FirstEpoch, pool.MaxRecycledEpoch = nil, firstEpoch, maxRecycledEpoch
		if isRelocated {
			pool.Last = last
		}
	}
}

// LimitEpochs limits each new region to count epochs.
func LimitEpochs(count int) (restore func()) {
	return overrideNumbers(func(pool *region.NumberPool) { pool.FirstEpoch, pool.MaxRecycledEpoch = object.MaxEpoch-count, 0 })
}

// LimitRegionNumbers skips region numbers until only count are left, and stops their recycling.
func LimitRegionNumbers(count uint64) (restore func()) {
	return overrideNumbers(func(pool *region.NumberPool) { pool.Last, pool.MaxRecycledEpoch = region.MaxNumber-count, 0 })
}

// AlwaysMarkConcurrently enables the mark worker regardless of the heap's size.
func AlwaysMarkConcurrently() (restore func()) {
	minBytes, processorCount := collector.MinConcurrentBytes.Swap(0), runtime.GOMAXPROCS(2)
	return func() {
		collector.MinConcurrentBytes.Store(minBytes)
		runtime.GOMAXPROCS(processorCount)
	}
}

// StarveWorkers leaves scheduled markers without a worker, as a busy machine does.
var StarveWorkers = collector.StarveWorkers

// CorruptHeader sets r's type to one that does not exist, to simulate an
// out-of-bounds write.
func CorruptHeader[T any](s *Scope, r Ref[T]) {
	*s.resolve(r.ref).Header() |= (^object.Array).Class()
}

// InCycle reports whether a Gen2 cycle is active.
func InCycle(h *Heap) bool { return h.collector.IsCycleActive() }
