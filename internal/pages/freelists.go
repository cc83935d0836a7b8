package pages

import (
	"math/bits"

	"github.com/offheap/offheap/internal/vmem"
)

// freeLists are segregated lists of free spans that find a close fit in constant
// time, as in TLSF (Masmano and others, 2004). There is one list for each page
// count below 32, and above that 16 for each power of two.
type freeLists struct {
	lists    [listCount]List
	nonEmpty [listCount / 64]uint64
}

const listCount = 192

// getListIndex returns the index of the list for spans of pageCount pages.
func getListIndex(pageCount int) int {
	shift := bits.Len(uint(pageCount)|16) - 5
	return shift*16 + pageCount>>shift
}

func (f *freeLists) add(s *Span) {
	i := getListIndex(int(s.pageCount))
	f.lists[i].Push(s)
	f.nonEmpty[i/64] |= 1 << (i % 64)
}

func (f *freeLists) remove(s *Span) {
	i := getListIndex(int(s.pageCount))
	f.lists[i].Remove(s)
	if f.lists[i].First == nil {
		f.nonEmpty[i/64] &^= 1 << (i % 64)
	}
}

// findAligned returns a span that contains size bytes at a multiple of align, or
// nil. It tries the closest fit first; otherwise an aligned block could never
// reuse the hole left by another of the same size.
func (f *freeLists) findAligned(size, align int) *Span {
	if s := f.findAtLeast(size / Size); s == nil || vmem.AlignUp(s.base, align).Add(size) <= s.end() {
		return s
	}
	return f.findAtLeast((size + align - Size) / Size)
}

// findAtLeast returns a span of at least pageCount pages, or nil.
func (f *freeLists) findAtLeast(pageCount int) *Span {
	i := getListIndex(pageCount)
	if s := f.lists[i].First; s != nil && int(s.pageCount) >= pageCount {
		return s
	}
	for i++; i < listCount; i += 64 - i%64 {
		if larger := f.nonEmpty[i/64] >> (i % 64); larger != 0 {
			return f.lists[i+bits.TrailingZeros64(larger)].First
		}
	}
	return nil
}
