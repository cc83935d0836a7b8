package gc

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/roots"
)

// A Pin keeps an object alive and at one address until [Pin.Unpin], across
// safepoints and scopes, so that it can be passed to C or to a system call.
//
// Every young collection visits each pinned object. For data that stays long, prefer
// [NewFixed].
type Pin struct {
	heap   *Heap // nil after Unpin
	record roots.Pin
	bytes  []byte
}

// Pin pins the object. Its references are still traced and updated, however
// they were written.
func (r Ref[T]) Pin(s *Scope) *Pin { return s.pin(r.ref, int(unsafe.Sizeof(*r.Peek(s)))) }

// Pin pins the elements.
func (v Slice[T]) Pin(s *Scope) *Pin { return s.pin(v.ref, v.size.length()*sizeOf[T]()) }

// Pin pins the bytes, which must not be changed.
func (t String) Pin(s *Scope) *Pin { return s.pin(t.objectRef(), t.Len(s)) }

func (s *Scope) pin(r object.Ref, size int) *Pin {
	h := s.requireWriter()
	if r == 0 { // an empty slice or string
		return &Pin{heap: h}
	}
	address := s.keepAllocated(r)
	pin := &Pin{h, roots.Pin{Object: r}, (address + object.WordSize).Bytes(size)}
	isPinned := *address.Header()&object.Pinned != 0
	h.admitRecord(roots.PinRecordSize, func() { h.roots.Pins.Add(&pin.record, isPinned) })
	if !isPinned {
		*address.Header() |= object.Pinned
		h.addImmovable(r, +1, 0)
		h.collector.BeforeOverwrite(address.ScanRange()) // from now on it may be written with no barrier
		h.checkBarrierWork()
	}
	return pin
}

func (h *Heap) addImmovable(r object.Ref, pinnedDelta, fixedDelta int32) {
	h.metadataMu.Lock()
	defer h.metadataMu.Unlock()
	h.space.AddImmovable(r, pinnedDelta, fixedDelta)
}

// Pointer returns the address of the pinned data.
func (p *Pin) Pointer() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(p.Bytes())) }

// Bytes returns the pinned data. It can be used with no scope, until Unpin.
func (p *Pin) Bytes() []byte {
	if p.heap == nil {
		panic(UsageError{cause: ErrReleased})
	}
	return p.bytes
}

// Unpin lets the object move and be freed again, unless it has other pins.
//
// If the heap has been closed, the pinned data is still valid, since a system call may
// be using it. Unpin then takes a nil scope, and frees it. So does dropping the Pin.
func (p *Pin) Unpin(s *Scope) {
	if s == nil {
		p.unpinAfterClose()
		return
	}
	h, r := s.requireWriter(), p.record.Object
	if p.heap != h || r != 0 && !h.roots.Pins.Contains(&p.record) {
		panic(UsageError{cause: ErrReleased})
	}
	p.heap = nil
	if r == 0 {
		return
	}
	address := s.resolve(r)
	s.editRange(r, 0, address.Shape().Length) // it may have been written with no barrier
	if h.roots.Pins.Remove(&p.record) {
		*address.Header() &^= object.Pinned
		h.addImmovable(r, -1, 0)
		h.collector.Shade(r)
	}
}

func (p *Pin) unpinAfterClose() {
	h := p.heap
	if h == nil {
		panic(UsageError{cause: ErrReleased})
	}
	if h.lockIfOpen() {
		h.lock.Unlock()
		panic(newUsageError("gc: Unpin needs a Write scope while heap %q is open", h.name))
	}
	p.heap = nil
	if p.record.Object != 0 {
		h.detachedPins[p.record.Index].release()
	}
}

// A detachedPin keeps one region of a closed heap.
type detachedPin struct {
	resources  *resources
	ref        object.Ref
	isReleased atomic.Bool
}

// detachPins makes each pin of a closed heap responsible for its region.
func (h *Heap) detachPins() {
	for r := range h.roots.Pins.Objects { // a region now counts its pins, not its pinned objects
		h.addImmovable(r, -1, 0)
	}
	for _, pin := range h.roots.Pins.All {
		h.addImmovable(pin.Object, +1, 0)
		detached := &detachedPin{resources: h.resources, ref: pin.Object}
		h.detachedPins = append(h.detachedPins, detached)
		runtime.AddCleanup(pin, (*detachedPin).release, detached) // runs only once the heap has dropped its roots
	}
}

func (p *detachedPin) release() {
	if p.isReleased.Swap(true) {
		return
	}
	p.resources.metadataMu.Lock()
	defer p.resources.metadataMu.Unlock()
	space := p.resources.space
	space.AddImmovable(p.ref, -1, 0)
	if holder := space.Region(p.ref); holder.PinnedCount == 0 {
		space.Free(holder)
	}
}
