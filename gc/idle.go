package gc

import (
	"runtime/debug"
	"time"
	"weak"

	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/region"
)

// Only allocation triggers a collection, so a heap that is no longer written would keep
// its nursery and its garbage. A timer collects it instead.
type idleState struct {
	timer   *time.Timer
	isArmed bool

	isWrittenSinceTick  bool
	isWrittenSinceCycle bool // since an idle cycle took its snapshot
	isOwnWrite          bool // the open Write is that of CollectFor
	isCollecting        bool // the timer's goroutine is the writer, so no callback may run
	nextCycleTime       time.Time
}

const (
	idleDelay = time.Second

	// A heap below minIdleFootprint gets no timer.
	minIdleFootprint = 64 << 10

	// The timer waits this multiple of a cycle's duration before it starts another.
	idleCycleBackoff = 100

	// Readers have this multiple of a pause's duration before the next.
	idlePauseBackoff = 4

	// The timer blocks new readers while it waits for the current ones, which may be waiting for those.
	maxIdleLockWait = defaultPauseTarget
)

// noteWrite is called at the end of each Write.
func (idle *idleState) noteWrite(h *Heap) {
	idle.isWrittenSinceTick = true
	idle.isWrittenSinceCycle = idle.isWrittenSinceCycle || !idle.isOwnWrite
	idle.isOwnWrite = false
	if !idle.isArmed && h.space.Total.Size >= minIdleFootprint && h.stress == nil {
		idle.arm(h)
	}
}

func (idle *idleState) arm(h *Heap) {
	idle.isArmed = true
	idle.timer = scheduleIdleTick(weak.Make(h))
}

// The timer must not keep the heap reachable.
func scheduleIdleTick(heap weak.Pointer[Heap]) *time.Timer {
	return time.AfterFunc(idleDelay, func() {
		debug.SetPanicOnFault(true)
		for h := heap.Value(); h != nil; {
			start := time.Now()
			if !h.lock.TryLock(min(h.options.PauseTarget, maxIdleLockWait)) {
				scheduleIdleTick(heap)
				return
			}
			if !h.runIdleTickAndUnlock() {
				return
			}
			time.Sleep(idlePauseBackoff * time.Since(start))
		}
	})
}

func (idle *idleState) stop() {
	if idle.timer != nil {
		idle.timer.Stop()
	}
}

// runIdleTickAndUnlock runs one pause, and reports whether another should follow.
func (h *Heap) runIdleTickAndUnlock() (hasMore bool) {
	defer h.lock.Unlock()
	idle := &h.idle
	switch {
	case h.isClosed:
		return false
	case idle.isWrittenSinceTick || h.suspendCount > 0:
		idle.isWrittenSinceTick = false
		idle.arm(h)
		return false
	}

	defer h.endWrite(h.beginWrite())
	idle.isCollecting = true
	defer func() {
		idle.isCollecting = false
		if value := recover(); value != nil { // the heap is corrupt, which the next Write must report
			h.callbacks.deferredPanic, h.writer.safepointDue = value, true
		}
	}()
	start := time.Now()
	h.schedule.sizing.Nursery = policy.MinNursery
	if !h.collector.IsCycleActive() && start.Before(idle.nextCycleTime) {
		h.collectYoungIfAny(policy.CauseIdle)
		idle.arm(h)
		return false
	}
	hasMore = h.collectIdle(start, h.options.PauseTarget/2)
	if !hasMore {
		idle.isArmed, idle.nextCycleTime = false, start.Add(idleCycleBackoff*h.schedule.cycle.event.Pause)
		h.collector.ReleaseScratchMemory()
	}
	return hasMore
}

// collectIdle collects in a pause of about duration, and reports whether there is more to do.
func (h *Heap) collectIdle(start time.Time, duration time.Duration) (hasMore bool) {
	c, idle := &h.collector, &h.idle
	if h.stress != nil {
		return false // every safepoint collects everything
	}
	h.collectYoungIfAny(policy.CauseIdle)
	idle.isWrittenSinceCycle = idle.isWrittenSinceCycle || h.roots.Boxes.HasReleased()
	if !c.IsCycleActive() && idle.isWrittenSinceCycle {
		idle.isWrittenSinceCycle = false
		h.runPlan(policy.Plan{Action: policy.StartCycle, Cause: policy.CauseIdle, Young: policy.TenureAll}, start)
	}
	if c.IsCycleActive() {
		h.runIncrement(start.Add(duration))
	}
	h.recordPause(start)
	return c.IsCycleActive() || idle.isWrittenSinceCycle
}

func (h *Heap) collectYoungIfAny(cause policy.Cause) {
	if h.space.Total.RegionCount > h.space.ByGeneration[region.Gen2].RegionCount {
		h.runYoungCollection(policy.Plan{Action: policy.CollectYoung, Cause: cause, Young: policy.TenureAll})
	}
}
