package collector

import (
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
)

// referenceCost is the work of checking one weak reference or cleanup, in bytes marked.
const referenceCost = 64

// IsUnmarked reports whether r is in the snapshot and has not been marked. No worker
// may be marking.
func (c *Collector) IsUnmarked(r object.Ref) bool {
	return c.Space.Flags(r)&region.InGen2 != 0 && c.Space.Region(r).Unmarked.Has(r.Offset())
}

// IsKnownDead reports whether a cycle has found the intact object r unreachable.
func (c *Collector) IsKnownDead(r object.Ref) bool {
	holder := c.Space.Region(r)
	if c.phase > marking && c.HasMarks() && c.Space.Flags(r)&region.InGen2 != 0 {
		// A worker may be marking resurrected objects, which the mutator cannot reach yet.
		return isBitSetRacy(&holder.Unmarked[r.Offset()/64], r) || holder.IsKnownDead(r)
	}
	return holder.IsKnownDead(r)
}

// NeedsWeakBarrier reports whether the collector must see the targets that the mutator loads from weak references.
func (c *Collector) NeedsWeakBarrier() bool { return c.HasMarks() || c.StepRoots.IsRecording }

// IsWeakTargetDead reports whether a weak box that refers to r is about to be cleared.
// The mutator must not load r, since marking can no longer keep it alive.
func (c *Collector) IsWeakTargetDead(r object.Ref) bool {
	return c.phase == clearingWeak && c.IsUnmarked(r)
}

// CanResurrect reports whether the cycle may mark, for a finalizer, objects that it found unreachable.
func (c *Collector) CanResurrect() bool {
	return c.cycle.hasResurrected || c.Roots.Cleanups.HasOldFinalizers()
}

// clearWeakSlots clears marked weak boxes whose targets are unmarked, and reports
// whether any are left to check.
func (c *Collector) clearWeakSlots(budget int64) bool {
	return visitWithinBudget(&c.Marker.state.weakSlots, budget, func(slot object.Address) {
		if c.IsUnmarked(*slot.Slot()) {
			*slot.Slot() = 0
		} else if *slot.Slot() != 0 {
			c.cycle.WeakTargetCount++
		}
	})
}

// visitWithinBudget removes and visits some of pending, and reports whether any are left.
func visitWithinBudget[T any](pending *stack[T], budget int64, visit func(T)) bool {
	for ; budget >= 0 && pending.hasWork(); budget -= batchSize * referenceCost {
		for _, value := range pending.pop(batchSize) {
			visit(value)
		}
	}
	return pending.hasWork()
}

// queueUnreachable queues the cleanups whose targets are unmarked, and reports whether
// any are left to check. Nothing is marked meanwhile, so objects that became
// unreachable together are finalized in the same cycle.
func (c *Collector) queueUnreachable(budget int64) bool {
	cleanups := &c.Roots.Cleanups
	return c.continueCleanupPass(budget, func(cleanup *roots.Cleanup) {
		switch {
		case !c.IsUnmarked(cleanup.Target):
		case c.phase == queueingFinalizers:
			cleanups.Move(cleanup, roots.Pending)
			c.shade(cleanup.Target)
			c.cycle.hasResurrected = true
		default:
			cleanups.Enqueue(cleanup)
		}
	})
}

// continueCleanupPass visits some old cleanups, and reports whether any may be left.
func (c *Collector) continueCleanupPass(budget int64, visit func(*roots.Cleanup)) bool {
	for range budget/referenceCost + 1 {
		cleanup := c.Roots.Cleanups.NextInPass()
		if cleanup == nil {
			return false
		}
		visit(cleanup)
	}
	return true
}
