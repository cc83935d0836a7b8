package roots

import (
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/internal/stacks"
)

// A Box is the record of a gc.Root, whose value is in a fixed object.
type Box struct {
	// Payload is the object.Address of the value. It is 0 before the first store and
	// after release, so that one comparison sends both cases to the slow path.
	Payload    atomic.Uintptr
	IsReleased atomic.Bool
	Ref        object.Ref
	Name       string
	CreatedAt  [2]uintptr // program counters, in NewRoot and its caller
}

// DisplayName returns the name of b, or else where it was created.
func (b *Box) DisplayName() string {
	if b.Name != "" {
		return b.Name
	}
	frame := stacks.Symbolize(b.CreatedAt[:])[0]
	return fmt.Sprintf("root at %s:%d", filepath.Base(frame.File), frame.Line)
}

// Boxes holds the boxes that have an object.
type Boxes struct {
	byRef map[object.Ref]*Box

	hasReleased atomic.Bool
	mu          sync.Mutex
	released    []object.Ref
}

// Attach sets the object of box to r, whose value is at payload.
func (b *Boxes) Attach(box *Box, r object.Ref, payload object.Address) {
	if b.byRef == nil {
		b.byRef = map[object.Ref]*Box{}
	}
	b.byRef[r], box.Ref = box, r
	box.Payload.Store(uintptr(payload))
	if box.IsReleased.Load() { // concurrently, by another goroutine
		b.Release(box)
	}
}

// Release queues box for RemoveReleased. Any goroutine may call it.
func (b *Boxes) Release(box *Box) {
	box.IsReleased.Store(true)
	if box.Payload.Swap(0) != 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.released = append(b.released, box.Ref)
		b.hasReleased.Store(true)
	}
}

// RemoveReleased removes the released boxes, and returns their objects.
func (b *Boxes) RemoveReleased() []object.Ref {
	if !b.hasReleased.Load() {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	released := b.released
	b.released = nil
	b.hasReleased.Store(false)
	for _, r := range released {
		delete(b.byRef, r)
	}
	return released
}

// Find returns the box whose object is r, or nil.
func (b *Boxes) Find(r object.Ref) *Box { return b.byRef[r] }

// Clear removes every box.
func (b *Boxes) Clear() { b.byRef = nil }

// HasReleased reports whether RemoveReleased would return any object.
func (b *Boxes) HasReleased() bool { return b.hasReleased.Load() }
