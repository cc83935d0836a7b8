package collector

import (
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
)

// An allocation that would fail can collect within its step. The mutator then has
// references and pointers in Go variables, so nothing may move, and nothing may be
// freed that was reachable when the step began. Each function here promotes the young
// regions in place, and leaves the collector pretenuring: the mutator may hold
// pointers to formerly young objects, which the barrier has not logged.

// FinishWithinStep completes the cycle up to its sweep. That frees only what was
// unreachable at the snapshot.
func (c *Collector) FinishWithinStep() {
	if c.isDefragmenting() {
		c.dropAllCandidates()
		c.phase = swept
	}
	c.SetPretenuring(true)
	if c.phase != swept {
		c.Advance(NoDeadline)
	}
}

// MeasureGarbage returns the bytes that are unreachable from the roots, and were not
// allocated in the step numbered stepSerial. It frees nothing. No cycle may be active.
func (c *Collector) MeasureGarbage(stepSerial uint64) (garbage int64) {
	c.SetPretenuring(true)
	defer c.cancelCycle()
	c.beginMarking(StopTheWorld)
	c.FinishMarking()
	garbage = c.measureDeadEphemerons(stepSerial)
	for old := range c.Space.Regions {
		if old.StepSerial != stepSerial && !old.IsLarge {
			garbage += int64(old.Unmarked.Count()) * object.WordSize
			continue
		}
		for r, address := range old.UnmarkedObjects {
			if !isFromStep(old, r, stepSerial) {
				garbage += int64(address.Shape().Size())
			}
		}
	}
	return garbage
}

func isFromStep(holder *region.Region, r object.Ref, stepSerial uint64) bool {
	return holder.StepSerial == stepSerial && r >= holder.StepStart
}

// CollectWithinStep runs a cycle up to its sweep, with the step's objects and StepRoots
// as additional roots. StepRoots must be recording, and no cycle may be active.
func (c *Collector) CollectWithinStep(stepSerial uint64) {
	c.SetPretenuring(true)
	c.promoteYoungCleanups()
	c.beginMarking(StopTheWorld)
	for _, r := range c.StepRoots.refs {
		c.shade(r)
	}
	for old := range c.Space.Regions {
		if old.StepSerial != stepSerial {
			continue
		}
		for r := range old.Objects {
			if isFromStep(old, r, stepSerial) {
				c.shade(r)
			}
		}
	}
	c.Advance(NoDeadline)
}

// StepRoots records the references that a step has removed from objects and roots.
// With those, the roots reach all that they did when the step began.
type StepRoots struct {
	IsRecording bool // it has missed nothing since Begin
	refs        []object.Ref
	slotCount   int // that AddRange has read
}

// These bound the cost of recording. A step that writes more is not collected within.
const maxStepRoots, maxStepSlots = 256, 1 << 16

// Begin starts recording, at the start of a step.
func (s *StepRoots) Begin() { s.IsRecording, s.refs, s.slotCount = true, s.refs[:0], 0 }

// AddRange records references that are about to be overwritten.
func (s *StepRoots) AddRange(references object.ScanRange) {
	for slot := range references.Slots {
		if !s.IsRecording {
			return
		}
		s.slotCount++
		s.IsRecording = s.slotCount < maxStepSlots
		s.add(*slot.Slot())
	}
}

func (s *StepRoots) add(r object.Ref) {
	if s.IsRecording && r.IsObject() {
		s.refs = append(s.refs, r)
		s.IsRecording = len(s.refs) < maxStepRoots
	}
}
