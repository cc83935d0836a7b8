package gc

import (
	"fmt"
	"math"
	"time"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/policy"
)

// Reserve is a safepoint that ensures that n bytes of objects can be allocated,
// collecting if it must. If they cannot, it returns an [AllocError] and unwinds nothing.
func (s *Scope) Reserve(n int64) error {
	h, state := s.requireWriter(), s.state
	if n < 0 {
		return h.newAllocError(0, fmt.Errorf("%w: negative size %d", ErrInvalid, n))
	}
	if !state.safepointDue {
		state.stepStart = state.Next
	} else if failure := h.runSafepoint(); failure != nil {
		return failure
	}
	if n <= int64(state.End-state.Next)*object.WordSize { // the buffer is within the limit
		return nil
	}
	h.withMetadataLock(func() {})
	switch limit := h.limit.Load(); {
	case h.canAllocate(n):
		return nil
	case h.suspendCount > 0 || limit > 0 && n > limit:
		return h.newAllocError(n, ErrOutOfMemory)
	}

	start := time.Now()
	h.collectYoungIfAny(policy.CauseRequest)
	if !h.canAllocate(n) && h.collector.IsCycleActive() {
		h.runPlan(policy.Plan{Action: policy.FinishCycle}, start)
	}
	if !h.canAllocate(n) {
		h.runPlan(policy.Plan{Action: policy.CollectAll, Cause: policy.CauseRequest}, start)
	}
	h.recordPause(start)
	if failure := h.finishSafepoint(n, unlimitedTime); failure != nil || !h.canAllocate(n) {
		return h.newAllocError(n, ErrOutOfMemory)
	}
	return nil
}

func (h *Heap) canAllocate(size int64) bool {
	allocatorBytes, _ := h.space.Blocks.AvailableBytes()
	return size <= min(h.computeAvailableBytes(), allocatorBytes)
}

// Charge counts n bytes of memory elsewhere, such as the Go value owned by a
// [Handle], against the limit and toward the next collection. It unwinds like
// an allocation if they do not fit.
//
// An unreachable handle's charge lasts until its release function refunds it, so call
// [Scope.Reserve] first if a collection could free enough.
func (s *Scope) Charge(n int64) {
	h := s.requireWriter()
	h.withMetadataLock(func() {
		if n < 0 || n > math.MaxInt64/4-h.chargedBytes {
			h.unwind(h.newAllocError(0, fmt.Errorf("%w: cannot charge %d bytes", ErrInvalid, n)))
		}
		h.admit(n)
		h.chargedBytes += n
		h.clock += n
	})
}

// Refund reverses n bytes of [Scope.Charge].
func (s *Scope) Refund(n int64) {
	h := s.requireWriter()
	if n < 0 || n > h.chargedBytes {
		panic(newUsageError("gc: Refund of %d bytes, but %d are charged", n, h.chargedBytes))
	}
	h.withMetadataLock(func() { h.chargedBytes -= n })
}
