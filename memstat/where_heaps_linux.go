package memstat

import (
	"cmp"
	"iter"
	"slices"

	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/registry"
)

// nestedUsage is the memory that heaps have allocated from an allocator outside
// this module.
type nestedUsage struct{ size, resident int64 }

// A heapRange is an address range of a heap that is not nested.
type heapRange struct {
	span      procmem.Span
	partIndex int
}

// measureHeaps returns a part for each heap, oldest first, and takes their
// resident bytes from the pools of space. A nested heap's bytes are taken from
// the heap whose range contains them, or else are also counted in nested.
func measureHeaps(space *addressSpace) (parts []Part, nested [poolCount]nestedUsage) {
	var outerRanges, nestedRanges []heapRange
	for _, source := range registry.All() {
		if source.Ranges == nil {
			continue
		}
		stats, ranges := source.Stats(registry.Totals), &outerRanges
		if stats.Nested {
			ranges = &nestedRanges
		}
		for _, r := range source.Ranges() {
			span := procmem.Span{Start: procmem.Addr(r.Start), End: procmem.Addr(r.Start.Add(r.Size))}
			*ranges = append(*ranges, heapRange{span, len(parts)})
		}
		parts = append(parts, Part{Kind: OffHeap, Name: stats.Name})
	}
	slices.SortFunc(outerRanges, func(a, b heapRange) int { return cmp.Compare(a.span.Start, b.span.Start) })

	pages := openPageMap()
	defer pages.close()
	for _, r := range outerRanges {
		for kind, span := range space.splitByMapping(r.span) {
			parts[r.partIndex].Bytes += space.pools[kind].takeBytes(pages.countResidentBytes(span))
		}
	}
	for _, r := range nestedRanges {
		outerIndex, inOuterHeap := slices.BinarySearchFunc(outerRanges, r.span.Start,
			func(outer heapRange, address procmem.Addr) int { return compareToAddress(outer.span, address) })
		for kind, span := range space.splitByMapping(r.span) {
			bytes := pages.countResidentBytes(span)
			if inOuterHeap {
				outer := &parts[outerRanges[outerIndex].partIndex]
				bytes = min(bytes, outer.Bytes)
				outer.Bytes -= bytes
			} else {
				bytes = space.pools[kind].takeBytes(bytes)
				nested[kind].size += span.Len()
				nested[kind].resident += bytes
			}
			parts[r.partIndex].Bytes += bytes
		}
	}
	return parts, nested
}

// splitByMapping yields the intersection of span with each mapping that has
// resident pages, and its pool.
func (space *addressSpace) splitByMapping(span procmem.Span) iter.Seq2[poolKind, procmem.Span] {
	return func(yield func(poolKind, procmem.Span) bool) {
		first, _ := slices.BinarySearchFunc(space.mappings, span.Start,
			func(m procmem.Mapping, address procmem.Addr) int { return compareToAddress(m.Span, address) })
		for _, m := range space.mappings[first:] {
			if m.Start >= span.End {
				return
			}
			overlap := procmem.Span{Start: max(span.Start, m.Start), End: min(span.End, m.End)}
			if m.Resident > 0 && !yield(space.classifyAddress(m, overlap.Start), overlap) {
				return
			}
		}
	}
}
