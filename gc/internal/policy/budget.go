// Package policy decides when to collect, what, and how much memory to use. Its
// functions are pure: package gc supplies their inputs and acts on the results.
// Sizes are in bytes.
package policy

import (
	"math"
	"math/bits"
	"time"

	"github.com/offheap/offheap/gc/internal/region"
)

// The bounds on the nursery.
const (
	MinNursery = 16 << 10
	maxNursery = 4 << 20
)

const (
	// copyRate is the nursery size per millisecond of pause target. A young
	// collection copies that much in under a millisecond.
	copyRate = 3 << 19

	// headroomPercent is how far Gen2 grows between cycles, relative to the live
	// data. It is below Go's 100 because each object here also has a header.
	headroomPercent = 75
	minHeadroom     = 64 << 10

	// The runway is the part of the headroom that is left when a cycle starts.
	// Marking by the mutator needs little. Concurrent marking needs what the
	// mutator allocated during the last one, and a margin.
	minRunwayPercent     = 10
	initialRunwayPercent = 35
	maxRunwayPercent     = 55
	runwayMarginPercent  = 110

	// logEntryCost is the cost of processing one logged write, in bytes copied.
	logEntryCost = 64

	// footprintMarginDivisor sets how far the footprint may exceed a limit: by 1/32.
	footprintMarginDivisor = 32
)

// Sizing is what a Budget depends on.
type Sizing struct {
	Limit       int64 // 0: none
	PauseTarget time.Duration
	Used        int64
	OldUsed     int64
	Nursery     int64 // the size that Survival.Update chose
	LargestStep int64 // among the recent steps
	Pretenuring bool
	Concurrent  bool // a worker will mark

	// The results of the last cycle.
	Live                int64
	MarkingGrowth       int64 // see ExtrapolateMarkingGrowth; 0: unknown
	OccupiedAfterCycle  int64
	FootprintAfterCycle int64

	// CompactedFootprint is the footprint that the last full collection could not reduce.
	CompactedFootprint int64
}

// A Budget is the sizes that the collector works within.
type Budget struct {
	Nursery    int64 // allocated between young collections
	MaxNursery int64 // the most that one may have to copy
	LogEntries int   // logged between young collections

	YoungRegionSize, OldRegionSize int

	// Gen2's occupancy is its footprint less the holes that are still to be reused.
	// A cycle starts when that reaches Trigger, and should end at Goal.
	Trigger, Runway, Goal int64
	Headroom              int64 // Goal less the live data
	MaxOccupancy          int64 // that a limit allows

	MaxOldFootprint  int64 // above it, Gen2 is defragmented
	FootprintTrigger int64 // Gen2's footprint at which a cycle starts, whatever its occupancy
	MaxFootprint     int64 // the total footprint that forces a full collection; 0: none

	PollInterval int64 // allocated between two polls of a cycle
	Quantum      int64 // bytes marked or copied between two reads of the clock

	MaxRemsetSlots       int // recorded for all candidates together
	MaxSlotsPerCandidate int // that one increment can update
}

// ComputeBudget returns the budget for s.
func ComputeBudget(s Sizing) Budget {
	pauseWork := int64(min(max(s.PauseTarget.Seconds()*1000*copyRate, MinNursery/4), maxNursery))
	b := Budget{
		MaxNursery:           pauseWork,
		Quantum:              pauseWork / 128,
		LogEntries:           int(max(pauseWork/logEntryCost/12, 32)),
		MaxSlotsPerCandidate: int(max(pauseWork/logEntryCost, 1024)),
		MaxRemsetSlots:       int(s.Live / 32),
	}
	maxRegionSize := pauseWork / 2
	if s.Limit > 0 {
		b.MaxNursery = min(b.MaxNursery, max(s.availableBytes()/8, region.MinSize))
		b.LogEntries = min(b.LogEntries, int(max(s.Limit/4096, 256)))
		b.MaxRemsetSlots = min(b.MaxRemsetSlots, int(s.Limit/1024))
		// The next step allocates in addition to MaxFootprint, so its size is subtracted.
		b.MaxFootprint = max(s.Limit-min(s.LargestStep, s.Limit/16), s.CompactedFootprint) + s.Limit/footprintMarginDivisor
		// A few regions are always partly empty.
		maxRegionSize = min(maxRegionSize, s.Limit/128, max(s.Limit/512, 4*region.PageSize))
	}
	b.MaxRemsetSlots = max(b.MaxRemsetSlots, 256)
	b.YoungRegionSize = roundRegionSize(min(max(s.Used/16, s.Nursery/16), maxRegionSize, b.MaxNursery))
	b.OldRegionSize = roundRegionSize(min(s.OldUsed/32, maxRegionSize))

	// Ending just before the end of a region leaves little of it unused.
	regionSize := int64(b.YoungRegionSize)
	b.Nursery = max(min(s.Nursery, b.MaxNursery)&^(regionSize-1), regionSize) - regionSize/16

	b.computeTriggers(s)
	return b
}

