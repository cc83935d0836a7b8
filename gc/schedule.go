package gc

import (
	"time"

	"github.com/offheap/offheap/gc/internal/collector"
	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/region"
)

// A schedule is the state that a heap keeps for the policy. A field that ends in Clock
// is a value of the heap's allocation clock.
type schedule struct {
	sizing           policy.Sizing
	survival         policy.Survival
	liveEstimate     policy.LiveEstimate
	weakRetention    policy.WeakRetention
	periodicMultiple int

	lastYoungClock, lastPollClock, cycleEndClock int64
	lastYoungTime                                time.Time
	polledLogLength                              int
	polledShadedCount                            int64

	// A safepoint has work once the clock, the count of shaded references or the log reaches these.
	dueClock, dueShadedCount  int64
	dueLogLength              int
	isFullCollectionRequested bool

	cycle cycleProgress
}

// cycleProgress is the schedule of the current cycle.
type cycleProgress struct {
	event      Event
	isReported bool // OnStart has been called, and OnEnd has not
	isPeriodic bool
	isLate     bool // at the last poll

	weakLoads, weakIterations weakLoads // by Weak.Load, and by WeakMap.All

	oldUsedBytes, expectedMarkedBytes int64 // at the snapshot
	growthBase, runway                int64 // of the current phase: marking, or all that follows it

	snapshotTime      time.Time
	workerMarkedBytes int64
	workerMarkedTime  time.Time // when workerMarkedBytes was last seen to change without an increment

	incrementEnd          time.Time
	lastIncrementDuration time.Duration
}

// A mutator that only writes polls the cycle after this many logged writes or shaded references.
const (
	pollLogLength   = 1024
	pollShadedCount = 4096
)

func newSchedule(now time.Time) schedule {
	return schedule{sizing: policy.Sizing{Nursery: policy.MinNursery}, periodicMultiple: policy.MinPeriodicMultiple, lastYoungTime: now}
}

// reschedule recomputes the budget, and when the next safepoint has work.
func (h *Heap) reschedule() {
	s, c := &h.schedule, &h.collector
	sizing := &s.sizing
	sizing.Limit, sizing.PauseTarget = h.computePacingLimit(), h.options.PauseTarget
	sizing.Used, sizing.OldUsed = h.space.Total.Live, h.space.ByGeneration[region.Gen2].Live
	sizing.Pretenuring, sizing.Concurrent = c.IsPretenuring(), collector.CanMarkConcurrently(sizing.OldUsed)
	c.Budget = policy.ComputeBudget(*sizing)
	h.space.YoungRegionSize, h.space.OldRegionSize = c.Budget.YoungRegionSize, c.Budget.OldRegionSize

	inputs := h.gatherInputs()
	s.dueClock, s.dueLogLength = min(s.lastYoungClock+inputs.YoungInterval(), s.lastPollClock+inputs.ComputePollDistance()), c.Budget.LogEntries
	s.dueShadedCount = s.polledShadedCount + pollShadedCount
	if c.IsCycleActive() {
		s.dueLogLength = min(s.dueLogLength, s.polledLogLength+pollLogLength)
	}
}

func (h *Heap) isCollectionDue() bool {
	s := &h.schedule
	return h.clock >= s.dueClock || h.isBarrierWorkDue() || s.isFullCollectionRequested ||
		h.limitStatus == policy.EstimateUnreliable || h.stress != nil
}

func (h *Heap) gatherInputs() policy.Inputs {
	s, space := &h.schedule, h.space
	old, external := space.ByGeneration[region.Gen2], h.countExternalBytes()
	inputs := policy.Inputs{
		Budget: h.collector.Budget, Survival: s.survival,
		ExceedsLimit:        h.computeAvailableBytes() < 0 && !h.limitStatus.IsKnownOverLimit(),
		AllocatedSinceYoung: h.clock - s.lastYoungClock,
		AllocatedSinceCycle: h.clock - s.cycleEndClock,
		LogIsFull:           h.countLogEntries() >= h.collector.Budget.LogEntries,
		Gen0:                space.ByGeneration[region.Gen0].Live,
		Gen1:                space.ByGeneration[region.Gen1].Live,
		RememberedSlotCount: h.collector.CountRememberedSlots(),
		OldOccupancy:        h.computeOldOccupancy(),
		OldFootprint:        old.Size + external,
		Footprint:           space.Total.Size + external,
		IsPretenuring:       h.collector.IsPretenuring(),
		CycleIsActive:       h.collector.IsCycleActive(),
		CycleIsLate:         s.cycle.isLate,
		PeriodicInterval:    h.collector.Budget.ComputePeriodicInterval(old.Live, s.periodicMultiple),
	}
	if h.stress != nil {
		inputs.FullCollectionCause = policy.CauseStress
	} else if s.isFullCollectionRequested {
		inputs.FullCollectionCause = policy.CauseLimit
	}
	return inputs
}

func (h *Heap) computeOldOccupancy() int64 {
	return h.space.ByGeneration[region.Gen2].Size - h.space.ReusableBytes() + h.countExternalBytes()
}

// countOldGrowth returns a running total of what consumes a cycle's runway. Shaded
// references count, so that writes alone cannot produce work faster than the marker processes it.
func (h *Heap) countOldGrowth() int64 {
	return h.space.OldAllocatedBytes + h.countExternalBytes() + h.collector.Cycle().ShadedCount
}

func (h *Heap) gatherProgress(now time.Time) policy.Progress {
	c, cycle := &h.collector, &h.schedule.cycle
	if marked := c.MarkedBytes(); marked != cycle.workerMarkedBytes {
		cycle.workerMarkedBytes, cycle.workerMarkedTime = marked, now
	}
	progress := policy.Progress{
		ExpectedGrowth: h.schedule.sizing.MarkingGrowth,
		WorkerIdleTime: now.Sub(cycle.workerMarkedTime),
		IsMarking:      c.IsMarking(), HasWorker: c.Cycle().Mode == collector.Concurrent, WorkerIsRunning: c.IsWorkerRunning(),
		Marked: c.MarkedBytes(), ExpectedMarked: cycle.expectedMarkedBytes,
		Consumed: h.countOldGrowth() - cycle.growthBase, Runway: cycle.runway,
		PauseTarget: h.options.PauseTarget, LastIncrement: cycle.lastIncrementDuration,
		TimeSinceIncrement: now.Sub(cycle.incrementEnd), AllocatedSinceIncrement: h.clock - h.schedule.lastPollClock,
	}
	if progress.Marked > progress.ExpectedMarked {
		progress.ExpectedMarked = cycle.oldUsedBytes
	}
	return progress
}
