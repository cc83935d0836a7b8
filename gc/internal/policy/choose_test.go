package policy

import "testing"

// newIdleInputs returns inputs for which no collection is due.
func newIdleInputs() Inputs {
	return Inputs{
		Nursery: 1000, MaxNursery: 4000, PollInterval: 320,
		Trigger: 50_000, FootprintTrigger: 80_000, MaxFootprint: 100_000,
		OldOccupancy: 10_000, OldFootprint: 20_000, Footprint: 30_000, PeriodicInterval: 1_000_000,
	}
}

func TestChooseCollection(t *testing.T) {
	startCycle := Plan{StartCycle, CauseAllocation, TenureAll}
	collectYoung := func(kind YoungCollection) Plan { return Plan{CollectYoung, CauseAllocation, kind} }
	for _, test := range []struct {
		name     string
		modify   func(*Inputs)
		expected Plan
	}{
		{"nothing due", func(*Inputs) {}, Plan{}},
		{"request before memory pressure", func(in *Inputs) { in.FullCollectionCause, in.ExceedsLimit, in.Gen0 = CauseRequest, true, 1 }, Plan{Action: CollectAll, Cause: CauseRequest}},
		{"over limit with Gen0", func(in *Inputs) { in.ExceedsLimit, in.Gen0, in.CycleIsActive = true, 1, true }, Plan{CollectYoung, CauseLimit, TenureAll}},
		{"over limit in a cycle", func(in *Inputs) { in.ExceedsLimit, in.CycleIsActive = true, true }, Plan{Action: FinishCycle}},
		{"over limit with a cycle due", func(in *Inputs) { in.ExceedsLimit, in.OldOccupancy = true, in.Trigger }, Plan{Action: CollectAll, Cause: CauseLimit}},
		{"above maximum footprint", func(in *Inputs) { in.Footprint = in.MaxFootprint + 1 }, Plan{Action: CollectAll, Cause: CauseLimit}},
		{"at maximum footprint", func(in *Inputs) { in.Footprint = in.MaxFootprint }, Plan{}},
		{"no maximum footprint", func(in *Inputs) { in.MaxFootprint = 0 }, Plan{}},
		{"occupancy below trigger", func(in *Inputs) { in.OldOccupancy = in.Trigger - 1 }, Plan{}},
		{"occupancy at trigger", func(in *Inputs) { in.OldOccupancy = in.Trigger }, startCycle},
		{"footprint at trigger", func(in *Inputs) { in.OldFootprint = in.FootprintTrigger }, startCycle},
		{"periodic cycle", func(in *Inputs) { in.AllocatedSinceCycle = in.PeriodicInterval }, startCycle},
		{"no periodic cycle of an empty Gen2", func(in *Inputs) { in.AllocatedSinceCycle, in.OldFootprint = in.PeriodicInterval, 0 }, Plan{}},
		{"cycle before young collection", func(in *Inputs) { in.OldOccupancy, in.AllocatedSinceYoung = in.Trigger, in.Nursery }, startCycle},
		{"no second cycle", func(in *Inputs) { in.OldOccupancy, in.CycleIsActive = in.Trigger, true }, Plan{Action: AdvanceCycle}},
		{"nursery almost full", func(in *Inputs) { in.AllocatedSinceYoung = in.Nursery - 1 }, Plan{}},
		{"nursery full in a cycle", func(in *Inputs) { in.AllocatedSinceYoung, in.CycleIsActive = in.Nursery, true }, collectYoung(CopyGen0)},
		{"Gen1 full", func(in *Inputs) { in.AllocatedSinceYoung, in.Gen1 = in.Nursery, in.Nursery*gen1Percent/100 }, collectYoung(CopyGen1)},
		{"remembered set full", func(in *Inputs) { in.AllocatedSinceYoung, in.LogEntries, in.RememberedSlotCount = in.Nursery, 10, 41 }, collectYoung(CopyGen1)},
		{"high survival", func(in *Inputs) { in.AllocatedSinceYoung, in.IsHigh = in.Nursery, true }, collectYoung(TenureAll)},
		{"direct tenure", func(in *Inputs) { in.AllocatedSinceYoung, in.DirectTenureCount = in.Nursery, 1 }, collectYoung(TenureAll)},
		{"within pretenured bytes", func(in *Inputs) { in.AllocatedSinceYoung, in.PretenuredBytes = 7999, 8000 }, Plan{}},
		{"end of pretenured bytes", func(in *Inputs) { in.AllocatedSinceYoung, in.PretenuredBytes = 8000, 8000 }, collectYoung(CopyGen0)},
		{"log full in a cycle", func(in *Inputs) { in.LogIsFull, in.CycleIsActive = true, true }, Plan{CollectYoung, CauseWrites, TenureAll}},
	} {
		in := newIdleInputs()
		test.modify(&in)
		if plan := ChooseCollection(in); plan != test.expected {
			t.Errorf("%s: plan = %+v, expected %+v", test.name, plan, test.expected)
		}
	}
}

