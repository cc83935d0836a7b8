package gc

import (
	"time"

	"github.com/offheap/offheap/gc/internal/collector"
	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/region"
)

// collectIfDue executes the policy's plan, in one pause.
func (h *Heap) collectIfDue() {
	start := time.Now()
	h.deliverEvents()
	var plan policy.Plan
	h.withMetadataLock(func() {
		sizing := &h.schedule.sizing
		sizing.LargestStep = max(h.step.bytes, sizing.LargestStep-sizing.LargestStep/64)
		h.applyLimitChange()
		h.retryFullCollection()
		h.roots.Locals.Trim()
		h.reschedule()
		plan = policy.ChooseCollection(h.gatherInputs())
	})

	hasPerformedWork := false
	for plan.Action != policy.NoCollection {
		hasPerformedWork = h.runPlan(plan, start) || hasPerformedWork
		if plan.Action == policy.AdvanceCycle || plan.Action == policy.CollectAll {
			break
		}
		plan = policy.ChooseCollection(h.gatherInputs())
		if plan.Action == policy.StartCycle { // its young collection belongs in the next pause
			break
		}
	}
	h.withMetadataLock(func() {
		s := &h.schedule
		s.lastPollClock, s.polledLogLength, s.polledShadedCount = h.clock, h.countLogEntries(), h.collector.Cycle().ShadedCount
		h.reschedule()
		if hasPerformedWork {
			h.history.pauses.Observe(time.Since(start))
		}
	})
}

// collectNow executes plan as a pause of its own.
func (h *Heap) collectNow(plan policy.Plan) {
	start := time.Now()
	h.deliverEvents()
	h.runPlan(plan, start)
	h.recordPause(start)
}

// runPlan executes plan, in a pause that began at start. It reports whether it performed any collection work.
func (h *Heap) runPlan(plan policy.Plan, start time.Time) bool {
	switch plan.Action {
	case policy.CollectYoung:
		h.runYoungCollection(plan)
	case policy.StartCycle:
		h.runCyclePause(plan.Cause, func() { h.startCycle(plan) })
	case policy.AdvanceCycle:
		now := time.Now()
		progress := h.gatherProgress(now)
		h.schedule.cycle.isLate = progress.IsLate()
		duration, isNeeded := policy.ComputeIncrement(progress)
		if isNeeded {
			// The pause may have begun with a young collection.
			h.runIncrement(start.Add(max(duration, min(now.Sub(start)+duration, h.options.PauseTarget/2))))
		}
		return isNeeded
	case policy.FinishCycle:
		h.runIncrement(collector.NoDeadline)
	case policy.CollectAll:
		h.runCyclePause(plan.Cause, func() { h.collectAll(plan.Cause) })
	case policy.NoCollection:
	}
	return true
}

// runYoungCollection collects the young generations, and emits the start and end events.
func (h *Heap) runYoungCollection(plan policy.Plan) {
	// While pretenuring there are no young objects, and only the log is reset.
	if h.collector.IsPretenuring() && plan.Cause != policy.CauseRequest {
		h.withMetadataLock(func() { h.collectYoung(plan) })
		return
	}
	generation := Gen1
	if plan.Young == policy.CopyGen0 {
		generation = Gen0
	}
	event := h.reportStart(generation, plan.Cause)
	h.withMetadataLock(func() {
		sample := h.collectYoung(plan)
		event.Pause, event.Promoted = sample.Pause, sample.Gen0Survived+sample.Gen1Survived
		h.reportEnd(event)
	})
	h.deliverEvents()
}

// collectYoung collects the young generations, and decides where to allocate next.
func (h *Heap) collectYoung(plan policy.Plan) policy.YoungSample {
	s, c, start := &h.schedule, &h.collector, time.Now()
	isAutomatic := plan.Cause == policy.CauseAllocation || plan.Cause == policy.CauseWrites
	plan.Young = c.AvoidLongCopy(plan.Young, isAutomatic && s.survival.IsHigh)
	h.removeReleasedRoots()
	clear(h.keyLists)
	sample := c.CollectYoung(plan.Young)
	now := time.Now()
	sample.Pause, sample.Interval = now.Sub(start), now.Sub(s.lastYoungTime)
	s.lastYoungTime, s.polledLogLength, h.estimatedGarbage = now, 0, 0

	if !isAutomatic || h.clock-s.lastYoungClock >= s.survival.PretenuredBytes || !c.IsPretenuring() {
		s.lastYoungClock, s.survival.PretenuredBytes = h.clock, 0
		if isAutomatic && !c.IsPretenuring() {
			s.survival, s.sizing.Nursery = s.survival.Update(sample, c.Budget, s.sizing.Nursery, h.options.PauseTarget)
		}
	}
	h.updatePretenuring()
	h.reschedule()
	return sample
}

