package policy

// A Cause specifies why a collection runs. Its values are those of gc.Cause.
type Cause uint8

// The causes.
const (
	NoCause Cause = iota
	CauseAllocation
	CauseWrites
	CauseLimit
	CauseRequest
	CauseIdle
	CauseStress
)

// An Action is a kind of collection work.
type Action uint8

// The actions.
const (
	NoCollection Action = iota
	CollectYoung
	StartCycle   // empty the young generations, and take the snapshot
	AdvanceCycle // poll the cycle, and run an increment if it needs one
	FinishCycle  // complete the cycle in one pause
	CollectAll   // collect and compact everything in one pause
)

// A YoungCollection is a way to collect the young generations.
type YoungCollection uint8

// The ways to collect the young generations.
const (
	CopyGen0       YoungCollection = iota // Gen0's survivors go to Gen1
	CopyGen1                              // in addition, Gen1's go to Gen2
	TenureAll                             // the survivors of both go to Gen2
	PromoteInPlace                        // the regions of both join Gen2, without a trace
)

// A Plan is the next unit of collection work.
type Plan struct {
	Action Action
	Cause  Cause
	Young  YoungCollection // for CollectYoung and StartCycle
}

// gen1Percent is the size of Gen1, relative to the nursery, at which it is collected.
const gen1Percent = 50

// Gen1 is also collected once its remembered set is this many times as long as a full log.
const rememberedSlotsPerLogEntry = 4

// Inputs are what the choice of a collection depends on.
type Inputs struct {
	Budget
	Survival

	FullCollectionCause Cause // not NoCause: one has been requested
	ExceedsLimit        bool  // more is in use than the limit allows, perhaps as garbage

	AllocatedSinceYoung int64
	AllocatedSinceCycle int64
	LogIsFull           bool
	Gen0, Gen1          int64
	RememberedSlotCount int // each CopyGen0 can add the same slots again
	OldOccupancy        int64
	OldFootprint        int64
	Footprint           int64

	IsPretenuring    bool
	CycleIsActive    bool
	CycleIsLate      bool
	PeriodicInterval int64 // see ComputePeriodicInterval
}

// ChooseCollection returns the next action at a safepoint.
func ChooseCollection(in Inputs) Plan {
	underMemoryPressure := in.ExceedsLimit || in.MaxFootprint > 0 && in.Footprint > in.MaxFootprint
	switch {
	case in.FullCollectionCause != NoCause:
		return Plan{Action: CollectAll, Cause: in.FullCollectionCause}
	case underMemoryPressure && in.Gen0 > 0: // the fastest collection is tried first
		return Plan{CollectYoung, CauseLimit, TenureAll}
	case underMemoryPressure && in.CycleIsActive:
		return Plan{Action: FinishCycle}
	case underMemoryPressure:
		return Plan{Action: CollectAll, Cause: CauseLimit}
	case !in.CycleIsActive && in.isCycleDue():
		return Plan{StartCycle, CauseAllocation, TenureAll}
	case in.AllocatedSinceYoung >= in.YoungInterval():
		return Plan{CollectYoung, CauseAllocation, in.chooseYoungCollection()}
	case in.LogIsFull: // empty the young generations, so that the next such collection is trivial
		return Plan{CollectYoung, CauseWrites, TenureAll}
	case in.CycleIsActive:
		return Plan{Action: AdvanceCycle}
	default:
		return Plan{}
	}
}

func (in Inputs) isCycleDue() bool {
	return in.OldOccupancy >= in.Trigger || in.OldFootprint >= in.FootprintTrigger ||
		in.OldFootprint > 0 && in.AllocatedSinceCycle >= in.PeriodicInterval
}

// ComputePollDistance returns the bytes that may be allocated before the next call of
// ChooseCollection, apart from young collections.
func (in Inputs) ComputePollDistance() int64 {
	switch {
	case in.CycleIsActive && in.CycleIsLate:
		return in.PollInterval / 32
	case in.CycleIsActive:
		return in.PollInterval
	case in.isCycleDue():
		return 0
	case in.IsPretenuring: // skipped holes make the occupancy grow faster than the clock
		return min(max((in.Trigger-in.OldOccupancy)/4, in.PollInterval), in.MaxNursery)
	default:
		return in.Nursery
	}
}

// YoungInterval returns the bytes to allocate between two young collections.
func (in Inputs) YoungInterval() int64 {
	if in.PretenuredBytes > 0 {
		return in.PretenuredBytes
	}
	return in.Nursery
}

func (in Inputs) chooseYoungCollection() YoungCollection {
	switch {
	case in.IsHigh || in.DirectTenureCount > 0:
		return TenureAll
	case in.Gen1 >= in.Nursery*gen1Percent/100 || in.RememberedSlotCount > in.LogEntries*rememberedSlotsPerLogEntry:
		return CopyGen1
	default:
		return CopyGen0
	}
}

// IsOversized reports whether a long step has left more in Gen0 than one pause can copy.
func (b Budget) IsOversized(gen0 int64) bool { return gen0 > b.MaxNursery+b.MaxNursery/4 }

// ComputeMaxCopied returns the most that a young collection should copy instead of
// promoting in place, and whether to measure if more survives.
func (b Budget) ComputeMaxCopied(gen0 int64, expectHighSurvival bool) (maxCopied int64, shouldCheck bool) {
	if b.IsOversized(gen0) {
		return b.MaxNursery / 2, true
	}
	return gen0 * highSurvivalPercent / 100, expectHighSurvival && gen0 >= b.Nursery/2
}

// A cycle also starts after the mutator has allocated a multiple of Gen2's size,
// so that dropped old data is found even if nothing is promoted.
const (
	MinPeriodicMultiple = 4
	maxPeriodicMultiple = 64
)

// ComputePeriodicInterval returns the bytes to allocate before a cycle starts even
// though Gen2 has not grown.
func (b Budget) ComputePeriodicInterval(oldUsed int64, multiple int) int64 {
	return int64(multiple) * max(oldUsed, b.Nursery, minHeadroom)
}

// NextPeriodicMultiple returns the multiple after a cycle. It backs off while periodic
// cycles find the live data unchanged, and starts again once that changes by a quarter.
func NextPeriodicMultiple(multiple int, wasPeriodic bool, previousMarked, marked int64) int {
	switch change := max(marked-previousMarked, previousMarked-marked); {
	case change > previousMarked/4:
		return MinPeriodicMultiple
	case wasPeriodic:
		return min(4*multiple, maxPeriodicMultiple)
	default:
		return multiple
	}
}
