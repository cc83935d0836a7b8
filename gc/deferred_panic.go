package gc

import (
	"fmt"

	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/internal/registry"
)

// raiseDeferredPanic panics if a collection has found a bug in the mutator. That must
// wait until the collection is over, and the heap is consistent.
func (h *Heap) raiseDeferredPanic() {
	allocatorPanic, deadReference, other := h.space.AllocatorPanic, h.collector.DeadReference, h.callbacks.deferredPanic
	h.space.AllocatorPanic, h.collector.DeadReference, h.callbacks.deferredPanic = nil, nil, nil
	switch {
	case allocatorPanic != nil:
		panic(allocatorPanic)
	case deadReference != nil:
		holder := "a Local"
		if deadReference.Holder != 0 {
			holder = inspect.DescribeField(deadReference.Holder, deadReference.Offset)
		}
		panic(newUsageError("%w; the collector found it stored in %s%s", ErrDeadRef, holder, h.describeOwner(deadReference.Target)))
	case other != nil:
		panic(other)
	}
}

// describeOwner names the heap in which the invalid reference r was used, and the heap
// that it belongs to if there is one.
func (h *Heap) describeOwner(r object.Ref) string {
	for owner := range registry.Owners[Heap]() {
		if owner != h && owner.containsRef(r) {
			return fmt.Sprintf(" (in heap %q; the reference belongs to heap %q)", h.name, owner.name)
		}
	}
	return fmt.Sprintf(" (in heap %q)", h.name)
}

func (h *Heap) containsRef(r object.Ref) bool {
	h.metadataMu.Lock()
	defer h.metadataMu.Unlock()
	return h.space.Entry(r).Contains(r)
}
