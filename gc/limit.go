package gc

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/roots"
)

// limitState enforces the limit. See policy.LimitState for how.
type limitState struct {
	limitChanged atomic.Bool
	limitStatus  policy.LimitState

	estimatedGarbage int64 // the part of the used bytes that admit found unreachable
	failedRequest    int64 // not yet passed to NearLimit

	safepointsSinceFailure uint
	lowYieldCycleCount     int
	isOutOfMemoryPending   bool // the next safepoint must fail
	hasCustomAllocator     bool // which may have a limit
}

// Limit returns the heap's limit, or 0 if it has none.
func (h *Heap) Limit() int64 { return h.limit.Load() }

// SetLimit changes the limit; 0 removes it. It can be called at any time, and
// takes effect by the next Write. A heap that holds more than its new limit
// loses nothing, but fails to allocate until data is dropped.
func (h *Heap) SetLimit(limit int64) {
	limit = max(limit, 0)
	if h.limit.Swap(limit) != limit {
		h.limitChanged.Store(true)
	}
}

func (h *Heap) applyLimitChange() {
	if h.limitChanged.Load() && h.limitChanged.Swap(false) {
		h.limitStatus, h.lowYieldCycleCount = h.limitStatus.AfterLimitChange(h.computeAvailableBytes() < 0), 0
		h.reschedule()
	}
}

// Used returns the bytes that count against the limit, including garbage that
// has not been collected yet.
func (s *Scope) Used() int64 {
	h := s.requireOpen()
	if !s.state.isWriter {
		return h.countUsedBytes() + h.unflushedBytes.Load()
	}
	return h.space.Total.Live + h.chargedBytes + h.countRecordBytes() + h.countUnflushedBytes()
}

func (r *resources) countExternalBytes() int64 { return r.chargedBytes + r.recordBytes }
func (r *resources) countUsedBytes() int64     { return r.space.Total.Live + r.countExternalBytes() }

func (h *Heap) countRecordBytes() int64 { return max(h.roots.RecordBytes()-roots.UncountedBytes, 0) }
func (h *Heap) updateRecordBytes()      { h.recordBytes = h.countRecordBytes() }

// computeAvailableBytes returns how much can certainly be allocated within the limit.
func (h *Heap) computeAvailableBytes() int64 {
	limit := h.limit.Load()
	if limit == 0 {
		return math.MaxInt64
	}
	available := limit - h.countUsedBytes() + h.estimatedGarbage
	if h.callbacks.isClosing { // the finalizers of a full heap must be able to allocate
		return max(available, available+limit)
	}
	return available
}

// computePacingLimit returns the footprint to stay under, or 0 if there is none.
func (h *Heap) computePacingLimit() int64 {
	available, isLimited := h.space.Blocks.AvailableBytes()
	limit := min(h.limit.Load(), math.MaxInt64/2) // so that the policy's sums cannot overflow
	if !isLimited {
		return limit
	}
	return policy.ComputePacingLimit(limit, min(available, math.MaxInt64/4)+h.space.Total.Size, h.countExternalBytes())
}

// isNearAllocatorLimit reports whether the garbage in this heap could decide whether its
// allocator fails. It is not cached, since other users of the allocator change the result.
func (h *Heap) isNearAllocatorLimit() bool {
	available, isLimited := h.space.Blocks.AvailableBytes()
	return isLimited && h.space.Total.Size > available/4
}

// admit unwinds unless size more bytes fit in addition to the live data and this step's allocations.
func (h *Heap) admit(size int64) {
	limit := h.limit.Load()
	if limit == 0 || size <= h.computeAvailableBytes() {
		return
	}
	if size <= limit-h.step.bytes && h.findGarbage(size) {
		return
	}
	h.safepointsSinceFailure = 0
	if h.options.NearLimit != nil && size <= limit {
		h.schedule.isFullCollectionRequested, h.failedRequest = true, size
	}
	h.unwind(h.newAllocError(size, ErrOutOfMemory))
}