// updatePretenuring follows the policy, unless the collector cannot pretenure now.
func (h *Heap) updatePretenuring() {
	survival := &h.schedule.survival
	h.collector.SetPretenuring(survival.PretenuredBytes > 0)
	if !h.collector.IsPretenuring() {
		survival.PretenuredBytes = 0
	}
}

// runCyclePause runs work, which belongs to a cycle, and reports the cycle's start and end.
func (h *Heap) runCyclePause(cause policy.Cause, work func()) {
	cycle := &h.schedule.cycle
	if !cycle.isReported {
		cycle.event, cycle.isReported = h.reportStart(Gen2, cause), true
	} else if cause != policy.NoCause { // the collection that was reported continues
		cycle.event.Cause = Cause(cause)
	}
	h.withMetadataLock(func() { h.accountToCycle(work) })
	h.deliverEvents()
}

// accountToCycle runs work for a cycle whose start has been reported.
func (h *Heap) accountToCycle(work func()) {
	c, cycle := &h.collector, &h.schedule.cycle
	start, promoted := time.Now(), c.Cycle().PromotedBytes
	clear(h.keyLists)
	work()
	cycle.incrementEnd, cycle.workerMarkedBytes = time.Now(), c.MarkedBytes()
	cycle.lastIncrementDuration = cycle.incrementEnd.Sub(start)
	cycle.event.Pause += cycle.lastIncrementDuration
	cycle.event.Promoted += c.Cycle().PromotedBytes - promoted
	if !c.IsCycleActive() {
		h.endCycle()
	}
	h.reschedule()
}

func (h *Heap) startCycle(plan policy.Plan) {
	h.collectYoung(plan)
	mode := collector.Incremental
	if h.schedule.sizing.Concurrent {
		mode = collector.Concurrent
	}
	h.collector.StartCycle(mode)
	h.initCycleSchedule()
}

// initCycleSchedule sets the schedule of a cycle that has just started.
func (h *Heap) initCycleSchedule() {
	cycle, budget := &h.schedule.cycle, &h.collector.Budget
	inputs := h.gatherInputs()
	cycle.isPeriodic = inputs.AllocatedSinceCycle >= inputs.PeriodicInterval
	cycle.oldUsedBytes = h.space.ByGeneration[region.Gen2].Live
	cycle.expectedMarkedBytes = h.schedule.liveEstimate.Predict(cycle.oldUsedBytes)
	cycle.weakLoads = weakLoads{isExcluded: h.schedule.weakRetention.IsSuspected}
	cycle.weakIterations = weakLoads{isExcluded: cycle.weakIterations.count > 0} // an iteration retains every key
	cycle.snapshotTime = time.Now()
	cycle.workerMarkedTime = cycle.snapshotTime
	cycle.growthBase = h.countOldGrowth()
	cycle.runway = budget.ComputeMarkingRunway(inputs.OldOccupancy, h.schedule.liveEstimate, h.collector.Cycle().Mode == collector.Concurrent)
}

// runIncrement advances the cycle until deadline.
func (h *Heap) runIncrement(deadline time.Time) {
	h.runCyclePause(policy.NoCause, func() { h.advanceCycle(deadline) })
}

func (h *Heap) advanceCycle(deadline time.Time) {
	c, cycle := &h.collector, &h.schedule.cycle
	wasMarking, start := c.IsMarking(), time.Now()
	c.Advance(deadline)
	if wasMarking && !c.IsMarking() {
		h.schedule.sizing.MarkingGrowth = policy.ExtrapolateMarkingGrowth(h.countOldGrowth()-cycle.growthBase, time.Since(cycle.snapshotTime), cycle.event.Pause+time.Since(start))
		cycle.growthBase, cycle.runway = h.countOldGrowth(), c.Budget.ComputeSweepRunway(h.computeOldOccupancy(), h.computePacedBytes())
	}
	if c.IsSwept() {
		h.recordLiveData()
		c.Defragment(c.Budget.ComputeDefragmentationTarget(h.gatherInputs().OldFootprint, c.Cycle().SkippedBytes))
		cycle.growthBase, cycle.runway = h.countOldGrowth(), c.Budget.Runway
		h.updatePretenuring()
	}
}

