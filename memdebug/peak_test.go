package memdebug_test

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/memdebug"
)

// resizeAtDepth calls Realloc under depth more frames, so that each depth has its own stack.
//
//go:noinline
func resizeAtDepth(d *memdebug.Debugger, depth int, b []byte, size int) []byte {
	if depth > 0 {
		return resizeAtDepth(d, depth-1, b, size)
	}
	return must(d.Realloc(b, size, 0))
}

func sumPeakByDepth(r *memdebug.Report) map[int]int64 {
	bytesByDepth := map[int]int64{}
	for _, site := range r.Peak {
		depth := -1
		for _, frame := range site.Stack {
			if strings.HasSuffix(frame.Function, ".resizeAtDepth") {
				depth++
			}
		}
		bytesByDepth[depth] += site.Bytes
	}
	return bytesByDepth
}

// There are more stacks than a shard caches, and no more live blocks than a report has sites.
func TestPeakStacksMatchModel(t *testing.T) {
	type block struct {
		bytes []byte
		depth int
	}
	for name, options := range map[string]memdebug.Options{"leak checks": memdebug.LeakChecks(), "all checks": memdebug.AllChecks()} {
		options.Depth = memdebug.MaxDepth
		heap := newHeap(t, 0)
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			d := memdebug.New(heap, options)
			defer d.Close()
			var blocks [10]block
			var peakBytes int64
			var expected []map[int]int64 // each state with the peak's bytes
			for range rapid.IntRange(1, 80).Draw(t, "operationCount") {
				b := &blocks[rapid.IntRange(0, len(blocks)-1).Draw(t, "index")]
				b.depth = rapid.IntRange(0, 24).Draw(t, "depth")
				b.bytes = resizeAtDepth(d, b.depth, b.bytes, 50*rapid.IntRange(0, 5).Draw(t, "size")) // 0 frees it
				live, liveBytes := map[int]int64{}, int64(0)
				for _, b := range blocks {
					if len(b.bytes) > 0 {
						live[b.depth] += int64(len(b.bytes))
						liveBytes += int64(len(b.bytes))
					}
				}
				if liveBytes > peakBytes {
					peakBytes, expected = liveBytes, nil
				}
				if liveBytes == peakBytes {
					expected = append(expected, live)
				}
			}
			for _, b := range blocks {
				d.Free(b.bytes)
			}
			got := sumPeakByDepth(d.Report())
			if !slices.ContainsFunc(expected, func(live map[int]int64) bool { return maps.Equal(got, live) }) {
				t.Fatalf("the peak's bytes by depth are %v, expected one of %v", got, expected)
			}
		}))
	}
}

func TestPeakStacksWithConcurrentCalls(t *testing.T) {
	d := memdebug.NewForTest(t, newHeap(t, 0), memdebug.LeakChecks())
	var wg sync.WaitGroup
	for depth := range 4 {
		wg.Go(func() {
			for i := range 2000 {
				d.Free(resizeAtDepth(d, depth, nil, 64))
				if depth == 0 && i == 1000 {
					d.Free(allocTable(d))
				}
			}
		})
	}
	wg.Wait()
	r := d.Report()
	if r.Peak[0].Bytes != 5000 || !strings.Contains(r.String(), "in 1 block\n        github.com/offheap/offheap/memdebug_test.allocTable") {
		t.Error(r)
	}
}
