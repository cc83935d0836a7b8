package gc

import (
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/roots"
	"github.com/offheap/offheap/internal/layout"
	"github.com/offheap/offheap/internal/stacks"
)

// A Root holds one value of any storable type, and keeps all that it refers to
// alive until [Root.Release]. It is allocated on Go's heap, and lasts across scopes.
type Root[T any] struct {
	root
}

// A root's value is in a fixed object, so a young collection costs nothing for the
// roots that were not written.
type root struct {
	heap *Heap
	box  roots.Box
}

// NewRoot returns a root that holds the zero T. It needs no scope.
func NewRoot[T any](h *Heap) *Root[T] {
	lookUpHeader[T]()
	r := &Root[T]{root{heap: h}}
	stacks.Callers(r.box.CreatedAt[:])
	return r
}

// Named gives a new root the name that snapshots show, and returns it. By
// default they show where it was created.
func (r *Root[T]) Named(name string) *Root[T] {
	r.box.Name = name
	return r
}

// Load returns the root's value.
func (r *Root[T]) Load(s *Scope) (v T) {
	if value := inlineRoot(peekRoot, &r.root, s, nil, peekRootSlow); value != nil {
		v = *(*T)(value)
	}
	return v
}

// Store replaces the root's value.
func (r *Root[T]) Store(s *Scope, v T) {
	*(*T)(inlineRoot(editRoot, &r.root, s, (*T)(nil), editRootSlow)) = v
}

// Release drops the root's value, after which the root cannot be used. It
// needs no scope, and releasing again does nothing.
func (r *Root[T]) Release() { r.heap.roots.Boxes.Release(&r.box) }

func (r *root) String() string { return r.box.DisplayName() }

func (r *root) requireUsable(h *Heap) {
	if r.heap != h || r.box.IsReleased.Load() {
		panic(UsageError{cause: ErrReleased})
	}
}

// peekRootSlow returns nil for a root that has not been stored to.
func peekRootSlow(r *root, s *Scope, _ layout.PointerType) unsafe.Pointer {
	r.requireUsable(s.requireOpen())
	return nil
}

func editRootSlow(r *root, s *Scope, t layout.PointerType) unsafe.Pointer {
	h := s.requireWriter()
	r.requireUsable(h)
	if r.box.Ref == 0 {
		return r.allocateBox(s, t)
	}
	return s.edit(r.box.Ref, 0)
}

func (r *root) allocateBox(s *Scope, t layout.PointerType) unsafe.Pointer {
	h := r.heap
	h.admitRecord(roots.BoxRecordSize, func() {})
	box := s.allocateValue(t, fixed)
	payload := unsafe.Add(box.header, object.WordSize)
	h.space.Region(box.ref).BoxCount++
	h.roots.Boxes.Attach(&r.box, box.ref, object.Address(payload))
	return payload
}

// removeReleasedRoots requires metadataMu.
func (h *Heap) removeReleasedRoots() {
	for _, box := range h.roots.Boxes.RemoveReleased() {
		h.space.Region(box).BoxCount--
		h.unfix(box)
		h.schedule.periodicMultiple = policy.MinPeriodicMultiple // old data has probably become garbage
	}
}
