package main

import (
	"flag"
	"io"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/adapters/arrowmem"
	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/memdebug"
)

var pairSize, smallSizes, mixedSizes = []int{64}, generateLogUniformSizes(8, 256), generateLogUniformSizes(16, 2048)

func wrapInDebugger(o memdebug.Options) func(*offheap.Heap) allocator {
	return func(heap *offheap.Heap) allocator { return memdebug.New(heap, o) }
}

func leaveUntracked(heap *offheap.Heap) allocator { return heap }

type arrowChecked struct{ *memory.CheckedAllocator }

func (c arrowChecked) Alloc(size, _ int) ([]byte, error) { return c.Allocate(size), nil }

func wrapInArrowChecker(heap *offheap.Heap) allocator {
	return arrowChecked{memory.NewCheckedAllocator(arrowmem.New(heap))}
}

// compareWithArrow measures Arrow's tracker both on its own allocator and on a Heap.
func compareWithArrow(name string, o memdebug.Options, warmUpCount int, patterns ...pattern) (rows []h.Row) {
	for _, p := range patterns {
		rows = append(rows, h.Row{Name: p.name, Contenders: []h.Contender{
			p.newContender(name, warmUpCount, wrapInDebugger(o)),
			p.newContender("Arrow on Go's heap", 0, func(*offheap.Heap) allocator {
				return arrowChecked{memory.NewCheckedAllocator(memory.NewGoAllocator())}
			}),
			p.newContender("Arrow on Heap", 0, wrapInArrowChecker),
			h.Child("Arrow, 16 frames", func(r *h.Run) { // Arrow reads that setting as the process starts
				testing.Init()
				h.Check(flag.Set("test.benchtime", "100000x"))
				r.Report(h.NsPerOp, float64(testing.Benchmark(p.newBenchmark(0, wrapInArrowChecker)).NsPerOp()))
			}, "ARROW_CHECKED_MAX_RETAINED_FRAMES=16").ExcludeFromRatio(),
			p.newContender("untracked", 0, leaveUntracked).ExcludeFromRatio(),
		}})
	}
	return rows
}

func newTrackingTable() h.Table {
	return h.Table{
		Title: "Tracking",
		Note: "One allocation and one free, at a stack depth of 24. LeakChecks records 16 frames. " +
			"The ratio is to Arrow's CheckedAllocator in its default and fastest setting, which records one.",
		Goals: []h.Goal{{Metric: h.NsPerOp, Each: h.AtLeast(10)}},
		Rows: compareWithArrow("LeakChecks", memdebug.LeakChecks(), 0,
			pattern{"64 B pair", 1, 1, pairSize, 1},
			pattern{"64 B pair, two goroutines", 2, 2, pairSize, 1},
			pattern{"mixed sizes, 1k live", 1, 1000, mixedSizes, 200},
			pattern{"mixed sizes, 1k live, two goroutines", 2, 1000, mixedSizes, 200},
			pattern{"mixed sizes, 100k live", 1, 100_000, mixedSizes, 200},
			pattern{"mixed sizes, 100k live, two goroutines", 2, 100_000, mixedSizes, 200},
		),
	}
}

func newAllChecksTable() h.Table {
	return h.Table{
		Title: "All checks",
		Note:  "The same, once the quarantine of 16 MiB is full. Arrow makes none of these checks.",
		Goals: []h.Goal{{Metric: h.NsPerOp, Each: h.AtLeast(3)}},
		Rows: compareWithArrow("AllChecks", memdebug.AllChecks(), 400_000,
			pattern{"64 B pair", 1, 1, pairSize, 1},
			pattern{"256 B pair", 1, 1, []int{256}, 1},
			pattern{"64 B pair, two goroutines", 2, 2, pairSize, 1},
			pattern{"8 to 256 B, 1k live", 1, 1000, smallSizes, 200},
			pattern{"8 to 256 B, 100k live", 1, 100_000, smallSizes, 200},
		),
	}
}

func newOtherModesTable() h.Table {
	t := h.Table{Title: "Other settings", Note: "A 64 B pair.", Goals: []h.Goal{{Metric: h.NsPerOp}}}
	p := pattern{goroutineCount: 1, liveCount: 1, sizes: pairSize}
	for _, mode := range []struct {
		name    string
		options memdebug.Options
	}{
		{"counts only", memdebug.Options{}},
		{"Track", memdebug.Options{Track: true}},
		{"Stacks and FreeStacks", memdebug.Options{Stacks: true, FreeStacks: true}},
		{"Fences", memdebug.Options{Fences: true}},
		{"Trace, to io.Discard", memdebug.Options{Stacks: true, Trace: io.Discard}},
		{"Guard, one block in 1,000", memdebug.Options{Stacks: true, Guard: 1000}},
		{"Guard, every block", memdebug.Options{Stacks: true, Guard: 1}},
	} {
		t.Rows = append(t.Rows, h.Row{Name: mode.name, Contenders: []h.Contender{p.newContender("memdebug", 5000, wrapInDebugger(mode.options))}})
	}
	return t
}
