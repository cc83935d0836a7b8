// Package region manages the memory of one heap.
//
// A region is one block from the heap's allocator. A young region is filled from
// its start, and freed whole. An old region has two bitmaps with a bit for each
// word: Used covers every word of every object, so its runs of zeros are the
// holes, and Unmarked covers the objects that the marker has yet to reach.
//
// Between cycles the two bitmaps are equal. During a cycle:
//
//  1. The marker clears the Unmarked bits of each object that it reaches. It never
//     touches Used, so it shares no word with the allocator.
//  2. Allocation sets only Used, so a new object counts as marked.
//  3. The sweep subtracts Unmarked from Used, without touching the objects, and
//     lists the region for reuse (sweep.go).
//  4. An Allocator starts a new epoch in it, and bumps through its holes
//     (allocator.go).
package region

import "github.com/offheap/offheap/gc/internal/object"

// The sizes of regions and of the objects in them.
const (
	MinSize = 2 << 10
	MaxSize = object.WordSize << object.OffsetBits

	// MinObjectsPerRegion bounds the fraction of a region that is wasted at its end.
	MinObjectsPerRegion = 8
	// MaxSmallObjectSize is the size of the largest object that can share a region.
	MaxSmallObjectSize = MaxSize / MinObjectsPerRegion
	// LargeSpaceThreshold is the size above which statistics list an object separately.
	LargeSpaceThreshold = 85_000
)

// A Generation is the age of a region's objects.
type Generation uint8

// The generations.
const (
	Gen0 Generation = iota
	Gen1
	Gen2
)

// A Region is one block of objects.
type Region struct {
	First object.Ref // offset 0, in the current epoch
	Base  object.Address
	Size  int
	Live  int // bytes in objects that have not been found dead

	// Only an old region has bitmaps. A large object covers at most
	// MaxSmallObjectSize bytes of them.
	Used, Unmarked Bitmap

	PinnedCount, FixedCount int32
	BoxCount                int32 // the fixed objects that belong to a gc.Root
	EvacuationOrder         EvacuationOrder
	Generation              Generation
	IsLarge                 bool

	// No object below StepStart was allocated in the step numbered StepSerial.
	StepSerial uint64
	StepStart  object.Ref

	needsEpoch   bool // objects have been freed in the current epoch
	needsSweep   bool
	isInSnapshot bool // it existed at the last BeginMarking
	bitmaps      *bitmapPair
	block        []byte // keeps the memory alive if the allocator uses Go's heap
}

// An EvacuationOrder is the position of a region among a cycle's candidates.
type EvacuationOrder int32

// NotEvacuated is the order of a region that is not a candidate.
const NotEvacuated EvacuationOrder = 1<<31 - 1

// HasImmovableObjects reports whether an object in r is pinned or fixed.
func (r *Region) HasImmovableObjects() bool { return r.PinnedCount+r.FixedCount > 0 }

// FreeBytes returns the number of bytes that hold no object.
func (r *Region) FreeBytes() int { return r.Size - r.Live }

// IsEpochExhausted reports whether r's holes can no longer be reused.
func (r *Region) IsEpochExhausted() bool { return r.needsEpoch && r.First.Epoch() == object.MaxEpoch }

// BitmapLength returns the number of words in a bitmap of r.
func (r *Region) BitmapLength() int {
	size := min(r.Size, MaxSize)
	if r.IsLarge {
		size = min(size, MaxSmallObjectSize)
	}
	return (size/object.WordSize + 63) / 64
}

// BitRange returns the bits that cover the object r, which has the given shape.
func BitRange(r object.Ref, shape object.Shape) (from, to int) {
	from = r.Offset() - shape.PrefixSize()/object.WordSize
	return from, from + min(shape.Size(), MaxSmallObjectSize)/object.WordSize
}

// Objects yields each object of r that has not been swept.
func (r *Region) Objects(yield func(object.Ref, object.Address) bool) { r.newWalk().All(yield) }

func (r *Region) newWalk() ObjectWalk {
	if r.Used == nil {
		return ObjectWalk{r.First, r.Base, nil, min(r.Live, MaxSize) / object.WordSize}
	}
	return NewObjectWalk(r.First, r.Base, r.Used)
}

// UnmarkedObjects yields the objects of an old region that are not marked.
func (r *Region) UnmarkedObjects(yield func(object.Ref, object.Address) bool) {
	NewObjectWalk(r.First, r.Base, r.Unmarked).All(yield)
}

// An ObjectWalk finds the objects of a region from their headers.
type ObjectWalk struct {
	first     object.Ref // supplies the region number
	base      object.Address
	bitmap    Bitmap // nil if there are no holes
	wordCount int
}

// NewObjectWalk returns a walk over the objects that bitmap covers.
func NewObjectWalk(first object.Ref, base object.Address, bitmap Bitmap) ObjectWalk {
	return ObjectWalk{first, base, bitmap, len(bitmap) * 64}
}

// All yields the objects. The loop may clear the bits of whole objects.
func (w ObjectWalk) All(yield func(object.Ref, object.Address) bool) {
	for offset := 0; ; {
		if w.bitmap != nil {
			offset = w.bitmap.NextSet(offset)
		}
		if offset >= w.wordCount {
			return
		}
		r, address := object.Locate(w.first&^object.OffsetMask+object.Ref(offset), w.base+object.Address(offset)*object.WordSize)
		if !yield(r, address) {
			return
		}
		offset += address.Shape().Size() / object.WordSize
	}
}

// IsAllocated reports whether the memory of the object ref has not been found free.
func (r *Region) IsAllocated(ref object.Ref) bool {
	return r.Used == nil || r.Used.Has(ref.Offset()) && (!r.needsSweep || !r.Unmarked.Has(ref.Offset()))
}

// IsKnownDead reports whether a cycle has found the intact object ref unreachable. Unlike
// IsAllocated, it is right for an object that is not in the bitmap yet.
func (r *Region) IsKnownDead(ref object.Ref) bool {
	hasFreedInEpoch := ref.Epoch() != r.First.Epoch() || r.needsEpoch || r.needsSweep
	return hasFreedInEpoch && !r.IsAllocated(ref)
}

func (r *Region) createBitmaps() {
	length := r.BitmapLength()
	r.bitmaps = acquireBitmapPair(length * 64)
	r.Used, r.Unmarked = r.bitmaps.words[:length], r.bitmaps.words[length:2*length]
}
