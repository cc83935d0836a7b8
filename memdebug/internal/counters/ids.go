package counters

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/offheap/offheap/memdebug/internal/fastsync"
)

// An idAllocator issues sequential ids, so that a deterministic program gets the same
// ones in every run. After the first contention, each processor takes ids in batches.
type idAllocator struct {
	contended atomic.Bool
	boundary  atomic.Int64 // unused ids up to this one are discarded

	_          cpu.CacheLinePad
	lastID     atomic.Int64
	boundaryMu sync.Mutex
}

// idBatchSize is the maximum number of ids in a batch. Each batch ends at a
// multiple of it.
const idBatchSize = 256

// tryAllocateSequential returns the next id, or false if there has been contention.
func (a *idAllocator) tryAllocateSequential() (uint64, bool) {
	if a.contended.Load() {
		return 0, false
	}
	last := a.lastID.Load()
	if !a.lastID.CompareAndSwap(last, last+1) {
		a.contended.Store(true)
		return 0, false
	}
	return uint64(last + 1), true
}

// allocateFromBatch returns the next id of the batch whose last used id is cursor. If
// that batch is exhausted or discarded, it starts a new one.
func (a *idAllocator) allocateFromBatch(cursor *fastsync.Int64) uint64 {
	last := cursor.Load()
	for needsBatch := last%idBatchSize == 0 || last <= a.boundary.Load(); needsBatch; {
		last = a.lastID.Load()
		needsBatch = !a.lastID.CompareAndSwap(last, last-last%idBatchSize+idBatchSize)
	}
	cursor.StoreRelease(last + 1)
	return uint64(last + 1)
}

// NewIDBoundary returns a number that is at least every id allocated so far, and less
// than every id allocated later.
func (g *Global) NewIDBoundary() uint64 {
	g.ids.boundaryMu.Lock()
	defer g.ids.boundaryMu.Unlock()
	last := g.ids.lastID.Load()
	g.ids.boundary.Store(last)
	return uint64(last)
}
