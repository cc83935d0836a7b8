package main

import (
	"slices"

	"github.com/offheap/offheap"
	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/memdebug"
)

// passThroughAllocator measures the minimum cost of wrapping an allocator.
type passThroughAllocator struct{ parent allocator }

func (w *passThroughAllocator) Alloc(size, align int) ([]byte, error) {
	return w.parent.Alloc(size, align)
}
func (w *passThroughAllocator) Free(b []byte) { w.parent.Free(b) }

const slowdown h.Metric = "time / untracked time"

// newInterleavedContender times p with and without a wrapper, in alternating runs of a few milliseconds.
// A machine's speed can drift by more than the difference being measured.
func (p pattern) newInterleavedContender(name string, wrap func(*offheap.Heap) allocator) h.Contender {
	return h.Child(name, func(r *h.Run) {
		wrapped, plain := p.newWorkerGroup(wrap), p.newWorkerGroup(leaveUntracked)
		wrapped.run(3 * p.liveCount)
		plain.run(3 * p.liveCount)
		ratios := make([]float64, 41)
		for i := range ratios {
			const stepCount = 30_000
			ratios[i] = float64(wrapped.run(stepCount)) / float64(plain.run(stepCount))
		}
		slices.Sort(ratios)
		r.Report(slowdown, ratios[len(ratios)/2])
	})
}

func newSampledTable() h.Table {
	t := h.Table{
		Title: "Sampled",
		Note:  "One sample in 512 KiB, with 16 frames. Each result is the median of short runs, alternating with an untracked Heap.",
		Goals: []h.Goal{{Metric: slowdown, Each: h.AtMost(1.05)}},
	}
	for _, p := range []pattern{
		{"mixed sizes, 100k live", 1, 100_000, mixedSizes, 200},
		{"mixed sizes, 100k live, two goroutines", 2, 100_000, mixedSizes, 200},
		{"mixed sizes, 1k live", 1, 1000, mixedSizes, 200},
	} {
		t.Rows = append(t.Rows, h.Row{Name: p.name, Contenders: []h.Contender{
			p.newInterleavedContender("Sampled", wrapInDebugger(memdebug.Sampled())),
			p.newInterleavedContender("pass-through wrapper", func(heap *offheap.Heap) allocator { return &passThroughAllocator{heap} }).ExcludeFromRatio(),
		}})
	}
	return t
}
