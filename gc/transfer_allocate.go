package gc

import (
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/region"
)

// maxSmallLength is the longest payload for which a loop is faster than a call. It has no cards.
const maxSmallLength = 24 * object.WordSize

// A payloadBlock is the unit in which a small payload is initialized, with no branch on its
// length. The excess goes to the free part of the allocation buffer, which nothing reads.
type payloadBlock [64]byte

// fitsSmall reports whether bumpSmall can allocate a payload of length bytes, with space for a
// payloadBlock after it.
func (state *scopeState) fitsSmall(length int) bool {
	return uint(length-1) < maxSmallLength && state.Next+object.Ref(length+len(payloadBlock{}))/object.WordSize+1 < state.End
}

// bumpSmall returns a new object and its payload, which the caller must initialize.
//
//go:nocheckptr
func (state *scopeState) bumpSmall(header object.Header, length int) (r object.Ref, payload unsafe.Pointer) {
	r = state.Next
	state.Next += object.Ref(length+2*object.WordSize-1) / object.WordSize
	payload = unsafe.Add(nil, state.BiasedBase+object.Address(r+1)*object.WordSize)
	*(*object.Header)(unsafe.Add(payload, -object.WordSize)) = header | object.Header(r)<<object.CheckShift
	return
}

// allocateZeroed returns a new zero object, which can be written with no barrier for the rest of the step.
//
//go:nocheckptr
func (s *Scope) allocateZeroed(shape object.Shape) (object.Ref, unsafe.Pointer) {
	if !s.state.fitsSmall(shape.Length) {
		return s.allocateZeroedSlow(shape)
	}
	r, payload := s.state.bumpSmall(shape.Header, shape.Length)
	for offset := 0; offset < shape.Length; offset += len(payloadBlock{}) {
		*(*payloadBlock)(unsafe.Add(payload, offset)) = payloadBlock{}
	}
	return r, payload
}

func (s *Scope) allocateZeroedSlow(shape object.Shape) (object.Ref, unsafe.Pointer) {
	r, address := s.allocate(shape, movable, true)
	const tracedArray = object.Traced | object.Array // allocate has logged any other object that needs it
	if h := s.state.heap; shape.Header&tracedArray == tracedArray && h.space.Flags(r)&region.NeedsBarrier != 0 && !h.collector.IsPretenuring() {
		s.editRange(r, 0, shape.Length)
	}
	return r, (address + object.WordSize).Pointer()
}

// allocateElements is allocateZeroed for an array of count values, which must not be 0.
func (s *Scope) allocateElements(element *object.Type, count int) (object.Ref, unsafe.Pointer) {
	if count > object.MaxLength>>16 || element.Size >= 1<<16 { // the product may be too large
		s.requireArrayLength(count, int(element.Size))
	}
	return s.allocateZeroed(object.NewArrayShape(element.Header, count*int(element.Size)))
}

func (s *Scope) requireArrayLength(count, elementSize int) {
	if count > object.MaxLength/elementSize {
		s.failForLength(count, 1, 0)
	}
}

// allocateValueArray returns an Array of length nil elements, and those elements.
func (s *Scope) allocateValueArray(length int) (Array, []Value) {
	if length == 0 {
		return Array{New(s, Slice[Value]{})}, nil
	}
	r, payload := s.allocateElements(valueType, length)
	return Array{New(s, Slice[Value]{ref: r, size: packSize(length, 0)})}, unsafe.Slice((*Value)(payload), length)
}

var valueType = mustLookUpType((*Value)(nil))

// requireAvailable unwinds unless size more bytes fit within the heap's limit. It bounds
// buffers on Go's heap for data that is yet to be allocated.
func (s *Scope) requireAvailable(size int64) {
	if h := s.requireWriter(); h.limit.Load() != 0 {
		h.withMetadataLock(func() { h.admit(size) })
	}
}

// promoteInitialData is called after a transfer. What fills a heap before its first collection
// almost always survives, so it is promoted in place, which saves that collection a copy of it.
func (s *Scope) promoteInitialData() {
	if h := s.state.heap; h.schedule.lastYoungClock == 0 && h.clock >= 2*policy.MinNursery && h.stress == nil && !h.collector.IsPretenuring() {
		h.withMetadataLock(func() { h.collector.SetPretenuring(true) }) // until that collection
	}
}
