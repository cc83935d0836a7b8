// Heaps measures the pauses, limits and footprint of collected heaps, and each
// operation of package gc against plain Go.
//
// A whole run takes minutes and 5 GB of memory. For a quick one:
//
//	go run ./bench heaps -shrink 10 -rounds 1
package main

import (
	"flag"
	"fmt"
	"time"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

const (
	mb  = 1_000_000
	mib = 1 << 20

	offheapName = "offheap/gc"
	goHeapName  = "Go's heap"
)

var shrink = flag.Int("shrink", 1, "divide the sizes of the large heaps by `n`")

func main() {
	flag.Parse() // row names depend on -shrink
	h.Main(
		newPauseTable(2*time.Millisecond), newPauseTable(500*time.Microsecond), newNearLimitTable(), newLimitTable(),
		newManyHeapsTable(), newShortLivedHeapTable(), newShortStringTable(), newGoCollectorTable(),
		newContainerTable(), newSortedMapTable(), newContainerMemoryTable(), newObjectTable(), newRootTable(), newScopeTable(),
	)
}

// scaleDown divides n by -shrink. The result is at least 1.
func scaleDown(n int) int { return max(n/max(*shrink, 1), 1) }

func formatMegabytes(bytes int) string { return fmt.Sprint(bytes/mb, " MB") }

func newHeap(limit int) *gc.Heap { return h.Must(gc.NewHeap(gc.Options{Limit: int64(limit)})) }

func mustWrite(heap *gc.Heap, fn func(*gc.Scope)) {
	h.Check(heap.Write(func(s *gc.Scope) error {
		fn(s)
		return nil
	}))
}

func measureDuration(fn func()) time.Duration {
	start := time.Now()
	fn()
	return time.Since(start)
}

func toMilliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

// hashIndex maps i to a pseudorandom index in [0, n). It is fast enough not to
// affect the ratios.
func hashIndex(i, n int) int {
	x := uint64(i) * 0x9E3779B97F4A7C15
	x = (x ^ x>>32) * 0xD6E8FEB86659FD93
	return int(x >> 32 * uint64(n) >> 32)
}
