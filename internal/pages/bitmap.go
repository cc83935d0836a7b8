package pages

import (
	"iter"
	"math/bits"

	"github.com/offheap/offheap/internal/vmem"
)

// A pageRange is the half-open range [start, end) of page indexes in a chunk.
type pageRange struct{ start, end int }

func makePageRange(base vmem.Addr, size int) pageRange {
	return pageRange{getPageIndex(base), getPageIndex(base) + size/Size}
}

func (r pageRange) len() int { return r.end - r.start }

// shrinkToOSPages shrinks r to OS page boundaries. The length may become negative.
func (r pageRange) shrinkToOSPages() pageRange {
	pagesPerOSPage := vmem.PageSize() / Size
	return pageRange{vmem.AlignUp(r.start, pagesPerOSPage), vmem.AlignDown(r.end, pagesPerOSPage)}
}

// iterateWords yields the index of each bitmap word that r overlaps, and r's
// bits in it.
func (r pageRange) iterateWords(yield func(i uint, mask uint64) bool) {
	last, mask := uint(r.end-1), ^uint64(0)<<(uint(r.start)%64)
	for i := uint(r.start) / 64; i <= last/64; i++ {
		if i == last/64 {
			mask &= ^uint64(0) >> (63 - last%64)
		}
		if !yield(i, mask) {
			return
		}
		mask = ^uint64(0)
	}
}

// A bitmap has one bit per page of a chunk.
type bitmap [pagesPerChunk / 64]uint64

func (b *bitmap) isSet(page int) bool { return b[page/64]>>(page%64)&1 != 0 }

func (b *bitmap) set(r pageRange) {
	for i, mask := range r.iterateWords {
		b[i] |= mask
	}
}

func (b *bitmap) clear(r pageRange) {
	for i, mask := range r.iterateWords {
		b[i] &^= mask
	}
}

// countSet returns the number of set bits in r, and the index after the last one.
func (b *bitmap) countSet(r pageRange) (count, end int) {
	end = r.start
	for i, mask := range r.iterateWords {
		if word := b[i] & mask; word != 0 {
			count += bits.OnesCount64(word)
			end = int(i)*64 + bits.Len64(word)
		}
	}
	return count, end
}

// A PageMask has one bit per page of a span of at most [MaxIndexed] bytes.
type PageMask uint16

// MakePageMask returns the pages that overlap size bytes at offset in a span.
func MakePageMask(offset, size int) PageMask {
	return PageMask(1<<((offset+size-1)/Size+1) - 1<<(offset/Size))
}

// Count returns the number of pages in m.
func (m PageMask) Count() int { return bits.OnesCount16(uint16(m)) }

// iterateRanges yields each run of consecutive pages in m, for a span at base.
func (m PageMask) iterateRanges(base vmem.Addr) iter.Seq[pageRange] {
	return func(yield func(pageRange) bool) {
		for remaining := m; remaining != 0; {
			first := bits.TrailingZeros16(uint16(remaining))
			count := bits.TrailingZeros16(^uint16(remaining >> first))
			if !yield(makePageRange(base.Add(first*Size), count*Size)) {
				return
			}
			remaining &^= MakePageMask(first*Size, count*Size)
		}
	}
}
