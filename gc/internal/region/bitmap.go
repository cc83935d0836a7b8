package region

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// A Bitmap has one bit for each word of a region.
type Bitmap []uint64

// Has reports whether a bit is set.
func (b Bitmap) Has(index int) bool { return b[uint(index)/64]>>(uint(index)%64)&1 != 0 }

// SetRange sets the bits in [from, to), which must not be empty.
func (b Bitmap) SetRange(from, to int) {
	index, last, mask := uint(from)/64, uint(to-1)/64, ^uint64(0)<<(uint(from)%64)
	for ; index < last; index++ {
		b[index] |= mask
		mask = ^uint64(0)
	}
	b[last] |= mask & (^uint64(0) >> (uint(-to) % 64))
}

// ClearRange clears the bits in [from, to), which must not be empty.
func (b Bitmap) ClearRange(from, to int) {
	index, last, mask := uint(from)/64, uint(to-1)/64, ^uint64(0)<<(uint(from)%64)
	for ; index < last; index++ {
		b[index] &^= mask
		mask = ^uint64(0)
	}
	b[last] &^= mask & (^uint64(0) >> (uint(-to) % 64))
}

// ClaimRange is ClearRange for goroutines that race to clear the same ranges. It reports
// whether this call cleared the first bit, and only then clears the others.
func (b Bitmap) ClaimRange(from, to int) bool {
	first, last, mask := uint(from)/64, uint(to-1)/64, ^uint64(0)<<(uint(from)%64)
	for index := first; index <= last; index, mask = index+1, ^uint64(0) {
		if index == last {
			mask &= ^uint64(0) >> (uint(-to) % 64)
		}
		if previous := atomic.AndUint64(&b[index], ^mask); index == first && previous>>(uint(from)%64)&1 == 0 {
			return false
		}
	}
	return true
}

// NextSet returns the first set bit at or after from, or the number of bits.
func (b Bitmap) NextSet(from int) int { return b.findNext(from, 0) }

// NextClear returns the first clear bit at or after from, or the number of bits.
func (b Bitmap) NextClear(from int) int { return b.findNext(from, ^uint64(0)) }

func (b Bitmap) findNext(from int, invert uint64) int {
	mask := ^uint64(0) << (uint(from) % 64)
	for index := uint(from) / 64; index < uint(len(b)); index++ {
		if word := (b[index] ^ invert) & mask; word != 0 {
			return int(index*64) + bits.TrailingZeros64(word)
		}
		mask = ^uint64(0)
	}
	return len(b) * 64
}

// Count returns the number of set bits.
func (b Bitmap) Count() (count int) {
	for _, word := range b {
		count += bits.OnesCount64(word)
	}
	return count
}

// bitmapPair is the storage of an old region's two bitmaps. It is pooled by size,
// so that a heap in a steady state creates no garbage on Go's heap.
type bitmapPair struct{ words []uint64 }

var bitmapPools [16]sync.Pool

// acquireBitmapPair returns two cleared bitmaps of at least bitCount bits.
func acquireBitmapPair(bitCount int) *bitmapPair {
	sizeClass := bits.Len(uint(bitCount-1) / 64)
	if pair, ok := bitmapPools[sizeClass].Get().(*bitmapPair); ok {
		clear(pair.words)
		return pair
	}
	return &bitmapPair{make([]uint64, 2<<sizeClass)}
}

func (p *bitmapPair) release() { bitmapPools[bits.Len(uint(len(p.words)/2-1))].Put(p) }