func TestComputePollDistance(t *testing.T) {
	idle := newIdleInputs()
	for _, test := range []struct {
		name     string
		modify   func(*Inputs)
		min, max int64
	}{
		{"idle", func(*Inputs) {}, idle.Nursery, idle.Nursery},
		{"cycle due", func(in *Inputs) { in.OldOccupancy = in.Trigger }, 0, 0},
		{"cycle active", func(in *Inputs) { in.CycleIsActive = true }, idle.PollInterval, idle.PollInterval},
		{"cycle late", func(in *Inputs) { in.CycleIsActive, in.CycleIsLate = true, true }, 1, idle.PollInterval / 2},
		{"pretenuring far from trigger", func(in *Inputs) { in.IsPretenuring, in.Trigger = true, 1<<40 }, idle.MaxNursery, idle.MaxNursery},
		{"pretenuring near trigger", func(in *Inputs) { in.IsPretenuring, in.OldOccupancy = true, in.Trigger-4000 }, idle.PollInterval, 3999},
		{"pretenuring just below trigger", func(in *Inputs) { in.IsPretenuring, in.OldOccupancy = true, in.Trigger-1 }, idle.PollInterval, idle.PollInterval},
	} {
		in := idle
		test.modify(&in)
		requireInRange(t, test.name, in.ComputePollDistance(), test.min, test.max)
	}
}

func TestComputeMaxCopied(t *testing.T) {
	b := newIdleInputs().Budget
	for _, test := range []struct {
		gen0                                         int64
		expectHighSurvival, isOversized, shouldCheck bool
	}{
		{b.Nursery, false, false, false},
		{b.Nursery, true, false, true},
		{b.Nursery / 8, true, false, false},
		{b.MaxNursery, false, false, false},
		{100 * b.MaxNursery, false, true, true},
	} {
		maxCopied, shouldCheck := b.ComputeMaxCopied(test.gen0, test.expectHighSurvival)
		if isOversized := b.IsOversized(test.gen0); isOversized != test.isOversized || shouldCheck != test.shouldCheck {
			t.Errorf("%+v: isOversized = %t, shouldCheck = %t", test, isOversized, shouldCheck)
		}
		requireInRange(t, "maxCopied", maxCopied, 1, min(test.gen0-1, b.MaxNursery))
	}
}

func TestComputePeriodicInterval(t *testing.T) {
	for _, test := range []struct{ nursery, oldUsed, expected int64 }{
		{1 << 20, 1 << 30, 3 << 30},
		{1 << 22, 0, 3 << 22},
		{1, 1, 3 * minHeadroom},
	} {
		if interval := (Budget{Nursery: test.nursery}).ComputePeriodicInterval(test.oldUsed, 3); interval != test.expected {
			t.Errorf("%+v: interval = %d", test, interval)
		}
	}
}

func TestNextPeriodicMultiple(t *testing.T) {
	const current = MinPeriodicMultiple + 1
	for _, test := range []struct {
		name        string
		multiple    int
		wasPeriodic bool
		marked      int64
		min, max    int
	}{
		{"steady, periodic", current, true, 1010, current + 1, maxPeriodicMultiple},
		{"steady, at maximum", maxPeriodicMultiple, true, 1000, maxPeriodicMultiple, maxPeriodicMultiple},
		{"steady, not periodic", current, false, 990, current, current},
		{"grown", current, false, 2000, MinPeriodicMultiple, MinPeriodicMultiple},
		{"shrunk", current, true, 100, MinPeriodicMultiple, MinPeriodicMultiple},
	} {
		requireInRange(t, test.name, NextPeriodicMultiple(test.multiple, test.wasPeriodic, 1000, test.marked), test.min, test.max)
	}
}