func (s Sizing) availableBytes() int64 { return max(s.Limit-s.Live, s.Limit/64) }

func roundRegionSize(size int64) int {
	return 1 << (bits.Len64(uint64(min(max(size, region.MinSize), region.MaxSize))) - 1)
}

func (b *Budget) computeTriggers(s Sizing) {
	youngReserve := 2 * b.Nursery // for Gen0 and Gen1
	if s.Pretenuring {
		youngReserve = b.Nursery // for the next sample of survival
	}
	b.Headroom = max(s.Live*headroomPercent/100, b.Nursery/2, minHeadroom)
	b.MaxOccupancy = math.MaxInt64
	if s.Limit > 0 {
		maxHeadroom := max(s.availableBytes()-youngReserve-s.LargestStep, s.availableBytes()/3)
		b.Headroom, b.MaxOccupancy = min(b.Headroom, maxHeadroom), s.Live+maxHeadroom
	}
	b.Goal = s.Live + b.Headroom

	b.Runway = b.computeRunway(s) + 1
	b.PollInterval = min(max(b.Runway/64, 256), 32<<10)

	// A cycle starts only after some growth, or it would find nothing new.
	minGrowth := b.Headroom/32 + 1
	b.Trigger = max(b.Goal-b.Runway, s.OccupiedAfterCycle+minGrowth)
	b.MaxOldFootprint = b.Goal + b.Headroom*3/2
	if s.Limit > 0 {
		b.MaxOldFootprint = max(min(b.MaxOldFootprint, b.MaxFootprint-youngReserve), b.Goal)
	}
	b.FootprintTrigger = max(b.MaxOldFootprint, s.FootprintAfterCycle+b.Headroom/8+1)
}

func (b *Budget) computeRunway(s Sizing) int64 {
	minRunway := b.Headroom * minRunwayPercent / 100
	switch {
	case !s.Concurrent:
		return minRunway
	case s.MarkingGrowth == 0:
		return b.Headroom * initialRunwayPercent / 100
	case s.MarkingGrowth/3 > (b.MaxOccupancy-s.Live)/4:
		// The mutator must assist the marker in any case. What it allocates meanwhile
		// survives the cycle, so a short runway makes each cycle free more.
		return minRunway
	default:
		return max(minRunway, min(s.MarkingGrowth*runwayMarginPercent/100, b.Headroom*maxRunwayPercent/100))
	}
}

// ExtrapolateMarkingGrowth returns how much Gen2 would have grown while marking took
// elapsed, had the mutator not been paused. The worker would then have done its share too.
func ExtrapolateMarkingGrowth(growth int64, elapsed, paused time.Duration) int64 {
	const maxFactor = 1000
	return int64(float64(growth)*min(float64(elapsed+paused)/float64(max(elapsed-paused, 1)), maxFactor)) + 1
}

// ComputeDefragmentationTarget returns how much of Gen2's footprint a cycle should
// release by evacuation. skippedBytes is the free memory that allocation passed
// over since the last sweep, because its holes were too small.
func (b Budget) ComputeDefragmentationTarget(oldFootprint, skippedBytes int64) (target int64) {
	if oldFootprint > b.MaxOldFootprint {
		target = oldFootprint - b.Goal
	}
	if skippedBytes > b.Headroom/2 {
		target = max(target, skippedBytes-b.Headroom/4)
	}
	return target
}

// ComputeCompactionTarget returns how much of Gen2's free memory a full collection
// should release. The last few percent would take copying nearly everything.
func (b Budget) ComputeCompactionTarget(compactableFreeBytes, oldUsed int64) int64 {
	return compactableFreeBytes - min(oldUsed/32, b.Headroom/4)
}
