package collector

import (
	"math"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
)

// A defragmenter evacuates candidate regions in a fixed order, a batch at a time.
//
// It first scans Gen2 to build a remembered set for each candidate (remset.go), which
// young collections keep up to date. A slot is recorded only if its own region is
// evacuated later than its target, or never. Otherwise the slot will have moved by
// then, and scanning the copy records it.
type defragmenter struct {
	candidates []candidate // by evacuation order
	next       int         // the first that has not been evacuated
	slotCount  int         // in all remembered sets
	isComplete bool        // no candidate was dropped for lack of memory

	// What remains to be scanned.
	unscanned   []*region.Region
	ranges      object.ScanQueue
	cleanupKind roots.CleanupKind
}

// reset keeps isComplete, and the memory of the lists.
func (d *defragmenter) reset() {
	clear(d.candidates)
	*d = defragmenter{candidates: d.candidates[:0], unscanned: d.unscanned[:0], ranges: d.ranges[:0], isComplete: d.isComplete}
}

type candidate struct {
	region   *region.Region // nil once dropped
	slots    slotList
	locals   []roots.LocalID
	cleanups []*roots.Cleanup // those whose targets are in the region
}

// EvacuateEverything is the target that makes Defragment move every object that can move.
const EvacuateEverything = math.MaxInt64

// Defragment continues a swept cycle, by evacuating regions that have about target
// free bytes in total. If target is not positive, it ends the cycle.
func (c *Collector) Defragment(target int64) {
	d := &c.defragmenter
	d.reset()
	d.isComplete = true
	c.phase = idle
	if target <= 0 {
		return
	}
	space := c.Space
	space.FlushAll()
	d.selectCandidates(space, target)
	if len(d.candidates) == 0 {
		return
	}
	space.StopAllocatingInCandidates()
	for old := range space.Regions {
		if old.Generation == region.Gen2 {
			d.unscanned = append(d.unscanned, old)
		}
	}
	c.Roots.Locals.BeginScan()
	c.Roots.Cleanups.BeginPass(d.cleanupKind)
	c.phase = defragmenting
	c.SetPretenuring(false)
}

// Compact is Defragment in one pause. It repeats until target is met, since the
// memory for remembered sets is bounded.
func (c *Collector) Compact(target int64) {
	old := &c.Space.ByGeneration[region.Gen2]
	for {
		freeBytes := old.Size - old.Live
		c.Defragment(target)
		if c.phase == idle {
			return
		}
		c.Advance(NoDeadline)
		released := freeBytes - (old.Size - old.Live)
		if c.defragmenter.isComplete || released <= 0 {
			return
		}
		target -= released
	}
}

// densityClassCount is the resolution at which regions are ranked. A histogram, unlike a
// sort, fits in a pause.
const densityClassCount = 64

// selectCandidates selects the sparsest movable regions.
func (d *defragmenter) selectCandidates(space *region.Space, target int64) {
	var freeBytes [densityClassCount]int64
	for old := range space.Regions {
		if class, isMovable := classifyDensity(old, target); isMovable {
			freeBytes[class] += int64(old.FreeBytes())
		}
	}
	// All classes below lastClass are selected, and enough of it to meet the rest of the target.
	lastClass, remaining := 0, target
	for ; lastClass < densityClassCount-1 && remaining > freeBytes[lastClass]; lastClass++ {
		remaining -= freeBytes[lastClass]
	}
	for old := range space.Regions {
		class, isMovable := classifyDensity(old, target)
		if !isMovable || class > lastClass || class == lastClass && remaining <= 0 {
			continue
		}
		if class == lastClass {
			remaining -= int64(old.FreeBytes())
		}
		old.EvacuationOrder = region.EvacuationOrder(len(d.candidates))
		space.Entry(old.First).Key |= region.Candidate
		d.candidates = append(d.candidates, candidate{region: old})
	}
}

func classifyDensity(old *region.Region, target int64) (class int, isMovable bool) {
	switch {
	case old.Generation != region.Gen2, old.IsLarge, old.FixedCount > 0:
		return 0, false
	case target == EvacuateEverything:
		return 0, true
	case old.PinnedCount > 0, old.FreeBytes() < old.Size/densityClassCount:
		return 0, false
	case old.IsEpochExhausted(): // its holes are of no other use
		return 0, true
	default:
		return old.Live * densityClassCount / old.Size, true
	}
}

