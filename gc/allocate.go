package gc

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/internal/layout"
)

// allocationState accounts for what the writer allocates from its buffer.
type allocationState struct {
	allocator        *region.Allocator // the source of the buffer; its Next is stale until countBuffer
	allocationBudget int64             // bytes that can be allocated without taking the lock
	uncountedBytes   int64             // allocated, but not yet in the history
	clock            int64             // bytes allocated or charged, by which collections are scheduled
	step             step
}

// A step is what has been allocated since the last safepoint.
type step struct {
	serial      uint64
	bytes       int64
	hasEstimate bool // admit has already measured the garbage in it
}

// A placement specifies whether a new object may move.
type placement uint8

const (
	movable placement = iota
	fixed
)

// Inlining this would make each call of New larger.
//
//go:noinline
func allocateValueSlow(s *Scope, t layout.PointerType) newObject {
	return s.allocateValue(t, movable)
}

// allocateValue returns a new object for a value of the type that t points to.
func (s *Scope) allocateValue(t layout.PointerType, where placement) newObject {
	r, address := s.allocate(mustLookUpType(t).Shape(), where, false)
	return newObject{r, address.Pointer()}
}

// allocate returns a new object. Unless it is zeroed, the caller must set its payload.
func (s *Scope) allocate(shape object.Shape, where placement, zeroed bool) (r object.Ref, address object.Address) {
	size := shape.Size()
	isSmall := where == movable && size <= region.MaxSmallObjectSize
	if isSmall && s.state.Fits(size) {
		r, address = shape.Initialize(s.state.Bump(size))
	} else if h := s.requireWriter(); isSmall && h.findHoleWithoutLock(size) {
		r, address = shape.Initialize(h.bumpHole(size))
	} else {
		return h.allocateSlow(shape, where, zeroed)
	}
	if zeroed {
		clearBody(address, shape)
	}
	return r, address
}

func clearBody(address object.Address, shape object.Shape) {
	clear((address + object.WordSize).Bytes(shape.Size() - shape.PrefixSize() - object.WordSize))
}

// allocateArray returns a new array of count values that each have the header element.
func (s *Scope) allocateArray(element object.Header, elementSize, count int, where placement, zeroed bool) (object.Ref, object.Address) {
	overflow, length := bits.Mul64(uint64(count), uint64(max(elementSize, 1)))
	if overflow != 0 || length > object.MaxLength {
		s.failForLength(count, overflow, length)
	}
	return s.allocate(object.NewArrayShape(element, int(length)), where, zeroed)
}

func (s *Scope) failForLength(count int, overflow, length uint64) {
	h := s.requireWriter()
	switch {
	case count < 0:
		h.unwind(h.newAllocError(0, fmt.Errorf("%w: negative length %d", ErrInvalid, count)))
	case overflow != 0 || length > math.MaxInt64:
		h.unwind(h.newAllocError(0, fmt.Errorf("%w: the size of %d elements overflows", ErrOutOfMemory, count)))
	default:
		h.unwind(h.newAllocError(int64(length), fmt.Errorf("%w: an object must be under 64 GiB", ErrOutOfMemory)))
	}
}

// findHoleWithoutLock reports whether size bytes can be pretenured in the current region.
// Holes are often small, so this is the common miss of the fast path.
func (h *Heap) findHoleWithoutLock(size int) bool {
	if !h.collector.IsPretenuring() {
		return false
	}
	h.countBuffer()
	allocator := h.space.OldAllocator(size)
	return int64(size) <= h.allocationBudget && (allocator.Fits(size) || h.space.AdvanceToHole(allocator, size))
}

// bumpHole allocates the bytes that findHoleWithoutLock has found.
func (h *Heap) bumpHole(size int) (object.Ref, object.Address) {
	allocator := h.space.OldAllocator(size)
	start, address := allocator.Bump(size)
	h.countAllocated(int64(size))
	h.addToStep(allocator.Region, start, int64(size))
	h.loadBuffer()
	return start, address
}

// loadBuffer gives the writer the rest of the allocator's hole, up to allocationBudget.
func (h *Heap) loadBuffer() {
	source, buffer := h.allocator, &h.writer.Buffer
	buffer.Next, buffer.BiasedBase = source.Next, source.BiasedBase
	buffer.End = source.Next + min(source.End-source.Next, object.Ref(max(h.allocationBudget, 0)/object.WordSize))
}

