package gc

import (
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/roots"
)

// A Finalizer is a registration by [SetFinalizer].
type Finalizer struct {
	heap    *Heap
	cleanup *roots.Cleanup
}

type finalizerFunc[T any] func(*Scope, Ref[T])

func (finalizerFunc[T]) Kind() roots.CleanupKind            { return roots.Finalizer }
func (fn finalizerFunc[T]) run(s *Scope, target object.Ref) { fn(s, Ref[T]{ref: target}) }

// SetFinalizer has fn called once, when r is found unreachable or else at Close.
//
// fn runs at a safepoint after the collection, in that safepoint's scope, as a step
// of its own. r and all that it refers to are intact, and fn may store them to keep
// them alive. Objects that become unreachable together are finalized in no particular
// order. A finalizer that is registered during Close does not run.
func SetFinalizer[T any](s *Scope, r Ref[T], fn func(*Scope, Ref[T])) (f Finalizer) {
	h := s.requireWriter()
	s.keepAllocated(r.ref)
	if !h.callbacks.isClosing {
		h.admitRecord(roots.CleanupRecordSize, func() { f = Finalizer{h, h.addCleanup(r.ref, finalizerFunc[T](fn))} })
	}
	return f
}

// Cancel removes the finalizer, and reports whether it had yet to run.
func (f Finalizer) Cancel(s *Scope) bool {
	h := s.requireWriter()
	if f.cleanup == nil || f.cleanup.Action == nil {
		return false
	}
	if f.heap != h {
		panic(UsageError{cause: ErrReleased})
	}
	h.roots.Cleanups.Cancel(f.cleanup)
	return true
}
