package main

import (
	"io"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/offheap/offheap"
	h "github.com/offheap/offheap/bench/harness"
)

// An allocator is the part of offheap.Allocator that the patterns use.
type allocator interface {
	Alloc(size, align int) ([]byte, error)
	Free(b []byte)
}

// A pattern repeatedly replaces a random one of its live blocks.
type pattern struct {
	name           string
	goroutineCount int
	liveCount      int // the total for all goroutines
	sizes          []int
	siteCount      int // the number of distinct stacks
}

// generateLogUniformSizes returns 4,096 sizes from a log-uniform distribution.
func generateLogUniformSizes(minSize, maxSize float64) []int {
	rng := rand.New(rand.NewPCG(1, 2))
	sizes := make([]int, 4096)
	for i := range sizes {
		sizes[i] = int(minSize * math.Pow(maxSize/minSize, rng.Float64()))
	}
	return sizes
}

// callDepth is the stack depth of every call. It exceeds the recorded depth.
const callDepth = 24

// callFromSite calls f under depth frames, whose innermost differ for each site.
//
//go:noinline
func callFromSite(site, depth int, f func()) {
	switch {
	case depth == 0:
		f()
	case site>>(depth-1)&1 == 0:
		callFromSite(site, depth-1, f)
	default:
		callFromSite(site&^(1<<(depth-1)), depth-1, f)
	}
}

// A worker runs one goroutine's part of a pattern.
type worker struct {
	pattern
	a      allocator
	blocks [][]byte
	state  uint64
	_      cpu.CacheLinePad
}

// run makes n replacements, and changes its call site after every 500.
func (w *worker) run(n int) {
	for site := 0; n > 0; site = (site + 1) % max(w.siteCount, 1) {
		stepCount := min(n, 500)
		n -= stepCount
		callFromSite(site, callDepth, func() {
			a, blocks, sizes, state := w.a, w.blocks, w.sizes, w.state
			for range stepCount {
				state = state*6364136223846793005 + 1442695040888963407
				b := &blocks[state>>32*uint64(len(blocks))>>32]
				a.Free(*b)
				*b = h.Must(a.Alloc(sizes[int(state>>20)&(len(sizes)-1)], 0))
				(*b)[0] = 1
			}
			w.state = state
		})
	}
}

func (p pattern) newContender(name string, warmUpCount int, wrap func(*offheap.Heap) allocator) h.Contender {
	return h.Loop(name, p.newBenchmark(warmUpCount, wrap))
}

// A workerGroup is the workers of a pattern, with the heap under their allocator.
type workerGroup struct {
	heap    *offheap.Heap
	workers []worker
}

func (p pattern) newWorkerGroup(wrap func(*offheap.Heap) allocator) workerGroup {
	group := workerGroup{h.Must(offheap.NewHeap(offheap.Options{})), make([]worker, p.goroutineCount)}
	a := wrap(group.heap)
	for i := range group.workers {
		// The spare capacity prevents false sharing between workers.
		live := max(p.liveCount/p.goroutineCount, 1)
		group.workers[i] = worker{pattern: p, a: a, blocks: make([][]byte, live, live+8), state: uint64(i)}
	}
	return group
}

// run divides n replacements among the workers, and returns the time that they took.
func (group workerGroup) run(n int) time.Duration {
	start := time.Now()
	var wg sync.WaitGroup
	for i := range group.workers {
		wg.Go(func() { group.workers[i].run(n/len(group.workers) + 1) })
	}
	wg.Wait()
	return time.Since(start)
}

func (group workerGroup) close() {
	for i := range group.workers {
		for _, block := range group.workers[i].blocks {
			group.workers[i].a.Free(block)
		}
	}
	if d, ok := group.workers[0].a.(io.Closer); ok {
		h.Check(d.Close())
	}
	h.Check(group.heap.Close())
}

// newBenchmark returns a benchmark that times p after warmUpCount replacements,
// or enough to fill its blocks.
func (p pattern) newBenchmark(warmUpCount int, wrap func(*offheap.Heap) allocator) func(*testing.B) {
	return func(b *testing.B) {
		group := p.newWorkerGroup(wrap)
		defer group.close()
		if b.N > 1 { // the first run only calibrates b.N
			group.run(max(warmUpCount, 3*p.liveCount))
		}
		b.ResetTimer()
		group.run(b.N)
		b.StopTimer()
	}
}
