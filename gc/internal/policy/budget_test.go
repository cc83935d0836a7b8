package policy

import (
	"cmp"
	"math"
	"math/bits"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc/internal/region"
)

func requireInRange[T cmp.Ordered](t rapid.TB, name string, value, low, high T) {
	t.Helper()
	if value < low || value > high {
		t.Fatalf("%s: %v is outside [%v, %v]", name, value, low, high)
	}
}

// maxHeapSize is the size of a 48-bit address space.
const maxHeapSize = 1 << 48

func drawSizing(t *rapid.T) Sizing {
	drawSize := func(label string) int64 { return rapid.Int64Range(0, maxHeapSize).Draw(t, label) }
	return Sizing{
		Limit:       rapid.OneOf(rapid.Just[int64](0), rapid.Int64Range(1, 1<<62)).Draw(t, "Limit"),
		PauseTarget: time.Duration(rapid.Int64Min(1).Draw(t, "PauseTarget")),
		Pretenuring: rapid.Bool().Draw(t, "Pretenuring"),
		Concurrent:  rapid.Bool().Draw(t, "Concurrent"),
		Used:        drawSize("Used"), OldUsed: drawSize("OldUsed"), Live: drawSize("Live"),
		Nursery: drawSize("Nursery"), LargestStep: drawSize("LargestStep"), MarkingGrowth: drawSize("MarkingGrowth"),
		OccupiedAfterCycle:  drawSize("OccupiedAfterCycle"),
		FootprintAfterCycle: drawSize("FootprintAfterCycle"),
		CompactedFootprint:  drawSize("CompactedFootprint"),
	}
}

func TestBudgetIsConsistent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSizing(t)
		b := ComputeBudget(s)
		const maxSize = 8 * maxHeapSize
		for _, size := range []int{b.YoungRegionSize, b.OldRegionSize} {
			requireInRange(t, "region size", size, region.MinSize, region.MaxSize)
			requireInRange(t, "bits set in the region size", bits.OnesCount(uint(size)), 1, 1)
		}
		requireInRange(t, "MaxNursery", b.MaxNursery, 1, maxNursery)
		requireInRange(t, "Nursery", b.Nursery, 1, max(b.MaxNursery, int64(b.YoungRegionSize))) // at least one region
		requireInRange(t, "Quantum", b.Quantum, 1, maxNursery)
		requireInRange(t, "smallest count", min(b.LogEntries, b.MaxRemsetSlots, b.MaxSlotsPerCandidate), 1, math.MaxInt)
		requireInRange(t, "PollInterval", b.PollInterval, 1, maxSize)
		requireInRange(t, "Goal", b.Goal, s.Live, min(b.MaxOccupancy, maxSize))
		requireInRange(t, "Runway", b.Runway, 1, b.Headroom+1)
		requireInRange(t, "MaxOldFootprint", b.MaxOldFootprint, b.Goal, maxSize)

		// Otherwise a cycle would start as soon as the last one ended.
		requireInRange(t, "Trigger", b.Trigger, s.OccupiedAfterCycle+1, maxSize)
		requireInRange(t, "FootprintTrigger", b.FootprintTrigger, s.FootprintAfterCycle+1, maxSize)

		if s.Limit == 0 {
			requireInRange(t, "MaxFootprint", b.MaxFootprint, 0, 0)
			requireInRange(t, "Headroom", b.Headroom, minHeadroom, maxSize)
			return
		}
		requireInRange(t, "MaxFootprint", b.MaxFootprint, max(s.CompactedFootprint, 1), max(s.Limit, s.CompactedFootprint)+s.Limit/footprintMarginDivisor)
		requireInRange(t, "MaxOccupancy", b.MaxOccupancy, s.Live, max(s.Limit, s.Live+s.Limit/footprintMarginDivisor))
	})
}

func TestRunwayFollowsMarkingGrowth(t *testing.T) {
	computeRunway := func(isConcurrent bool, markingGrowth int64) int64 {
		return ComputeBudget(Sizing{Limit: 1 << 30, PauseTarget: testPauseTarget, Live: 100 << 20, Concurrent: isConcurrent, MarkingGrowth: markingGrowth}).Runway
	}
	incremental := computeRunway(false, 0)
	requireInRange(t, "unknown growth", computeRunway(true, 0), incremental+1, 100<<20)
	requireInRange(t, "little growth", computeRunway(true, 1), incremental, incremental)
	requireInRange(t, "moderate growth", computeRunway(true, 20<<20), 20<<20, 30<<20)
	requireInRange(t, "growth above the headroom", computeRunway(true, 500<<20), incremental+1, 100<<20)
	requireInRange(t, "growth above the limit", computeRunway(true, 2<<30), 1, incremental)
}

func TestExtrapolateMarkingGrowth(t *testing.T) {
	requireInRange(t, "never paused", ExtrapolateMarkingGrowth(1000, time.Second, 0), 1000, 1001)
	requireInRange(t, "paused for half", ExtrapolateMarkingGrowth(1000, time.Second, time.Second/2), 3000, 3001)
	requireInRange(t, "always paused", ExtrapolateMarkingGrowth(maxHeapSize, time.Second, time.Second), maxHeapSize, 1<<62)
	requireInRange(t, "no growth", ExtrapolateMarkingGrowth(0, 0, 0), 1, 1) // 0 would mean unknown
}

func TestEvacuationTargets(t *testing.T) {
	b := Budget{Goal: 2000, Headroom: 1000, MaxOldFootprint: 3000}
	requireInRange(t, "not fragmented", b.ComputeDefragmentationTarget(3000, 10), 0, 0)
	requireInRange(t, "large footprint", b.ComputeDefragmentationTarget(3001, 0), 1001, 1001)
	requireInRange(t, "skipped holes", b.ComputeDefragmentationTarget(2000, 1000), 1, 1000)
	requireInRange(t, "both", b.ComputeDefragmentationTarget(9000, 1000), 7000, 7000)
	requireInRange(t, "compact heap", b.ComputeCompactionTarget(1, 1000), math.MinInt64, 0)
	requireInRange(t, "sparse heap", b.ComputeCompactionTarget(5000, 1<<30), 5000-b.Headroom, 4999)
}
