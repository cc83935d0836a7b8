// Package collector is a generational collector: a copying nursery with one
// survivor generation, and a mark-region old generation that is marked concurrently
// from a snapshot. The old generation follows Immix (Blackburn and McKinley, 2008),
// except that holes have word granularity, and evacuation is a separate phase.
//
// A young collection (young.go) copies what the roots, the write log (barrier.go)
// and the remembered set reach out of the young regions (evacuate.go).
//
// A cycle (cycle.go) collects Gen2, in increments at safepoints:
//
//  1. It empties the young generations, and takes a snapshot of the roots.
//  2. It marks (mark_loop.go), on a worker if one is free (workers.go), which the mutator
//     assists if it falls behind (assist.go). The barrier shades the references that an
//     object had before its first write.
//  3. It clears weak references, queues finalizers, and marks what they resurrect
//     (references.go). Then it clears the entries of weak maps (ephemerons.go).
//  4. It sweeps the bitmaps, which turns dead objects into holes.
//  5. If holes remain unused, it builds remembered sets for the sparsest regions,
//     and evacuates them a few at a time (defragment.go).
//
// Only the marker is ever used by another goroutine. Everything else belongs to the
// goroutine that has the heap's Write scope.
package collector

import (
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
)

// A Collector collects one Space.
type Collector struct {
	Space  *region.Space
	Roots  *roots.Set
	Marker *Marker
	Budget policy.Budget

	// OnMove, if not nil, is called when an object with the InSnapshot flag moves.
	OnMove func(from, to object.Ref)

	// RemoveEphemerons is queued for a weak map that has dead entries, once for each batch.
	RemoveEphemerons roots.Action

	// DeadReference is the last invalid reference that was found in a live object.
	DeadReference *DeadReference

	// StepRoots keeps what the mutator may hold in Go variables: see CollectWithinStep.
	StepRoots StepRoots

	pretenuring bool             // the young generations are empty, and stay so
	log         []LogEntry       // the writes outside Gen0 since the last young collection
	remembered  []object.Address // the slots in Gen2 that refer to Gen1
	evacuator   evacuator

	phase        phase
	shaded       []object.Ref // for the marker, which has not been given them yet
	cycle        CycleStats
	defragmenter defragmenter
}

// A DeadReference is a stale or foreign reference that the mutator stored. The
// collector replaces it with object.Poison.
type DeadReference struct {
	Target object.Ref
	Holder object.Header // 0 if it was in a root
	Offset int           // in the holder's payload
}

// poisonSlot neutralizes a dead reference. The allocators must have been flushed.
func (c *Collector) poisonSlot(slot object.Address) {
	if target := *slot.Slot(); target.IsObject() { // a slot can be queued twice
		*slot.Slot() = object.Poison
		if c.DeadReference != nil { // finding the holder takes a search, so only one is reported
			return
		}
		c.DeadReference = &DeadReference{Target: target}
		if holder, found := c.Space.FindObject(slot); found {
			c.DeadReference.Holder, c.DeadReference.Offset = *holder.Header(), int(slot-holder)-object.WordSize
		}
	}
}

// poisonDeadReferences finds the invalid references in marked objects.
func (c *Collector) poisonDeadReferences() {
	for holder := range c.Space.Regions {
		for r, address := range holder.Objects {
			if !c.IsUnmarked(r) && *address.Header()&object.Traced != 0 {
				c.poisonInvalidSlots(address.ScanRange())
			}
		}
	}
}

func (c *Collector) poisonInvalidSlots(references object.ScanRange) {
	for slot := range references.Slots {
		if r := *slot.Slot(); !c.Space.Entry(r).Contains(r) {
			c.poisonSlot(slot)
		}
	}
}

// IsPretenuring reports whether the mutator must allocate in Gen2.
func (c *Collector) IsPretenuring() bool { return c.pretenuring }

// SetPretenuring starts or ends allocation directly in Gen2. While that lasts, the
// barrier is needed only for marking. It can end only at a safepoint, since the
// mutator may have pointers to objects that it has not logged.
func (c *Collector) SetPretenuring(enabled bool) {
	enabled = enabled && !c.isDefragmenting() // new objects would be missing from the remembered sets
	if enabled && !c.pretenuring {
		c.promoteInPlace()
	}
	c.pretenuring = enabled
	c.updateBarrier()
}

func (c *Collector) updateBarrier() {
	switch {
	case !c.pretenuring:
		c.Space.SetBarrier(region.BarrierOutsideGen0)
	case c.phase == marking:
		c.Space.SetBarrier(region.BarrierInSnapshot)
	default:
		c.Space.SetBarrier(region.NoBarrier)
	}
}

// ReleaseScratchMemory drops the work lists. No cycle may be active.
func (c *Collector) ReleaseScratchMemory() {
	c.evacuator, c.defragmenter, c.shaded = evacuator{}, defragmenter{}, nil
	c.log, c.remembered = append([]LogEntry(nil), c.log...), append([]object.Address(nil), c.remembered...)
	c.Marker.Stop()
}

// boolToInt compiles to no branch.
func boolToInt(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