// findGarbage reports whether enough is unreachable for size more bytes to fit.
func (h *Heap) findGarbage(size int64) bool {
	if !h.limitStatus.AllowsEstimate() {
		return false
	}
	start := time.Now()
	defer func() { h.history.pauses.Observe(time.Since(start)) }()
	if h.collector.IsCycleActive() {
		h.finishCycleWithinStep()
		if size <= h.computeAvailableBytes() {
			return true
		}
	}

	// A second estimate in one step must find a margin of extra garbage, or one could follow another
	// for each request.
	var margin int64
	if h.step.hasEstimate {
		margin = h.limit.Load() / 64
	}
	h.removeReleasedRoots()
	h.roots.Locals.Trim()
	h.updateRecordBytes()
	h.estimatedGarbage, h.step.hasEstimate = h.collector.MeasureGarbage(h.step.serial), true
	if h.estimatedGarbage > 0 {
		h.schedule.isFullCollectionRequested = true
	}
	if size > h.computeAvailableBytes()-margin {
		return false
	}
	h.limitStatus = policy.GrantedOnEstimate
	return true
}

// admitGrowth is called before the heap takes a region for size bytes. The holes between
// immovable objects cannot be released, so beyond a sixteenth of the limit they count
// against a request that does not use them. It returns true if the caller must try them.
func (h *Heap) admitGrowth(size int64) (shouldRetry bool) {
	limit := h.limit.Load()
	uncompactable := h.space.UncompactableBytes - limit/16
	if limit == 0 || uncompactable <= 0 || size+uncompactable <= h.computeAvailableBytes() {
		return false
	}
	wasPretenuring := h.collector.IsPretenuring()
	h.collector.SetPretenuring(true)
	if h.collector.IsPretenuring() == wasPretenuring {
		h.admit(size + uncompactable) // which may start pretenuring too
	}
	return h.collector.IsPretenuring() != wasPretenuring
}

// admitRecord calls add, which takes size bytes of Go's heap for a record of a root.
func (h *Heap) admitRecord(size int64, add func()) {
	if h.limit.Load() == 0 || h.roots.RecordBytes()+size <= roots.UncountedBytes {
		add()
		return
	}
	h.withMetadataLock(func() {
		h.admit(size)
		h.clock += size
		add()
	})
}

// collectForAllocator frees garbage within the step after the allocator has failed, if
// that is safe. It reports whether it did.
func (h *Heap) collectForAllocator() bool {
	c := &h.collector
	if !c.StepRoots.IsRecording && !c.IsCycleActive() {
		return false
	}
	start := time.Now()
	if c.IsCycleActive() {
		h.finishCycleWithinStep()
	}
	if c.StepRoots.IsRecording {
		clear(h.keyLists)
		c.CollectWithinStep(h.step.serial)
		c.Defragment(0)
		c.StepRoots.IsRecording = false // once is enough for a step
	}
	h.estimatedGarbage, h.schedule.isFullCollectionRequested = 0, true
	h.history.pauses.Observe(time.Since(start))
	return true
}

// retryFullCollection requests a collection to determine whether a heap that is over its
// limit has dropped data, since it is no longer given an estimate.
func (h *Heap) retryFullCollection() {
	if h.limitStatus == policy.EstimateUnreliable {
		h.safepointsSinceFailure++
		if policy.ShouldRetryFullCollection(h.safepointsSinceFailure) {
			h.schedule.isFullCollectionRequested = true
		}
	}
}

func (h *Heap) checkLimitAfterFullCollection() {
	next, mustFail := h.limitStatus.AfterFullCollection(h.computeAvailableBytes() < 0)
	h.limitStatus, h.isOutOfMemoryPending = next, h.isOutOfMemoryPending || mustFail
}

// checkOverheadLimit fails the next safepoint when cycle after cycle finds the heap almost full.
func (h *Heap) checkOverheadLimit(allocatedSinceCycle int64) {
	event := &h.schedule.cycle.event
	switch isAutomatic := event.Cause == CauseAllocation || event.Cause == CauseLimit; {
	case !policy.IsLowYield(h.limit.Load(), event.Live, allocatedSinceCycle):
		h.lowYieldCycleCount = 0
	case isAutomatic && !h.limitStatus.IsKnownOverLimit() && !h.callbacks.isRunning:
		h.lowYieldCycleCount++
		if h.lowYieldCycleCount == policy.MaxLowYieldCycles {
			h.lowYieldCycleCount, h.isOutOfMemoryPending = 0, true
		}
	}
}

// computeExcess returns how much of size bytes is above NearLimitShare of the limit.
func (h *Heap) computeExcess(size int64) int64 {
	limit := h.limit.Load()
	if limit == 0 {
		return 0
	}
	return max(size-int64(float64(limit)*h.options.NearLimitShare), 0)
}
