package collector

import (
	"math"
	"time"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
)

// A phase is a stage of a cycle. They run in this order.
type phase uint8

const (
	idle phase = iota
	marking
	clearingWeak
	queueingFinalizers
	markingResurrected
	clearingResurrectedWeak
	clearingEphemerons
	queueingReleases
	sweeping
	swept // waiting for Defragment
	defragmenting
)

// A CycleMode specifies how a cycle shares time with the mutator.
type CycleMode uint8

// The modes.
const (
	Incremental  CycleMode = iota
	Concurrent             // Incremental, and a worker marks
	StopTheWorld           // the mutator does not run until the cycle ends
)

// CycleStats describe the current or last cycle.
type CycleStats struct {
	Mode          CycleMode
	ShadedCount   int64 // cumulative
	SkippedBytes  int64 // free in Gen2 before the sweep, but passed over by allocation
	PromotedBytes int64 // cumulative

	DeadEntryCount  int64 // of weak maps, when marking ended
	WeakTargetCount int   // the marked weak boxes that were not cleared
	hasResurrected  bool  // a finalizer's target was shaded, even if the finalizer is now canceled
}

// Cycle returns the statistics of the current or last cycle.
func (c *Collector) Cycle() *CycleStats { return &c.cycle }

// IsCycleActive reports whether a cycle has started and not ended.
func (c *Collector) IsCycleActive() bool { return c.phase != idle }

// IsMarking reports whether the cycle has yet to find all that is reachable.
func (c *Collector) IsMarking() bool { return c.phase == marking }

// HasUnresolvedEphemerons reports whether the cycle has yet to clear or keep some entries of weak maps.
func (c *Collector) HasUnresolvedEphemerons() bool {
	return c.phase >= marking && c.phase <= clearingEphemerons
}

// IsSweeping reports whether objects have been found dead that are not yet holes.
func (c *Collector) IsSweeping() bool { return c.phase == sweeping }

// IsSwept reports whether the cycle is waiting for a call of Defragment.
func (c *Collector) IsSwept() bool { return c.phase == swept }

// HasMarks reports whether the Unmarked bitmaps describe a snapshot.
func (c *Collector) HasMarks() bool { return c.phase >= marking && c.phase < sweeping }

func (c *Collector) isDefragmenting() bool { return c.phase == defragmenting }

// MarkedBytes returns the size of the objects that the cycle has marked.
func (c *Collector) MarkedBytes() int64 { return c.Marker.markedBytes.Load() }

// ReachableBytes returns MarkedBytes without the dead entries of weak maps, which stay
// marked until they are removed. Marking must have ended.
func (c *Collector) ReachableBytes() int64 {
	return max(c.MarkedBytes()-c.cycle.DeadEntryCount*entryBytes, 0)
}

// IsWorkerRunning reports whether a worker is marking, or is about to.
func (c *Collector) IsWorkerRunning() bool { return c.Marker.isScheduled.Load() }

// StartCycle takes the snapshot. It must follow a young collection that left the young
// generations and the log empty.
func (c *Collector) StartCycle(mode CycleMode) {
	c.beginMarking(mode)
	c.updateBarrier()
	c.scheduleWorker()
}

func (c *Collector) beginMarking(mode CycleMode) {
	c.phase, c.cycle.Mode, c.cycle.WeakTargetCount, c.cycle.hasResurrected = marking, mode, 0, false
	c.Space.BeginMarking()
	c.Marker.start(c.Space)

	locals := &c.Roots.Locals
	locals.BeginScan()
	for _, value := range locals.Entries(locals.Watermark, locals.Top) {
		c.shadeRoots(value)
	}
	c.shadeRange(c.Roots.Iterators.ScanRange())
	for r := range c.Roots.Pins.Objects {
		c.shade(r)
		if mode != StopTheWorld { // it may be written with no barrier
			c.shadeRange(c.Space.Address(r).ScanRange())
		}
	}
	for cleanup := range c.Roots.Cleanups.DueFinalizers {
		c.shade(cleanup.Target)
	}
	c.flushShaded()
}

// shadeRoots is shadeRange for locals, in which it also poisons dead references.
func (c *Collector) shadeRoots(references object.ScanRange) {
	c.poisonInvalidSlots(references)
	c.shadeRange(references)
}

func (c *Collector) scheduleWorker() {
	if c.cycle.Mode == Concurrent && (c.phase == marking || c.phase == markingResurrected) {
		c.Marker.lock()
		c.Marker.state.allowsWorker = true
		c.Marker.mu.Unlock()
		c.Marker.schedule()
	}
}

// NoDeadline makes Advance run until the cycle is swept, or has ended.
var NoDeadline time.Time

// Advance works on the cycle until deadline, but for at least one quantum. It also
// returns when the cycle is swept, and when it ends.
func (c *Collector) Advance(deadline time.Time) {
	if c.assistWorker(deadline) && !deadline.IsZero() && time.Now().After(deadline) {
		c.Marker.schedule()
		return
	}
	if c.phase <= markingResurrected && !c.acquireMarker(deadline) {
		return
	}
	c.cancelOnPanic(func() {
		for c.step(); c.phase != idle && c.phase != swept && (deadline.IsZero() || time.Now().Before(deadline)); {
			c.step()
		}
	})
	c.scheduleWorker()
}

