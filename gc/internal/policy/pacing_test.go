package policy

import (
	"math"
	"testing"
	"time"
)

const testPauseTarget = time.Millisecond

func TestComputeIncrement(t *testing.T) {
	for _, test := range []struct {
		name          string
		modify        func(*Progress)
		isDue, isLate bool
	}{
		{"worker on schedule", func(*Progress) {}, false, false},
		{"worker within its lead", func(p *Progress) { p.Marked, p.Consumed = 0, 10*workerLeadPercent-1 }, false, false},
		{"worker behind", func(p *Progress) { p.Marked, p.Consumed = 0, p.Runway }, true, true},
		{"worker finished", func(p *Progress) { p.WorkerIsRunning, p.TimeSinceIncrement = false, time.Second }, true, false},
		{"worker finished, recent increment", func(p *Progress) { p.WorkerIsRunning = false }, false, false},
		{"worker stalled", func(p *Progress) { p.WorkerIdleTime, p.TimeSinceIncrement = time.Second, time.Second }, true, false},
		{"worker stalled, recent increment", func(p *Progress) { p.WorkerIdleTime = time.Second }, false, false},
		{"no worker, behind", func(p *Progress) { p.HasWorker, p.Marked = false, 499 }, true, true},
		{"no worker, recent increment", func(p *Progress) { p.HasWorker, p.WorkerIsRunning = false, false }, false, false},
		{"no worker, no recent increment", func(p *Progress) { p.HasWorker, p.WorkerIsRunning, p.TimeSinceIncrement = false, false, time.Second }, true, false},
		{"sweeping, recent increment", func(p *Progress) { p.IsMarking, p.Marked, p.Consumed = false, 0, p.Runway }, false, false},
		{"sweeping, overdue", func(p *Progress) { p.IsMarking, p.Consumed = false, p.Runway+1 }, true, true},
	} {
		p := Progress{
			IsMarking: true, HasWorker: true, WorkerIsRunning: true,
			Marked: 500, ExpectedMarked: 1000, Consumed: 500, Runway: 1000,
			PauseTarget: testPauseTarget, LastIncrement: testPauseTarget / 8,
		}
		test.modify(&p)
		duration, isDue := ComputeIncrement(p)
		if isDue != test.isDue || p.IsLate() != test.isLate {
			t.Errorf("%s: isDue = %t, isLate = %t, expected %t, %t", test.name, isDue, p.IsLate(), test.isDue, test.isLate)
		}
		if isDue {
			requireInRange(t, test.name, duration, 1, testPauseTarget)
		}
	}
}

func TestOverdueIncrementGrowsWithAllocation(t *testing.T) {
	duration, _ := ComputeIncrement(Progress{Consumed: 2, Runway: 1, PauseTarget: testPauseTarget, AllocatedSinceIncrement: 1 << 30})
	requireInRange(t, "duration", duration, 1<<30*overdueTimePerByte, math.MaxInt64)
}

func TestLiveEstimate(t *testing.T) {
	for _, test := range []struct {
		name                       string
		marked, oldUsed, predicted int64
	}{
		{"all growth was live", 2000, 3000, 3000},
		{"half of the growth was live", 1500, 2500, 2000},
		{"no growth was live", 1000, 3000, 1000},
		{"live data shrank", 100, 3000, 100},
		{"Gen2 is below the estimate", 1500, 700, 700},
	} {
		estimate := LiveEstimate{Marked: 1000}.Update(2000, test.marked)
		requireInRange(t, test.name, estimate.Predict(test.oldUsed), test.predicted, test.predicted)
	}
	requireInRange(t, "empty heap", LiveEstimate{}.Update(0, 0).Predict(100), 100, 100)
}

func TestComputeRunways(t *testing.T) {
	unlimited := Budget{Runway: 100, Goal: 2000, Headroom: 1000, MaxOccupancy: math.MaxInt64}
	limited := unlimited
	limited.MaxOccupancy = limited.Goal
	steady, growing := LiveEstimate{GarbageGrowth: 1}, LiveEstimate{}

	requireInRange(t, "early start", unlimited.ComputeMarkingRunway(1500, steady, false), 500, 500)
	requireInRange(t, "late start", unlimited.ComputeMarkingRunway(5000, steady, false), 100, 100)
	requireInRange(t, "worker at a limit", limited.ComputeMarkingRunway(1500, growing, true), 500, 500)
	steadyRunway := unlimited.ComputeMarkingRunway(1500, steady, true)
	requireInRange(t, "worker", steadyRunway, 501, 1500)
	requireInRange(t, "worker, growing heap", unlimited.ComputeMarkingRunway(1500, growing, true), steadyRunway+1, 3000)
	requireInRange(t, "worker, far above the goal", unlimited.ComputeMarkingRunway(100_000, growing, true), 100_000, 200_000)

	sweepRunway := unlimited.ComputeSweepRunway(2000, 1<<20)
	requireInRange(t, "sweep", sweepRunway, 1<<20, 2<<20)
	requireInRange(t, "sweep above a limit", limited.ComputeSweepRunway(5000, 1<<20), 1, sweepRunway-1)
}
