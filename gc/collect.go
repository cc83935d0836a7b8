package gc

import (
	"fmt"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc/internal/policy"
)

// Collect collects gen and the younger generations now. Collect(Gen2) frees all
// that is unreachable, compacts the rest, and runs the finalizers that are due.
//
// The other generations have weaker guarantees: while most new objects survive, they are allocated in
// Gen2, and after a long step the young regions may be promoted whole.
func (h *Heap) Collect(gen Generation) error {
	return h.Write(func(s *Scope) error { return s.Collect(gen) })
}

// Collect is a safepoint that does what [Heap.Collect] does.
func (s *Scope) Collect(gen Generation) error {
	h := s.requireWriter()
	switch {
	case gen > Gen2:
		return fmt.Errorf("gc: %w: there is no %v", ErrInvalid, gen)
	case h.suspendCount > 0:
		return ErrSuspended
	}
	plan := policy.Plan{Action: policy.CollectYoung, Cause: policy.CauseRequest, Young: policy.CopyGen0}
	if gen == Gen2 || h.stress != nil {
		plan.Action = policy.CollectAll
	} else if gen == Gen1 {
		plan.Young = policy.CopyGen1
	}
	h.collectNow(plan)
	h.unwindOnError(h.finishSafepoint(0, unlimitedTime))
	return nil
}

// CollectFor spends about d of idle time on collection, so that later safepoints
// have less to do. It reports whether any work remains.
func (h *Heap) CollectFor(d time.Duration) (more bool, err error) {
	start := time.Now()
	err = h.Write(func(*Scope) error {
		if h.suspendCount > 0 {
			return ErrSuspended
		}
		more = h.collectIdle(start, d)
		h.idle.isOwnWrite = true
		h.unwindOnError(h.finishSafepoint(0, unlimitedTime))
		return nil
	})
	return more, err
}

// Shrink collects, compacts as far as it can, and returns all the heap's unused
// memory to the allocator, and from there to the operating system.
func (h *Heap) Shrink() error {
	err := h.Write(func(*Scope) error {
		if h.suspendCount > 0 {
			return ErrSuspended
		}
		h.schedule.sizing.Nursery, h.isShrinking = policy.MinNursery, true
		defer func() { h.isShrinking = false }()
		h.collectNow(policy.Plan{Action: policy.CollectAll, Cause: policy.CauseRequest})
		h.collector.ReleaseScratchMemory()
		h.unwindOnError(h.finishSafepoint(0, unlimitedTime))
		return nil
	})
	if trimmer, ok := h.options.Allocator.(offheap.Trimmer); ok && err == nil {
		trimmer.Trim()
	}
	return err
}

// Suspend prevents collections until a matching [Scope.Resume], in this scope or a
// later one. Calls nest. All that time is one step: no object moves or is freed, and
// everything that is allocated counts against the limit.
//
// It first takes the pause that [Weak.Load] or [WeakMap.All] would, if one is due.
func (s *Scope) Suspend() {
	h := s.requireWriter()
	h.excludeSuspendedWeakLoads()
	h.suspendCount++
	s.state.safepointDue = true // so that safepoints take the path that checks
}

// Resume undoes one [Scope.Suspend]. It is not itself a safepoint.
func (s *Scope) Resume() {
	h := s.requireWriter()
	if h.suspendCount == 0 {
		panic(newUsageError("gc: Resume without a Suspend"))
	}
	h.withMetadataLock(func() { h.suspendCount-- })
}

// Collecting reports whether a collection has started and not ended. A Gen2
// collection spans many safepoints. It can be called at any time.
func (h *Heap) Collecting() bool { return h.isCollecting.Load() }

// GenerationOf returns the generation that r is in.
func GenerationOf[R Reference](s *Scope, r R) Generation {
	s.peek(r.objectRef())
	return Generation(s.state.heap.space.Region(r.objectRef()).Generation)
}
