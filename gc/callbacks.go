package gc

import (
	"time"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/roots"
)

// callbackState holds the events and callbacks that are pending.
type callbackState struct {
	events        []queuedEvent
	hasCycleEnded bool // NearLimit has not been considered since
	isRunning     bool // a finalizer, a release function or NearLimit is
	isClosing     bool
	deferredPanic any
}

// A cleanupAction is a roots.Action. All of those are defined in this package.
type cleanupAction interface {
	roots.Action
	run(s *Scope, target object.Ref)
}

// clockCheckInterval is the number of cleanups that run between two reads of the time.
const clockCheckInterval = 16

func (h *Heap) hasPendingCallbacks() bool {
	c := &h.callbacks
	return len(c.events) > 0 || c.deferredPanic != nil || h.collector.DeadReference != nil || h.space.AllocatorPanic != nil ||
		!c.isRunning && (h.roots.Cleanups.HasDue() || h.isOutOfMemoryPending || c.hasCycleEnded && h.options.NearLimit != nil)
}

// runCallbacks runs due cleanups for about maxTime, and NearLimit if it applies. It
// reports whether it ran any. If one panics, the rest wait for the next safepoint.
func (h *Heap) runCallbacks(needed int64, maxTime time.Duration) bool {
	c := &h.callbacks
	var excess int64
	if c.hasCycleEnded && h.options.NearLimit != nil && !c.isClosing {
		excess = h.computeExcess(max(h.schedule.sizing.Live, h.schedule.cycle.event.Live) + max(needed, h.failedRequest))
		h.failedRequest = 0
	}
	c.hasCycleEnded = false
	if excess == 0 && !h.roots.Cleanups.HasDue() {
		return false
	}

	h.withMetadataLock(func() { c.isRunning = true })
	defer h.withMetadataLock(func() { c.isRunning = false })
	h.runDueCleanups(maxTime)
	if excess > 0 {
		h.runAsStep(func(s *Scope) { h.options.NearLimit(s, excess) })
	}
	return true
}

func (h *Heap) runDueCleanups(maxTime time.Duration) {
	start := time.Now()
	// Those that become due meanwhile wait, or a finalizer that registers itself could run forever.
	cleanups := &h.roots.Cleanups
	for i, count := 0, cleanups.MaxDueCount(); i < count && cleanups.HasDue(); i++ {
		h.runAsStep(func(s *Scope) { h.runCleanup(s, cleanups.FirstDue()) })
		if maxTime != unlimitedTime && (i+1)%clockCheckInterval == 0 && time.Since(start) >= maxTime {
			return
		}
	}
}

func (h *Heap) runCleanup(s *Scope, cleanup *roots.Cleanup) {
	target, action := h.roots.Cleanups.Cancel(cleanup)
	action.(cleanupAction).run(s, target)
}

// runAsStep runs a callback, releases the locals that it leaves held, and ends its step.
func (h *Heap) runAsStep(callback func(*Scope)) {
	s, locals := h.writer.scope, &h.roots.Locals
	top := locals.Top
	callback(s)
	if locals.Top > top {
		h.collector.ReleaseLocals(top)
	}
	s.Safepoint()
}

// addCleanup registers action for target.
func (h *Heap) addCleanup(target object.Ref, action cleanupAction) *roots.Cleanup {
	cleanup := h.roots.Cleanups.Add(target, action)
	h.checkBarrierWork()
	return cleanup
}
