package gc

import (
	"time"

	"github.com/offheap/offheap/gc/internal/policy"
)

// Safepoint ends a step: objects may move or be freed here. It takes a few instructions when
// the collector has nothing to do, so call it often, such as once a loop. In a
// Read scope it does nothing.
func (s *Scope) Safepoint() {
	if state := s.state; state.safepointDue {
		s.safepointSlow()
	} else {
		state.stepStart = state.Next
	}
}

func (s *Scope) safepointSlow() {
	h := s.requireWriter()
	h.unwindOnError(h.runSafepoint())
}

func (h *Heap) runSafepoint() *AllocError {
	if h.suspendCount > 0 {
		return nil
	}
	h.collectIfDue()
	return h.finishSafepoint(0, h.options.PauseTarget/2)
}

// prepareWrite starts a Write with the safepoint that the last one could not take. It
// does not fail if the heap is too full: this Write may be the one that drops data.
func (h *Heap) prepareWrite() {
	if h.writer.safepointDue || h.limitChanged.Load() {
		h.withMetadataLock(h.applyLimitChange)
		_ = h.runSafepoint() // allocations fail instead
	}
	// A pinned object can be written without the barrier, which would go unrecorded. So would
	// the target of a finalizer that Close runs in the first step.
	if h.hasCustomAllocator && h.isNearAllocatorLimit() && h.suspendCount == 0 && h.stress == nil &&
		len(h.roots.Pins.All) == 0 && !h.callbacks.isClosing {
		h.withMetadataLock(func() {
			h.removeReleasedRoots()
			h.collector.StepRoots.Begin()
		})
	}
}

// unlimitedTime has finishSafepoint run every callback that is due.
const unlimitedTime time.Duration = -1

// finishSafepoint runs callbacks for about callbackTime, and begins the next step. It
// returns an error if needed more bytes do not fit, or if the heap is too full to continue.
func (h *Heap) finishSafepoint(needed int64, callbackTime time.Duration) *AllocError {
	h.beginStep()
	if h.callbacks.isRunning {
		return nil
	}
	isOutOfMemory := func() bool { return h.isOutOfMemoryPending || needed > 0 && h.computeAvailableBytes() < needed }
	if isOutOfMemory() {
		callbackTime = unlimitedTime
	}
	if h.runCallbacks(needed, callbackTime) && h.suspendCount == 0 && isOutOfMemory() { // they may have dropped data
		h.collectNow(policy.Plan{Action: policy.CollectAll, Cause: policy.CauseLimit})
		h.isOutOfMemoryPending = h.computeAvailableBytes() < 0
		h.beginStep()
	}
	if isOutOfMemory() {
		h.isOutOfMemoryPending = false
		return h.newAllocError(needed, ErrOutOfMemory)
	}
	return nil
}

func (h *Heap) beginStep() {
	h.writer.stepStart = h.writer.Next
	h.raiseDeferredPanic()
}
