package main

import (
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

// runSmallWorkload leaves a map of 20 records in the heap, and 100 more as garbage.
func runSmallWorkload(heap *gc.Heap) {
	root := gc.NewRoot[gc.Map[int, gc.Ref[record]]](heap)
	mustWrite(heap, func(s *gc.Scope) {
		root.Store(s, gc.NewMap[int, gc.Ref[record]](s))
		for i := range 120 {
			root.Load(s).Set(s, i%20, newRecord(s, gc.Ref[record]{}))
			s.Safepoint()
		}
	})
}

const smallWorkloadNote = "Each heap allocates 120 records of 128 bytes, of which a map retains 20."

func newManyHeapsTable() h.Table {
	const resident h.Metric = "resident (KiB per heap)"
	return h.Table{
		Title: "Many heaps", Note: smallWorkloadNote, Goals: []h.Goal{{Metric: resident, Each: h.AtMost(16)}},
		Rows: []h.Row{{Name: "10,000 heaps", Contenders: []h.Contender{h.Child(offheapName, func(r *h.Run) {
			heaps, initialRSS := make([]*gc.Heap, 10_000), h.ResidentBytes()
			for i := range heaps {
				heaps[i] = newHeap(0)
				runSmallWorkload(heaps[i])
			}
			r.Report(resident, float64(h.ResidentBytes()-initialRSS)/1024/float64(len(heaps)))
			runtime.KeepAlive(heaps)
		})}}},
	}
}

func newShortLivedHeapTable() h.Table {
	// Each contender runs in a new process, so that Go's heap is nearly empty.
	newContender := func(name string, fn func()) h.Contender {
		return h.Child(name, func(r *h.Run) {
			r.Report(h.NsPerOp, float64(testing.Benchmark(func(b *testing.B) {
				for b.Loop() {
					fn()
				}
			}).NsPerOp()))
		})
	}
	return h.Table{
		Title: "Short-lived heaps", Note: smallWorkloadNote, Goals: []h.Goal{{Metric: h.NsPerOp, Each: h.AtLeast(10)}},
		Rows: []h.Row{{Name: "create, use and close", Contenders: []h.Contender{
			newContender(offheapName, func() {
				heap := newHeap(0)
				runSmallWorkload(heap)
				h.Check(heap.Close())
			}),
			newContender("runtime.GC()", runtime.GC),
		}}},
	}
}

func newShortStringTable() h.Table {
	const pauseFraction h.Metric = "collector (% of the run)"
	return h.Table{
		Title: "Short strings", Goals: []h.Goal{{Metric: pauseFraction, Each: h.AtMost(1)}},
		Rows: []h.Row{{Name: "concatenated and discarded, 100 KB live", Contenders: []h.Contender{h.Child(offheapName, func(r *h.Run) {
			heap := newHeap(0)
			elapsed := measureDuration(func() {
				mustWrite(heap, func(s *gc.Scope) {
					populateRecords(s, 100_000)
					var digits [20]byte
					for i := range int64(10_000_000) {
						gc.Concat(s, gc.NewString(s, "item "), gc.StringFromBytes(s, strconv.AppendInt(digits[:0], i, 10)))
						s.Safepoint()
					}
				})
			})
			r.Report(pauseFraction, 100*float64(heap.Stats().Pauses.Total)/float64(elapsed))
		})}}},
	}
}

func newGoCollectorTable() h.Table {
	const collectionTime h.Metric = "runtime.GC() (ms)"
	liveBytes := scaleDown(2000 * mb)
	reportMedian := func(r *h.Run) {
		durations := make([]time.Duration, 101)
		for i := range durations {
			durations[i] = measureDuration(runtime.GC)
		}
		slices.Sort(durations)
		r.Report(collectionTime, toMilliseconds(durations[len(durations)/2]))
	}
	return h.Table{
		Title: "Go's collector", Goals: []h.Goal{{Metric: collectionTime, Each: h.Within(2)}},
		Rows: []h.Row{{Name: formatMegabytes(liveBytes) + " of records", Contenders: []h.Contender{
			h.Child(offheapName, func(r *h.Run) {
				mustWrite(newHeap(0), func(s *gc.Scope) {
					populateRecords(s, liveBytes)
					reportMedian(r)
				})
			}),
			h.Child("nothing live", reportMedian),
		}}},
	}
}