// advanceWithinStep advances the cycle while hasWork returns true. That must
// end before the sweep, so that nothing is moved or freed.
func (h *Heap) advanceWithinStep(hasWork func() bool) {
	defer h.recordPause(time.Now())
	h.withMetadataLock(func() {
		h.accountToCycle(func() {
			for hasWork() {
				h.collector.FinishMarking()
				h.advanceCycle(time.Now()) // one quantum
			}
		})
	})
}

// computePacedBytes returns the reachable bytes that later growth is proportional to.
func (h *Heap) computePacedBytes() int64 {
	return policy.DiscountEmptySlots(h.collector.ReachableBytes(), h.collector.Cycle().DeadEntryCount)
}

// recordLiveData updates the budget after a sweep.
func (h *Heap) recordLiveData() {
	s, reachable, paced := &h.schedule, h.collector.ReachableBytes(), h.computePacedBytes()
	s.periodicMultiple = policy.NextPeriodicMultiple(s.periodicMultiple, s.cycle.isPeriodic, s.liveEstimate.Marked, paced)
	s.liveEstimate = s.liveEstimate.Update(s.cycle.oldUsedBytes, paced)
	s.weakRetention = s.weakRetention.Update(s.cycle.weakLoads.count, h.collector.Cycle().WeakTargetCount, reachable)
	h.space.FlushAll()
	s.cycle.event.Live = reachable + h.countExternalBytes()
	s.sizing.Live = s.liveEstimate.Predict(h.space.ByGeneration[region.Gen2].Live) + h.countExternalBytes()
	h.reschedule()
}

// collectAll collects every generation, and compacts Gen2.
func (h *Heap) collectAll(cause policy.Cause) {
	c, s := &h.collector, &h.schedule
	if h.stress != nil {
		h.checkStressAudits()
	}
	c.AbandonCycle()
	h.removeReleasedRoots()
	h.roots.Locals.Trim()
	c.CollectYoung(policy.PromoteInPlace) // with everything in Gen2, there is no floating garbage
	c.StartCycle(collector.StopTheWorld)
	h.initCycleSchedule()
	c.Advance(collector.NoDeadline)
	h.updateRecordBytes()
	h.recordLiveData()

	old := h.space.ByGeneration[region.Gen2]
	switch {
	case h.stress != nil:
		c.Compact(collector.EvacuateEverything)
	case h.isShrinking:
		c.Compact(old.Size - old.Live)
	default:
		c.Compact(c.Budget.ComputeCompactionTarget(old.Size-old.Live-h.space.UncompactableBytes, old.Live))
	}
	if cause != policy.CauseLimit {
		s.survival.PretenuredBytes = 0
	}
	h.updatePretenuring()
	s.lastYoungClock, s.polledLogLength, s.isFullCollectionRequested, h.estimatedGarbage = h.clock, 0, false, 0
	s.sizing.CompactedFootprint = h.gatherInputs().Footprint
	h.checkLimitAfterFullCollection()
	if h.stress != nil {
		h.verifyAfterStressCollection()
	}
}

func (h *Heap) endCycle() {
	s := &h.schedule
	inputs := h.gatherInputs()
	s.sizing.OccupiedAfterCycle, s.sizing.FootprintAfterCycle = inputs.OldOccupancy, inputs.OldFootprint
	s.sizing.CompactedFootprint = min(s.sizing.CompactedFootprint, inputs.Footprint)
	h.checkOverheadLimit(inputs.AllocatedSinceCycle)
	s.cycleEndClock, s.cycle.isReported = h.clock, false
	h.callbacks.hasCycleEnded = true
	h.reportEnd(s.cycle.event)
}

// finishCycleWithinStep completes an active cycle, without moving an object.
func (h *Heap) finishCycleWithinStep() {
	c := &h.collector
	h.accountToCycle(func() {
		isSwept := !c.HasMarks() && !c.IsSweeping()
		c.FinishWithinStep()
		if !isSwept {
			h.recordLiveData()
		}
		c.Defragment(0)
	})
}
