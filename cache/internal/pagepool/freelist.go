package pagepool

import (
	"cmp"
	"slices"

	"github.com/offheap/offheap/internal/vmem"
)

// An Extent is a contiguous range of pages.
type Extent struct {
	Base vmem.Addr
	Size int
}

func (e Extent) end() vmem.Addr { return e.Base.Add(e.Size) }

// A freeList is a set of extents, sorted by address and coalesced.
type freeList struct {
	extents []Extent
	bytes   int64
}

// insert adds e, which must not overlap any extent of the list.
func (l *freeList) insert(e Extent) {
	if e.Size == 0 {
		return
	}
	l.bytes += int64(e.Size)
	first, _ := slices.BinarySearchFunc(l.extents, e.Base, func(other Extent, base vmem.Addr) int {
		return cmp.Compare(other.Base, base)
	})
	last := first
	if last < len(l.extents) && l.extents[last].Base == e.end() {
		e.Size += l.extents[last].Size
		last++
	}
	if first > 0 && l.extents[first-1].end() == e.Base {
		first--
		e = Extent{l.extents[first].Base, l.extents[first].Size + e.Size}
	}
	l.extents = slices.Replace(l.extents, first, last, e)
}

// removeFirstFit removes between minSize and maxSize bytes, at a multiple of
// alignment, from the lowest extent that has them.
func (l *freeList) removeFirstFit(minSize, maxSize, alignment int) (Extent, bool) {
	for i, e := range l.extents {
		base := vmem.AlignUp(e.Base, alignment)
		if available := e.Size - int(base-e.Base); available >= minSize {
			return l.removePart(i, Extent{base, min(available, maxSize)}), true
		}
	}
	return Extent{}, false
}

// removeLast removes up to maxSize bytes from the highest addresses. The list
// must not be empty.
func (l *freeList) removeLast(maxSize int) Extent {
	last := len(l.extents) - 1
	size := min(l.extents[last].Size, maxSize)
	return l.removePart(last, Extent{l.extents[last].end().Add(-size), size})
}

// removePart removes part, which lies within extent i, and returns it.
func (l *freeList) removePart(i int, part Extent) Extent {
	whole := l.extents[i]
	remainders := make([]Extent, 0, 2)
	if part.Base > whole.Base {
		remainders = append(remainders, Extent{whole.Base, int(part.Base - whole.Base)})
	}
	if part.end() < whole.end() {
		remainders = append(remainders, Extent{part.end(), int(whole.end() - part.end())})
	}
	l.extents = slices.Replace(l.extents, i, i+1, remainders...)
	l.bytes -= int64(part.Size)
	return part
}
