package gc

import "github.com/offheap/offheap/gc/internal/object"

// A Weak refers to a T without keeping it alive. It is storable, and like a Ref
// must itself be reachable from a root. The zero Weak refers to nothing.
type Weak[T any] struct {
	_   [0]*T
	box object.Ref `layout:"inline"`
}

// NewWeak returns a weak reference to r, which may be nil.
func NewWeak[T any](s *Scope, r Ref[T]) Weak[T] {
	if r.IsNil() {
		return Weak[T]{}
	}
	s.keepAllocated(r.ref)
	// The box never changes and is no older than r, so it needs no barrier.
	box, address := s.allocate(object.WeakBoxType.Shape(), movable, false)
	*(address + object.WordSize).Slot() = r.ref
	return Weak[T]{box: box}
}

// Load returns the object, or nil once a collection has found it unreachable,
// which is before its finalizer runs. The exception is a Weak that only objects due for
// finalization refer to: it keeps a target that those objects also keep alive.
//
// In a Write or a suspension, Load keeps its target alive through a Gen2 collection that is
// marking, so poll in a Read. If that may have doubled the heap, Load first completes the
// marking, in one pause.
func (w Weak[T]) Load(s *Scope) Ref[T] {
	if w.box == 0 {
		return Ref[T]{}
	}
	slot := (*object.Ref)(s.peek(w.box))
	if !s.state.heap.collector.NeedsWeakBarrier() {
		return Ref[T]{ref: *slot}
	}
	s.limitWeakLoads(&s.state.heap.schedule.cycle.weakLoads)
	return Ref[T]{ref: s.loadWeakTarget(*slot)}
}

// weakLoads are the loads of one kind that keep their targets alive through the current cycle.
type weakLoads struct {
	count      int
	isExcluded bool // marking must end before the first, since earlier cycles retained too much
}

// limitWeakLoads bounds the garbage that polling keeps alive.
func (s *Scope) limitWeakLoads(loads *weakLoads) {
	switch h := s.state.heap; {
	case !h.collector.IsMarking():
	case s.state.isWriter && loads.isExcluded:
		h.advanceWithinStep(h.collector.IsMarking)
	case s.state.isWriter:
		loads.count++
	case h.suspendCount > 0:
		h.metadataMu.Lock()
		defer h.metadataMu.Unlock()
		loads.count++
	}
}

// excludeSuspendedWeakLoads acts for the Reads of a suspension, which cannot end the marking.
func (h *Heap) excludeSuspendedWeakLoads() {
	if cycle := &h.schedule.cycle; h.collector.IsMarking() && (cycle.weakLoads.isExcluded || cycle.weakIterations.isExcluded) {
		h.advanceWithinStep(h.collector.IsMarking)
	}
}

// loadWeakTarget is the read barrier of a weak reference. The target may have been
// unreachable at the snapshot, and the mutator may now store it.
func (s *Scope) loadWeakTarget(target object.Ref) object.Ref {
	h := s.state.heap
	switch {
	case target == 0 || !h.collector.NeedsWeakBarrier():
	case h.collector.IsWeakTargetDead(target):
		return 0
	case s.state.isWriter:
		h.collector.Shade(target)
		h.checkBarrierWork()
	case h.suspendCount > 0: // the step continues after this Read
		h.metadataMu.Lock()
		defer h.metadataMu.Unlock()
		h.collector.Shade(target)
		h.collector.LimitShadedBacklog()
	}
	return target
}
