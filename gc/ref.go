package gc

import (
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
)

// A Ref refers to a T in a heap. The zero Ref is nil. Within a step, two Refs
// are == if they refer to the same object.
type Ref[T any] struct {
	_   [0]*T      // forbids converting a Ref[A] to a Ref[B]
	ref object.Ref `layout:"inline"`
}

// A Reference is a value that refers to one object: a [Ref], [String], [Slice],
// map, [Array] or [Handle]. A [Value] is one too, and counts as nil unless it holds an object.
type Reference interface{ objectRef() object.Ref }

func (r Ref[T]) objectRef() object.Ref { return r.ref }

// New stores v in a new object.
func New[T any](s *Scope, v T) Ref[T] {
	o := inlineNew(bumpObject, s, (*T)(nil), object.Ref(max(unsafe.Sizeof(v), 1)+2*object.WordSize-1)/object.WordSize)
	*(*T)(unsafe.Add(o.header, object.WordSize)) = v
	return Ref[T]{ref: o.ref}
}

// IsNil reports whether r refers to nothing.
func (r Ref[T]) IsNil() bool { return r.ref == 0 }

// Load returns a copy of the object.
func (r Ref[T]) Load(s *Scope) T { return *(*T)(s.peek(r.ref)) }

// Store replaces the object's contents.
func (r Ref[T]) Store(s *Scope, v T) { *(*T)(s.edit(r.ref, 0)) = v }

// Peek returns a pointer for reading the object, until the next safepoint.
//
// Nothing may be written through it, except by the methods of a sync/atomic
// number field. Those work in a Read scope too.
func (r Ref[T]) Peek(s *Scope) *T { return (*T)(s.peek(r.ref)) }

// Edit returns a pointer for writing the object, until the next safepoint.
// r.Edit(s).x = f(s) is wrong if f has a safepoint: call f first.
func (r Ref[T]) Edit(s *Scope) *T { return (*T)(s.edit(r.ref, 0)) }
