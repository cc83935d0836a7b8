package gc

import (
	"iter"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
)

// A Slice is a length and a reference to elements in a heap. As with a Go slice,
// copies share the elements, and the zero Slice is empty.
type Slice[T any] struct {
	_    [0]*T
	ref  object.Ref `layout:"inline"`
	size lengthAndCapacity
}

// A lengthAndCapacity packs a slice's length above some or all of its spare capacity,
// so that an append rarely has to compute the capacity from the header.
type lengthAndCapacity uint64

const (
	extraCapacityBits                   = 28
	maxExtraCapacity                    = 1<<extraCapacityBits - 1
	lengthUnit        lengthAndCapacity = 1 << extraCapacityBits
)

func packSize(length, spare int) lengthAndCapacity {
	return lengthAndCapacity(length)*lengthUnit | lengthAndCapacity(min(spare, maxExtraCapacity))
}

func (size lengthAndCapacity) length() int { return int(size >> extraCapacityBits) }
func (size lengthAndCapacity) spare() int  { return int(size & maxExtraCapacity) }

func (v Slice[T]) objectRef() object.Ref { return v.ref }

// MakeSlice returns n zero elements.
func MakeSlice[T any](s *Scope, n int) Slice[T] { return makeSlice[T](s, n, n, movable) }

func makeSlice[T any](s *Scope, length, capacity int, where placement) Slice[T] {
	element := lookUpHeader[T]()
	if capacity == 0 {
		s.requireWriter()
		return Slice[T]{}
	}
	r, _ := s.allocateArray(element, sizeOf[T](), capacity, where, true)
	return Slice[T]{ref: r, size: packSize(length, capacity-length)}
}

// SliceOf copies values into the heap.
func SliceOf[T any](s *Scope, values ...T) Slice[T] {
	v := MakeSlice[T](s, len(values))
	v.copyIn(s, 0, values)
	return v
}

// Len returns the number of elements.
func (v Slice[T]) Len(*Scope) int { return v.size.length() }

// Cap returns how many elements fit before [Slice.Append] must reallocate.
func (v Slice[T]) Cap(s *Scope) int {
	if v.ref == 0 {
		return 0
	}
	return s.resolve(v.ref).Shape().Length / max(sizeOf[T](), 1)
}

// At returns element i.
func (v Slice[T]) At(s *Scope, i int) (x T) {
	return *(*T)(inlineElement(peekElement, s, v.ref, v.size, i, int(unsafe.Sizeof(x))))
}

// Set replaces element i.
func (v Slice[T]) Set(s *Scope, i int, x T) {
	*(*T)(inlineElement(editElement, s, v.ref, v.size, i, int(unsafe.Sizeof(x)))) = x
}

// PeekAt returns a pointer for reading element i, as [Ref.Peek] does.
func (v Slice[T]) PeekAt(s *Scope, i int) (p *T) {
	return (*T)(inlineElement(peekElement, s, v.ref, v.size, i, int(unsafe.Sizeof(*p))))
}

// EditAt returns a pointer for writing element i, as [Ref.Edit] does.
func (v Slice[T]) EditAt(s *Scope, i int) (p *T) {
	return (*T)(inlineElement(editElement, s, v.ref, v.size, i, int(unsafe.Sizeof(*p))))
}

// Peek returns the elements for reading, until the next safepoint.
func (v Slice[T]) Peek(s *Scope) []T {
	if v.size < lengthUnit {
		return nil
	}
	return unsafe.Slice((*T)(s.peek(v.ref)), v.size>>extraCapacityBits)
}

// Edit returns the elements for writing, until the next safepoint. If they hold
// references, the next collection scans them all: to change few, use EditAt.
func (v Slice[T]) Edit(s *Scope) []T {
	if v.size.length() == 0 {
		return nil
	}
	s.editRange(v.ref, 0, v.size.length()*sizeOf[T]())
	return v.Peek(s)
}

// Append adds x and returns the longer slice, which like Go's append may or may
// not share its elements with v.
func (v Slice[T]) Append(s *Scope, x T) Slice[T] {
	if v.size.spare() == 0 {
		v = v.Grow(s, 1)
	}
	v.size += lengthUnit - 1
	v.Set(s, v.size.length()-1, x)
	return v
}

// AppendAll is like Append, for many values.
func (v Slice[T]) AppendAll(s *Scope, values ...T) Slice[T] {
	v = v.Grow(s, len(values))
	v.copyIn(s, v.size.length(), values)
	v.size = packSize(v.size.length()+len(values), max(v.size.spare()-len(values), 0))
	return v
}

// Grow returns v with capacity for n more elements.
func (v Slice[T]) Grow(s *Scope, n int) Slice[T] {
	length := v.size.length()
	if uint(n) <= uint(v.size.spare()) {
		return v
	}
	if n < 0 || length+n < 0 {
		s.failForLength(n, 1, 0)
	}
	capacity := v.Cap(s)
	if length+n <= capacity {
		v.size = packSize(length, capacity-length)
		return v
	}
	growth := capacity
	if capacity*sizeOf[T]() > region.MaxSmallObjectSize {
		growth = capacity / 2 // under a limit, keep the spare capacity small
	}
	grown := makeSlice[T](s, length, max(length+n, capacity+growth), movable)
	grown.copyIn(s, 0, v.Peek(s))
	return grown
}

// Truncate returns the first n elements. As in Go, the rest stay in the spare
// capacity, and keep what they refer to alive until they are overwritten.
func (v Slice[T]) Truncate(n int) Slice[T] {
	if uint(n) > uint(v.size.length()) {
		panic(newUsageError("gc: cannot truncate a slice of length %d to %d", v.size.length(), n))
	}
	v.size = packSize(n, v.size.spare()+v.size.length()-n)
	return v
}

// CopyFrom copies values over the elements from index i on, up to the end of the shorter,
// and returns how many it copied. values may be a Peek of any slice, even v.
func (v Slice[T]) CopyFrom(s *Scope, i int, values []T) int {
	if uint(i) > uint(v.size.length()) {
		panic(IndexError{i, v.size.length()})
	}
	count := min(len(values), v.size.length()-i)
	v.copyIn(s, i, values[:count])
	return count
}

// copyIn copies values to the elements from index on, which must be within the capacity.
func (v Slice[T]) copyIn(s *Scope, index int, values []T) {
	s.requireWriter()
	if end := index + len(values); end > index {
		s.writeRange(v.ref, index*sizeOf[T](), end*sizeOf[T](), func() { copy(unsafe.Slice((*T)(s.peek(v.ref)), end)[index:], values) })
	}
}

// All yields each index and element. The loop's body may have safepoints.
func (v Slice[T]) All(s *Scope) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		elements := v.Peek(s)
		if len(elements) == 0 {
			return
		}
		state := s.state
		held, version := state.Iterators.Hold(v.ref), state.version
		defer s.releaseIterator(held)
		for i := range elements {
			if s.state != state || state.version != version {
				elements, version = Slice[T]{ref: s.loadIterator(held), size: v.size}.Peek(s), state.version
			}
			if !yield(i, elements[i]) {
				return
			}
		}
	}
}

// loadIterator returns the current reference of a container that a loop is ranging over.
func (s *Scope) loadIterator(index int) object.Ref {
	s.requireOpen() // an iterator from iter.Pull can outlive its scope
	return s.state.Iterators[index]
}

func (s *Scope) releaseIterator(index int) { s.state.Iterators.Release(index) }
