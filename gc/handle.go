package gc

import (
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/roots"
)

// A Handle is a storable reference that owns a Go value, such as a file or a
// callback. The zero Handle is nil.
//
// The collector does not trace the Go value, so a [Root] that is reachable from
// it keeps its objects alive.
type Handle[V any] struct {
	_     [0]*V
	owner object.Ref `layout:"inline"` // named differently, or a Handle would convert to a Ref
}

func (h Handle[V]) objectRef() object.Ref { return h.owner }

// A handleValue is the cleanup action of a Handle.
type handleValue[V any] struct {
	value   V
	release func(*Scope, V)
	index   roots.HandleIndex
}

func (*handleValue[V]) Kind() roots.CleanupKind { return roots.Release }

func (v *handleValue[V]) run(s *Scope, _ object.Ref) {
	s.state.heap.roots.Handles.Remove(v.index)
	if v.release != nil {
		v.release(s, v.value)
	}
}

// NewHandle returns a handle to v. release, which may be nil, is called once: when
// the handle is unreachable even from a finalizer, at [Handle.Release], or when the
// heap is closed. If the allocation fails, it is not called. Handles that are
// released together, as all are at Close, cannot use one another in it.
func NewHandle[V any](s *Scope, v V, release func(*Scope, V)) Handle[V] {
	h, r := s.requireWriter(), New(s, roots.HandleIndex(0))
	action := &handleValue[V]{value: v, release: release}
	h.admitRecord(roots.CleanupRecordSize+roots.HandleRecordSize, func() {
		action.index = h.roots.Handles.Add(h.addCleanup(r.ref, action))
	})
	r.Store(s, action.index)
	return Handle[V]{owner: r.ref}
}

// IsNil reports whether h is the zero Handle.
func (h Handle[V]) IsNil() bool { return h.owner == 0 }

// findCleanup returns nil if h has been released.
func (h Handle[V]) findCleanup(s *Scope) *roots.Cleanup {
	index := Ref[roots.HandleIndex]{ref: h.owner}.Load(s)
	return s.state.heap.roots.Handles.Find(h.owner, index)
}

// Load returns the Go value. It panics after [Handle.Release].
func (h Handle[V]) Load(s *Scope) V {
	if cleanup := h.findCleanup(s); cleanup != nil {
		if action, ok := cleanup.Action.(*handleValue[V]); ok {
			return action.value
		}
	}
	panic(UsageError{cause: ErrReleased})
}

// Release releases the Go value now. Releasing again does nothing.
func (h Handle[V]) Release(s *Scope) {
	heap := s.requireWriter()
	if cleanup := h.findCleanup(s); cleanup != nil {
		heap.runCleanup(s, cleanup)
	}
}
