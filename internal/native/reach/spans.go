package reach

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
)

// normalizeSpans sorts spans, removes the empty ones and merges those that overlap.
func normalizeSpans(spans []procmem.Span) (merged []procmem.Span) {
	slices.SortFunc(spans, func(a, b procmem.Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, span := range spans {
		switch last := len(merged) - 1; {
		case span.Start >= span.End:
		case last >= 0 && span.Start <= merged[last].End:
			merged[last].End = max(merged[last].End, span.End)
		default:
			merged = append(merged, span)
		}
	}
	return merged
}

// subtractSpans yields the parts of span that are not in excluded, a result of normalizeSpans.
func subtractSpans(span procmem.Span, excluded []procmem.Span) iter.Seq[procmem.Span] {
	return findGaps(span, excluded, func(s procmem.Span) procmem.Span { return s })
}

// subtractBlocks yields the parts of span that are not in blocks, which are in address order.
func subtractBlocks(span procmem.Span, blocks []tables.Block) iter.Seq[procmem.Span] {
	return findGaps(span, blocks, tables.Block.Span)
}

// findUnmappedSpans returns the addresses that are not in mappings, which are in address order.
func findUnmappedSpans(mappings []procmem.Mapping) []procmem.Span {
	return slices.Collect(findGaps(procmem.Span{End: math.MaxUint64}, mappings, func(m procmem.Mapping) procmem.Span { return m.Span }))
}

func findGaps[T any](span procmem.Span, items []T, getSpan func(T) procmem.Span) iter.Seq[procmem.Span] {
	return func(yield func(procmem.Span) bool) {
		start := span.Start
		first := sort.Search(len(items), func(i int) bool { return getSpan(items[i]).End > start })
		for _, item := range items[first:] {
			excluded := getSpan(item)
			if excluded.Start >= span.End {
				break
			}
			if start < excluded.Start && !yield(procmem.Span{Start: start, End: excluded.Start}) {
				return
			}
			start = excluded.End
		}
		if start < span.End {
			yield(procmem.Span{Start: start, End: span.End})
		}
	}
}
