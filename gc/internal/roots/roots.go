// Package roots holds every reference into a heap that is stored outside it:
// locals, iterators, pins, and the objects of finalizers and handles.
//
// A fixed object is a root too, but it is found through its header. The value of
// a gc.Root is stored in one, so the write barrier covers it.
package roots

import "github.com/offheap/offheap/gc/internal/object"

// A Stack holds the roots of one scope.
type Stack struct {
	Locals    Locals
	Iterators Iterators
}

// A Set holds the roots of a heap.
type Set struct {
	*Stack   // the writer's
	Boxes    Boxes
	Pins     Pins
	Cleanups Cleanups
	Handles  Handles
}

// The bytes of Go's heap that each record takes, including its table entry.
const (
	BoxRecordSize     = 96
	PinRecordSize     = 56
	CleanupRecordSize = 48
	HandleRecordSize  = 40 // in addition to its cleanup

	// UncountedBytes is the size of the records that a limit ignores, so that a
	// full heap still has some locals.
	UncountedBytes = 32 << 10
)

// RecordBytes returns the memory that the set takes on Go's heap.
func (s *Set) RecordBytes() int64 {
	return int64(s.Locals.End) + int64(len(s.Boxes.byRef))*BoxRecordSize + int64(len(s.Pins.All))*PinRecordSize +
		int64(s.Cleanups.count)*CleanupRecordSize + int64(s.Handles.count())*HandleRecordSize
}

// A Kind specifies why a reference is a root.
type Kind uint8

// The kinds of root that a Set holds.
const (
	LocalRoot Kind = iota
	PinRoot
	FinalizerRoot // its finalizer is due
)

// All yields every strong root in the set. It may yield nil references.
func (s *Set) All(yield func(object.Ref, Kind) bool) {
	for _, value := range s.Locals.Entries(0, s.Locals.Top) {
		for slot := range value.Slots {
			if !yield(*slot.Slot(), LocalRoot) {
				return
			}
		}
	}
	for _, r := range s.Iterators {
		if !yield(r, LocalRoot) {
			return
		}
	}
	for r := range s.Pins.Objects {
		if !yield(r, PinRoot) {
			return
		}
	}
	for cleanup := range s.Cleanups.DueFinalizers {
		if !yield(cleanup.Target, FinalizerRoot) {
			return
		}
	}
}

// Iterators holds the containers that loops are ranging over. They are apart from
// the locals, so that a loop body can release locals that were held before the loop.
type Iterators []object.Ref

// releasedIterator is not an object, and is never held.
const releasedIterator object.Ref = 1

// Hold stores r, and returns its index.
func (s *Iterators) Hold(r object.Ref) int {
	*s = append(*s, r)
	return len(*s) - 1
}

// Release frees an index. Indexes may be released in any order, as by [iter.Pull].
func (s *Iterators) Release(index int) {
	held := *s
	if index >= len(held) { // its scope has ended
		return
	}
	held[index] = releasedIterator
	for len(held) > 0 && held[len(held)-1] == releasedIterator {
		held = held[:len(held)-1]
	}
	*s = held
}

// ScanRange returns the references that are held.
func (s Iterators) ScanRange() object.ScanRange {
	if len(s) == 0 {
		return object.ScanRange{Stride: object.WordSize}
	}
	return object.NewSlotRange(object.AddressOf(&s[0]), len(s))
}
