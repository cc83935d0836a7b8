package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/offheap/offheap"
	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/memdebug"
)

// leakBlocks allocates blocks of 32 bytes, an equal number from each site.
func leakBlocks(a allocator, blockCount, siteCount int) {
	for site := range siteCount {
		callFromSite(site, callDepth, func() {
			for range blockCount / siteCount {
				h.Must(a.Alloc(32, 0))[0] = 1
			}
		})
	}
}

func measureGoHeap() float64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

func newLiveBlocksTable() h.Table {
	const (
		trackingBytes h.Metric = "resident bytes of tracking per block"
		goHeapBytes   h.Metric = "of which in Go's heap"
		closeTime     h.Metric = "Close and its report (ms)"
	)
	t := h.Table{
		Title: "Live blocks",
		Note:  "LeakChecks on blocks of 32 B from 100 stacks. Tracking is the growth of the resident size, minus the growth for the same blocks untracked.",
		Goals: []h.Goal{{Metric: trackingBytes, Each: h.AtMost(32)}, {Metric: goHeapBytes}, {Metric: closeTime, Each: h.AtMost(2000)}},
	}
	for _, millions := range []int{3, 10} {
		blockCount := millions * 1e6
		runWorkload := func(r *h.Run) {
			measureGrowth := func(a allocator) float64 {
				before := h.ResidentBytes()
				leakBlocks(a, blockCount, 100)
				return float64(h.ResidentBytes() - before)
			}
			heap := h.Must(offheap.NewHeap(offheap.Options{}))
			defer heap.Close()
			untrackedGrowth, before := measureGrowth(heap), measureGoHeap()
			d := memdebug.New(heap, memdebug.LeakChecks())
			r.Report(trackingBytes, (measureGrowth(d)-untrackedGrowth)/float64(blockCount))
			r.Report(goHeapBytes, (measureGoHeap()-before)/float64(blockCount))

			start := time.Now()
			h.Must(io.WriteString(io.Discard, d.Close().Error()))
			r.Report(closeTime, time.Since(start).Seconds()*1000)
		}
		t.Rows = append(t.Rows, h.Row{Name: fmt.Sprint(millions, " million"), Contenders: []h.Contender{h.Child("LeakChecks", runWorkload)}})
	}
	return t
}

func newOtherCallsTable() h.Table {
	t := h.Table{Title: "Other calls", Note: "With AllChecks, by the number of live blocks.", Goals: []h.Goal{{Metric: h.NsPerOp}}}
	for _, call := range []struct {
		name string
		run  func(*memdebug.Debugger)
	}{
		{"Stats", func(d *memdebug.Debugger) { d.Stats() }},
		{"Check", func(d *memdebug.Debugger) { h.Check(d.Check()) }},
		{"Report", func(d *memdebug.Debugger) { d.Report() }},
	} {
		for _, blockCount := range []int{100, 10_000, 100_000} {
			t.Rows = append(t.Rows, h.Row{Name: fmt.Sprint(call.name, ", ", blockCount), Contenders: []h.Contender{
				h.Loop("memdebug", func(b *testing.B) {
					heap := h.Must(offheap.NewHeap(offheap.Options{}))
					defer heap.Close()
					d := memdebug.New(heap, memdebug.AllChecks())
					defer d.Close()
					leakBlocks(d, blockCount, 10)
					for b.Loop() {
						call.run(d)
					}
				}),
			}})
		}
	}
	return t
}

// retainingGoAllocator retains every block on Go's heap, so that Go's heap
// profile includes it.
type retainingGoAllocator struct {
	offheap.GoHeap
	retained [][]byte
}

func (g *retainingGoAllocator) Alloc(size, _ int) ([]byte, error) {
	g.retained = append(g.retained, make([]byte, size))
	return g.retained[len(g.retained)-1], nil
}

func newReportsTable() h.Table {
	t := h.Table{
		Title: "Reports and profiles",
		Note:  "Ten live blocks from each stack. The peer is Go's own heap profile of the same stacks.",
		Goals: []h.Goal{{Metric: h.Wall}},
	}
	for _, siteCount := range []int{10, 1000, 10_000} {
		newWriteContender := func(name string, writeTo func(*memdebug.Debugger) error) h.Contender {
			return h.Child(name, func(r *h.Run) {
				d := memdebug.New(nil, memdebug.LeakChecks())
				leakBlocks(d, 10*siteCount, siteCount)
				r.ResetTimer()
				h.Check(writeTo(d))
			})
		}
		t.Rows = append(t.Rows, h.Row{Name: fmt.Sprint(siteCount, " stacks"), Contenders: []h.Contender{
			newWriteContender("WriteProfile", func(d *memdebug.Debugger) error { return d.WriteProfile(io.Discard) }),
			h.Child("runtime/pprof", func(r *h.Run) {
				var leaked retainingGoAllocator
				runtime.MemProfileRate = 1
				leakBlocks(&leaked, 10*siteCount, siteCount)
				runtime.MemProfileRate = 0
				runtime.GC()
				r.ResetTimer()
				h.Check(pprof.WriteHeapProfile(io.Discard))
				runtime.KeepAlive(&leaked)
			}),
			newWriteContender("text", func(d *memdebug.Debugger) error { return d.Report().WriteText(io.Discard) }).ExcludeFromRatio(),
			newWriteContender("JSON", func(d *memdebug.Debugger) error { return d.Report().WriteJSON(io.Discard) }).ExcludeFromRatio(),
		}})
	}
	return t
}
