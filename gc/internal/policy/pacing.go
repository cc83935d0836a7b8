package policy

import (
	"math"
	"time"
)

const (
	// The mutator assists a worker once this percentage of the runway is consumed and
	// marking is behind, or at once if the runway is known to be far too short.
	workerLeadPercent = 60

	// Optional increments take at most 1/(1+mutatorTimeMultiple) of the time.
	mutatorTimeMultiple = 4

	// An overdue cycle takes this long for each byte that the mutator allocates, which is several
	// times what marking a byte takes. The time grows with the overrun, in case marking is slower.
	overdueTimePerByte = 4 * time.Nanosecond
	overrunExponent    = 4
	maxOverrun         = 8
)

// Progress is the state of a cycle at a poll.
type Progress struct {
	IsMarking       bool
	HasWorker       bool // this cycle marks concurrently
	WorkerIsRunning bool
	WorkerIdleTime  time.Duration // since Marked last changed
	Marked          int64
	ExpectedMarked  int64

	// Consumed is the part of the Runway that the mutator has consumed.
	Consumed, Runway int64
	ExpectedGrowth   int64 // during marking, if the mutator were never paused

	PauseTarget             time.Duration
	LastIncrement           time.Duration
	TimeSinceIncrement      time.Duration
	AllocatedSinceIncrement int64
}

// ComputeIncrement returns how long the mutator should work on the cycle now, and
// false if it need not.
func ComputeIncrement(p Progress) (time.Duration, bool) {
	shortIncrement := p.PauseTarget / 8
	switch {
	case p.Consumed > p.Runway:
		overrun := min(float64(p.Consumed)/float64(p.Runway), maxOverrun)
		work := float64(p.AllocatedSinceIncrement) * math.Pow(overrun, overrunExponent)
		return max(p.PauseTarget/2, time.Duration(work)*overdueTimePerByte), true
	case p.IsMarking && p.isBehindSchedule():
		return p.PauseTarget / 2, true
	case p.IsMarking && p.WorkerIsRunning && p.WorkerIdleTime < p.PauseTarget:
		return 0, false
	default: // there is no worker, or it has no core, or only the mutator can do the remaining work
		return shortIncrement, p.TimeSinceIncrement >= mutatorTimeMultiple*p.LastIncrement
	}
}

// IsLate reports whether increments must follow each other closely.
func (p Progress) IsLate() bool { return p.Consumed > p.Runway || p.IsMarking && p.isBehindSchedule() }

func (p Progress) isBehindSchedule() bool {
	consumed, runway := float64(p.Consumed), float64(p.Runway)
	if p.HasWorker && p.ExpectedGrowth < 2*p.Runway {
		lead := runway * workerLeadPercent / 100
		consumed, runway = consumed-lead, runway-lead
	}
	return float64(p.Marked) < float64(p.ExpectedMarked)*consumed/runway
}

// A LiveEstimate predicts how much of Gen2 is live.
type LiveEstimate struct {
	Marked        int64   // by the last cycle
	GarbageGrowth float64 // the fraction of Gen2's growth that did not increase the live data in this cycle
}

// Predict returns the live bytes among oldUsed.
func (e LiveEstimate) Predict(oldUsed int64) int64 {
	return min(oldUsed, e.Marked+int64(float64(oldUsed-e.Marked)*(1-e.GarbageGrowth)))
}

// ComputeMarkingRunway returns how much Gen2 may grow from occupancy before marking must end.
func (b Budget) ComputeMarkingRunway(occupancy int64, estimate LiveEstimate, hasWorker bool) int64 {
	runway := max(b.Runway, b.Goal-occupancy)
	if !hasWorker {
		return runway
	}
	// A worker may overrun the goal when no limit forbids that, so that a burst of allocation
	// does not stall the mutator. The overrun doubles if the growth is live data.
	headroom := max(b.Headroom, estimate.Predict(occupancy)*headroomPercent/100)
	overrun := int64(float64(headroom) * (2 - estimate.GarbageGrowth))
	return max(runway, min(runway+overrun, b.MaxOccupancy-occupancy))
}

// ComputeSweepRunway returns how much Gen2 may grow from occupancy between the ends of
// marking and of sweeping. Only weak references and finalizers make that take long.
func (b Budget) ComputeSweepRunway(occupancy, marked int64) int64 {
	return min(max(marked*3/2, minHeadroom), max(b.MaxOccupancy-occupancy, b.Headroom/32)) + 1
}

// Update returns the estimate after a cycle that marked some of oldUsed bytes.
func (e LiveEstimate) Update(oldUsed, marked int64) LiveEstimate {
	garbageGrowth := float64(oldUsed-marked) / float64(max(oldUsed-e.Marked, 1))
	return LiveEstimate{marked, min(max(garbageGrowth, 0), 1)}
}