// countBuffer accounts for what the writer has allocated since loadBuffer.
func (h *Heap) countBuffer() {
	state, start := &h.writer, h.allocator.Next
	h.countAllocated(int64(state.Next-start) * object.WordSize)
	h.allocator.Next = state.Next
	if state.stepStart != sameStep {
		start, state.stepStart = state.stepStart, sameStep
		h.step = step{serial: h.step.serial + 1}
		h.collector.StepRoots.IsRecording = false
	}
	if state.Next != start {
		h.addToStep(h.allocator.Region, start, int64(state.Next-start)*object.WordSize)
	}
}

// countAllocated counts bytes that are within allocationBudget.
func (h *Heap) countAllocated(size int64) {
	h.clock += size
	h.uncountedBytes += size
	h.allocationBudget -= size
	if h.sites != nil {
		h.sites.skip(size)
	}
}

func (h *Heap) addToStep(holder *region.Region, start object.Ref, size int64) {
	h.step.bytes += size
	if holder.StepSerial != h.step.serial || start < holder.StepStart { // a smaller size class may fill earlier holes
		holder.StepSerial, holder.StepStart = h.step.serial, start
	}
}

func (h *Heap) countUnflushedBytes() int64 {
	return h.uncountedBytes + int64(h.writer.Next-h.allocator.Next)*object.WordSize
}

// allocateSlow checks the limit, and takes a region if it needs one.
func (h *Heap) allocateSlow(shape object.Shape, where placement, zeroed bool) (object.Ref, object.Address) {
	h.lockAndFlush()
	defer h.refillAndUnlock()
	size := int64(shape.Size())
	h.admit(size)

	if where == fixed {
		shape.Header |= object.Fixed
	}
	r, address, err := h.allocateInRegion(shape, zeroed)
	if err != nil && h.collectForAllocator() {
		r, address, err = h.allocateInRegion(shape, zeroed)
	}
	if err != nil {
		h.schedule.isFullCollectionRequested = true
		h.unwind(h.newAllocError(size, err))
	}

	h.clock += size
	h.history.countAllocated(size)
	h.addToStep(h.space.Region(r), r, size)
	if where == fixed {
		h.space.AddImmovable(r, 0, +1)
	}
	if shape.Header&object.Array == 0 && !h.collector.IsPretenuring() { // an array starts with no references
		h.collector.LogNewObject(r, address)
	}
	if h.sites != nil {
		h.sites.count(&h.roots.Cleanups, r, shape)
	}
	return r, address
}

func (h *Heap) allocateInRegion(shape object.Shape, zeroed bool) (object.Ref, object.Address, error) {
	size := shape.Size()
	allocator, generation := h.chooseAllocator(shape)
	isLarge := size > region.MaxSmallObjectSize
	if isLarge || !allocator.Fits(size) && (generation != region.Gen2 || !h.space.FindHole(allocator, size)) {
		if h.admitGrowth(int64(size)) {
			return h.allocateInRegion(shape, zeroed)
		}
		if h.clock > h.schedule.dueClock+int64(h.space.YoungRegionSize) || h.collector.IsPretenuring() {
			h.reschedule() // the region size increases during a long step
		}
		if err := h.space.Blocks.AcquireCopyReserve(h.space.YoungRegionSize); err != nil {
			return 0, 0, err
		}
		// In stress mode as much as possible shares regions, so that it moves.
		if isLarge || size > h.space.YoungRegionSize/region.MinObjectsPerRegion && h.stress == nil {
			return h.allocateLarge(shape, generation, zeroed)
		}
		if generation == region.Gen0 { // a nursery is a number of whole regions
			h.clock += int64(allocator.End-allocator.Next) * object.WordSize
		}
		if err := h.space.Grow(allocator, size, generation); err != nil {
			return 0, 0, err
		}
	}
	r, address := shape.Initialize(allocator.Bump(size))
	h.space.Flush(allocator)
	if zeroed {
		clearBody(address, shape)
	}
	return r, address, nil
}

func (h *Heap) chooseAllocator(shape object.Shape) (*region.Allocator, region.Generation) {
	switch {
	case shape.Header&object.Fixed != 0:
		return &h.space.Fixed, region.Gen2
	case h.collector.IsPretenuring():
		return h.space.OldAllocator(shape.Size()), region.Gen2
	default:
		return &h.space.Nursery, region.Gen0
	}
}

func (h *Heap) allocateLarge(shape object.Shape, generation region.Generation, zeroed bool) (object.Ref, object.Address, error) {
	if shape.Size() > region.LargeSpaceThreshold && shape.Header&object.Traced != 0 {
		generation = region.Gen2 // a young collection would have to scan all of it at once
	}
	holder, err := h.space.AllocateLarge(shape.Size(), generation, zeroed)
	if err != nil {
		return 0, 0, err
	}
	r, address := shape.Initialize(holder.First, holder.Base)
	return r, address, nil
}