// defragmentQuantum does some work, and reports whether any is left.
func (c *Collector) defragmentQuantum() bool {
	d := &c.defragmenter
	c.enforceRemsetBudget()
	if d.next == len(d.candidates) {
		d.reset()
		return false
	}
	if c.buildRemsets(c.Budget.Quantum) {
		return true
	}
	// The young objects move with each batch, so they get a quantum of their own first.
	c.Space.Flush(&c.Space.Nursery)
	if c.Space.Total.Live-c.Space.ByGeneration[region.Gen2].Live > c.Budget.MaxNursery/8 {
		c.CollectYoung(c.AvoidLongCopy(policy.TenureAll, false))
		return true
	}

	batch := c.takeBatch()
	c.evacuate(policy.TenureAll, batch)
	for i := range batch {
		d.slotCount -= batch[i].slots.release()
	}
	return true
}

// takeBatch returns the next candidates to evacuate together.
func (c *Collector) takeBatch() []candidate {
	d := &c.defragmenter
	budget := c.Budget.Quantum
	if c.cycle.Mode == StopTheWorld { // each batch scans the pins and the due finalizers
		available, _ := c.Space.Blocks.AvailableBytes() // a batch is copied before any of it is freed
		budget = min(c.Budget.MaxNursery/2, available/2)
	}
	first := d.next
	for d.next < len(d.candidates) && (budget > 0 || d.next == first) {
		current := &d.candidates[d.next]
		if current.region != nil {
			isPopular := current.slots.count+len(current.locals)+len(current.cleanups) > c.Budget.MaxSlotsPerCandidate
			if isPopular && c.cycle.Mode != StopTheWorld {
				if d.next == first { // its references must be scanned again before anything else moves
					c.dropCandidate(current)
				}
				break
			}
			budget -= int64(current.region.Live + current.slots.count*object.WordSize)
		}
		d.next++
	}
	return d.candidates[first:d.next]
}

// scanCandidateReferrers scans what refers to a batch from outside the young generations.
func (c *Collector) scanCandidateReferrers(batch []candidate) {
	if len(batch) == 0 {
		return
	}
	for i := range batch {
		for slots := range batch[i].slots.chunks {
			c.evacuator.scanSlots(slots)
		}
		for _, local := range batch[i].locals {
			if c.Roots.Locals.IsBelowWatermark(local) {
				c.Roots.Locals.MarkModified(local.Offset) // so that this collection scans it
			}
		}
		for _, cleanup := range batch[i].cleanups {
			c.Roots.Cleanups.Move(cleanup, roots.Young) // so that this collection updates it
		}
	}
	for cleanup := range c.Roots.Cleanups.DueFinalizers {
		c.evacuator.scan(object.NewSlotRange(object.AddressOf(&cleanup.Target), 1), notRecorded)
	}
}

// enforceRemsetBudget drops candidates from the end until their remembered sets fit.
func (c *Collector) enforceRemsetBudget() {
	d := &c.defragmenter
	for d.slotCount > c.Budget.MaxRemsetSlots && len(d.candidates) > d.next+1 && !c.Space.Blocks.Quarantine {
		last := len(d.candidates) - 1
		c.releaseCandidate(&d.candidates[last])
		d.candidates, d.isComplete = d.candidates[:last], false
	}
}

// dropCandidate leaves a region where it is. Its references to later candidates were
// not recorded, so it is scanned again.
func (c *Collector) dropCandidate(dropped *candidate) {
	c.defragmenter.unscanned = append(c.defragmenter.unscanned, dropped.region)
	c.releaseCandidate(dropped)
}

func (c *Collector) releaseCandidate(released *candidate) {
	if released.region != nil {
		c.Space.ResetFlags(released.region)
		c.Space.ListForReuse(released.region)
	}
	c.defragmenter.slotCount -= released.slots.release()
	*released = candidate{}
}

func (c *Collector) dropAllCandidates() {
	d := &c.defragmenter
	for i := d.next; i < len(d.candidates); i++ {
		c.releaseCandidate(&d.candidates[i])
	}
	d.reset()
}
