package memdebug

import (
	"cmp"
	"slices"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
	"github.com/offheap/offheap/memdebug/internal/counters"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// A liveScan sums the live blocks whose ids exceed afterID. It holds a shard's lock
// only to read records, and symbolizes stacks afterwards.
type liveScan struct {
	d       *Debugger
	afterID uint64

	live, permanent counters.Amount
	leaks           []Leak           // indexed by stack id
	largest         []records.Record // by decreasing size
}

func (scan *liveScan) visitShard(s *shard) {
	for r := range s.table.All() {
		if r.ID() <= scan.afterID {
			continue
		}
		amount := scan.d.sampling.estimate(r.Layout(), r.Size())
		scan.live.Add(amount)
		scan.largest, _ = insertBounded(scan.largest, *r, report.MaxLargest, compareBySizeDescending)
		if r.IsPermanent() {
			scan.permanent.Add(amount)
			continue
		}

		leak := growToIndex(&scan.leaks, r.Stack())
		leak.Blocks += amount.Blocks
		leak.Bytes += amount.Bytes
		var index int
		leak.IDs, index = insertBounded(leak.IDs, r.ID(), report.MaxIDs, cmp.Compare)
		if index == 0 && scan.d.parent.isAccessible(*r) {
			leak.Preview = appendUnsynchronized(leak.Preview[:0], r.Bytes()[:min(r.Size(), report.MaxPreview)])
		}
	}
}

func compareBySizeDescending(a, b records.Record) int {
	if a.Size() != b.Size() {
		return cmp.Compare(b.Size(), a.Size())
	}
	return cmp.Compare(a.ID(), b.ID())
}

// insertBounded inserts v into the sorted list, keeping only the first maxLength items.
// It returns the list and v's index, which is maxLength if v was dropped.
func insertBounded[T any](list []T, v T, maxLength int, compare func(T, T) int) ([]T, int) {
	if len(list) == maxLength && compare(v, list[maxLength-1]) >= 0 {
		return list, maxLength
	}
	i, _ := slices.BinarySearchFunc(list, v, compare)
	return slices.Insert(list[:min(len(list), maxLength-1)], i, v), i
}

// appendUnsynchronized appends b, which its owner may be writing, to preview. A torn
// preview is acceptable, so the read is hidden from the race detector.
//
//go:norace
func appendUnsynchronized(preview, b []byte) []byte {
	for _, c := range b { //nolint:staticcheck // append(preview, b...) would be instrumented in the runtime
		preview = append(preview, c)
	}
	return preview
}

// buildReport returns a report with Leaks, Largest and Kept set.
func (scan *liveScan) buildReport() *Report {
	r, reporter := new(Report), &scan.d.reporter
	for stack, leak := range scan.leaks {
		if leak.Blocks > 0 {
			leak.Stack = reporter.symbolizeCall(records.Call{Stack: stacks.ID(stack)}).Stack
			r.Leaks = append(r.Leaks, leak)
		}
	}
	r.Leaks = report.MergeGroups(r.Leaks)
	for _, record := range scan.largest {
		r.Largest = append(r.Largest, reporter.describeBlock(record))
	}
	if scan.permanent.Blocks > 0 {
		r.Kept = []report.Class{{Reason: "marked as permanent", Blocks: scan.permanent.Blocks, Bytes: scan.permanent.Bytes}}
	}
	return r
}