func (c *Collector) assistWorker(deadline time.Time) (hasMarked bool) {
	if c.phase == marking && c.IsWorkerRunning() && c.Roots.Locals.IsScanDone() {
		c.flushShaded()
		c.cancelOnPanic(func() { hasMarked = c.Marker.assist(deadline) })
	}
	return hasMarked
}

// cancelOnPanic runs work. If a corrupt heap makes that panic, continuing the cycle without
// the lost work would free live objects.
func (c *Collector) cancelOnPanic(work func()) {
	hasReturned := false
	defer func() {
		if !hasReturned {
			c.cancelCycle()
		}
	}()
	work()
	hasReturned = true
}

// acquireMarker takes the marker from its worker. It fails at the deadline, in case
// the worker has been preempted. Afterwards the mutator needs no lock.
func (c *Collector) acquireMarker(deadline time.Time) bool {
	m := c.Marker
	if deadline.IsZero() {
		m.lock()
	} else {
		m.isLockRequested.Store(true)
		defer m.isLockRequested.Store(false)
		for !m.mu.TryLock() {
			if time.Now().After(deadline) {
				return false
			}
		}
	}
	m.state.allowsWorker = false
	failure := m.state.failure
	m.mu.Unlock()
	if failure != nil {
		c.cancelCycle()
		panic(failure)
	}
	return true
}

// step does one quantum of work.
func (c *Collector) step() {
	quantum := c.Budget.Quantum
	switch c.phase {
	case marking, markingResurrected:
		if !c.markQuantum(quantum) {
			c.enterNextPhase()
		}
	case clearingWeak, clearingResurrectedWeak:
		if !c.clearWeakSlots(quantum) && !c.flagUnmarkedEphemerons(quantum) {
			c.enterNextPhase()
		}
	case clearingEphemerons:
		if !c.clearEphemerons(quantum) {
			c.enterNextPhase()
		}
	case queueingFinalizers, queueingReleases:
		if !c.queueUnreachable(quantum) {
			c.enterNextPhase()
		}
	case sweeping:
		if !c.Space.SweepNext() {
			c.enterNextPhase()
		}
	case defragmenting:
		if !c.defragmentQuantum() {
			c.phase = idle
		}
	case idle, swept:
	}
}

// markQuantum reports whether marking has more to do.
func (c *Collector) markQuantum(quantum int64) bool {
	locals := &c.Roots.Locals
	locals.ScanNext(quantum, func(_ uintptr, value object.ScanRange) { c.shadeRoots(value) })
	c.flushShaded()
	return c.Marker.mark(quantum) || !locals.IsScanDone()
}

func (c *Collector) enterNextPhase() {
	c.phase++
	cleanups := &c.Roots.Cleanups
	switch c.phase {
	case clearingWeak:
		c.cycle.DeadEntryCount = c.Marker.state.ephemerons.deadCount
		c.updateBarrier()
		if c.cycle.Mode == StopTheWorld && c.Marker.state.hasSeenOtherRegion { // no region is newer than the snapshot
			c.poisonDeadReferences()
		}
	case queueingFinalizers:
		cleanups.BeginPass(roots.Finalizer)
	case queueingReleases:
		c.Marker.state.ephemerons = ephemeronWork{}
		cleanups.FlushPending()
		cleanups.BeginPass(roots.Release)
	case sweeping:
		c.beginSweeping()
	default:
	}
}

func (c *Collector) beginSweeping() {
	// A write through a stale reference can leave a slot of a dead object in the
	// remembered set, and its region is about to be freed.
	if len(c.remembered) > 0 {
		c.CollectYoung(c.AvoidLongCopy(policy.TenureAll, false))
	}
	space := c.Space
	space.FlushAll()
	old := space.ByGeneration[region.Gen2]
	c.cycle.SkippedBytes = old.Size - old.Live - space.ReusableBytes()
	space.BeginSweeping()
	if c.cycle.Mode == StopTheWorld {
		space.InvalidateDeadNeighbors()
	}
}

// AbandonCycle ends the cycle as soon as that is safe. It moves no object. Once
// marking has ended, weak references may have been cleared, so the sweep must follow.
func (c *Collector) AbandonCycle() {
	if c.phase > marking && c.phase < swept {
		c.FinishWithinStep()
	}
	c.cancelCycle()
}

func (c *Collector) cancelCycle() {
	switch c.phase {
	case idle, swept:
	case defragmenting:
		c.dropAllCandidates()
	case sweeping:
		for c.Space.SweepNext() {
		}
	default:
		c.Marker.cancel()
		c.Space.CancelMarking()
		c.Roots.Cleanups.FlushPending()
		c.shaded = c.shaded[:0]
	}
	c.phase = idle
	c.updateBarrier()
}

// FinishMarking completes the work of a marking phase, but stays in that phase.
func (c *Collector) FinishMarking() {
	if c.phase != marking && c.phase != markingResurrected {
		return
	}
	c.acquireMarker(NoDeadline)
	c.cancelOnPanic(func() {
		for c.markQuantum(math.MaxInt32) {
		}
	})
}
