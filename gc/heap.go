package gc

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/gc/internal/collector"
	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
	"github.com/offheap/offheap/gc/internal/scopelock"
	"github.com/offheap/offheap/internal/registry"
)

// A Heap is a collected heap. It is used through [Heap.Write] and [Heap.Read], and
// releases its memory at [Heap.Close].
//
// A heap that becomes unreachable without Close is freed too, except for its pinned
// and fixed objects, but its finalizers and release functions do not run.
type Heap struct {
	// lock is held for the whole of a scope. The writer owns every field below.
	lock     scopelock.Lock[scopeState]
	isClosed bool
	stress   *stressState // nil unless Options.Stress is set
	*resources

	writer    scopeState
	roots     roots.Set
	collector collector.Collector

	allocationState
	limitState
	schedule  schedule
	idle      idleState
	callbacks callbackState

	suspendCount int
	isShrinking  bool
	options      Options
	sites        *allocationSites // nil unless Options.SampleRate is set
	snapshotIDs  inspect.SnapshotIDs
	keyLists     keyListCache
	interned     internTable
	detachedPins []*detachedPin // after Close, by the index of each pin
	dropCleanup  runtime.Cleanup
}

// resources is the part of a heap that is still needed once the Heap is unreachable.
// It must not refer to the Heap, or to the roots, whose functions may.
type resources struct {
	space  *region.Space
	marker collector.Marker
	name   string
	member registry.Member

	// metadataMu is held while the regions or the fields below change, so that they can
	// be read without waiting for a scope. It is never held around a user's callback.
	metadataMu sync.Mutex
	history    history

	// externalBytes count against the limit, but are not in a region.
	chargedBytes, recordBytes int64

	limit          atomic.Int64
	unflushedBytes atomic.Int64 // allocated, but not yet in the usage totals, as of the last Write
	isCollecting   atomic.Bool
}

// NewHeap returns an empty heap.
func NewHeap(o Options) (*Heap, error) {
	hasCustomAllocator := o.Allocator != nil
	if err := o.resolve(); err != nil {
		return nil, err
	}
	h := &Heap{options: o}
	h.hasCustomAllocator = hasCustomAllocator
	h.resources = &resources{
		space: region.NewSpace(region.BlockSource{Allocator: o.Allocator, Quarantine: o.Stress}),
		name:  o.Name, history: history{createdAt: time.Now()},
	}
	h.limit.Store(o.Limit)
	h.writer.isWriter, h.writer.editableHeap, h.writer.rootBarrierFlag = true, h, object.Unlogged
	h.roots.Stack = &h.writer.Stack
	h.collector = collector.Collector{
		Space: h.space, Roots: &h.roots, Marker: &h.marker,
		OnMove: h.snapshotIDs.RecordMove, RemoveEphemerons: finalizerFunc[weakTable](removeDeadEntries),
	}
	h.allocator = &h.space.Nursery
	if o.Stress {
		h.stress = new(stressState)
	}
	if o.SampleRate > 0 {
		h.sites = newAllocationSites(o.SampleRate)
	}
	h.schedule = newSchedule(h.history.createdAt)
	h.reschedule()
	h.register()
	return h, nil
}

// lockAndFlush locks metadataMu and adds the writer's allocations to the usage totals. The
// caller must defer refillAndUnlock.
func (h *Heap) lockAndFlush() {
	h.metadataMu.Lock()
	h.countBuffer()
	h.space.FlushAll()
	h.history.countAllocated(h.uncountedBytes)
	h.uncountedBytes = 0
	h.unflushedBytes.Store(0)
	h.updateRecordBytes()
}

// refillAndUnlock gives the writer a buffer, which ends where its hole does, a collection
// is due, the limit is reached or a sample is taken. It unlocks metadataMu.
func (h *Heap) refillAndUnlock() {
	defer h.metadataMu.Unlock()
	h.updateRecordBytes()
	h.history.isPretenuring = h.collector.IsPretenuring()
	h.allocator = &h.space.Nursery
	if h.collector.IsPretenuring() {
		h.allocator = &h.space.Old[0]
	}
	h.allocationBudget = h.computeAvailableBytes()
	isCollectionDue := h.isCollectionDue()
	if !isCollectionDue {
		h.allocationBudget = min(h.allocationBudget, h.schedule.dueClock-h.clock)
	}
	if h.sites != nil {
		h.allocationBudget = min(h.allocationBudget, h.sites.sampler.BytesUntilSample())
	}
	h.writer.safepointDue = isCollectionDue || h.suspendCount > 0 || h.hasPendingCallbacks()
	h.loadBuffer()
	h.reloadRegionTable()
}

// withMetadataLock runs fn with the usage totals locked and up to date.
func (h *Heap) withMetadataLock(fn func()) {
	h.lockAndFlush()
	defer h.refillAndUnlock()
	fn()
}
