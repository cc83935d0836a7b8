package main

import (
	"io"
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/offheap/offheap/bench/harness"
)

const pairSize = 64

// A workload keeps some blocks live, and replaces one at random at each step.
type workload struct {
	liveCount int
	min, max  float64 // sizes, log-uniformly distributed
}

var (
	mixed     = workload{100_000, 16, 2 << 10}
	wide      = workload{5000, 16, 32 << 10}
	fewLarge  = workload{64, 4 << 10, 1 << 20}
	manyLarge = workload{1000, 4 << 10, 1 << 20}
)

type step struct{ slot, size uint32 }

func drawLogUniform(rng *rand.Rand, minSize, maxSize float64) int {
	return int(minSize * math.Pow(maxSize/minSize, rng.Float64()))
}

// generateSteps returns steps that fill each slot, and random steps whose count
// is a power of two.
func (w workload) generateSteps(seed uint64) (first, steps []step) {
	rng := rand.New(rand.NewPCG(seed, 0))
	all := make([]step, w.liveCount+min(1<<19, 128<<bits.Len(uint(w.liveCount))))
	for i := range all {
		all[i] = step{uint32(rng.IntN(w.liveCount)), uint32(drawLogUniform(rng, w.min, w.max))}
		if i < w.liveCount {
			all[i].slot = uint32(i)
		}
	}
	return all[:w.liveCount], all[w.liveCount:]
}

func (w workload) countWarmUpSteps() int { return max(2*w.liveCount, 5000) }

// A client calls an allocator, and writes the first byte of each block.
type client struct {
	allocator
	zeroed bool
}

func (c client) allocAndTouch(size int) (b []byte) {
	var err error
	if c.zeroed {
		b, err = c.Alloc(size, 0)
	} else {
		b, err = c.AllocUninit(size, 0)
	}
	harness.Check(err)
	b[0] = 1
	return b
}

func (c client) close() {
	if closer, ok := c.allocator.(io.Closer); ok {
		harness.Check(closer.Close())
	}
}

func runPairs(b *testing.B, c client) {
	for range b.N {
		c.Free(c.allocAndTouch(pairSize))
	}
}

func runPairsOnTwoGoroutines(b *testing.B, c client) {
	var wg sync.WaitGroup
	wg.Go(func() { runPairs(b, c) })
	runPairs(b, c)
	wg.Wait()
}

// runBulk builds a large structure of small blocks and frees it, repeatedly.
func runBulk(b *testing.B, c client) {
	blocks := make([][]byte, 100_000)
	allocateAndFree := func(blocks [][]byte) {
		for i := range blocks {
			blocks[i] = c.allocAndTouch(16 + i*37%240)
		}
		for i, block := range blocks {
			c.Free(block)
			blocks[i] = nil
		}
	}
	allocateAndFree(blocks)
	b.ResetTimer()
	for n := b.N; n > 0; n -= len(blocks) {
		allocateAndFree(blocks[:min(n, len(blocks))])
	}
}

// newReplacePattern returns a pattern in which each goroutine runs b.N steps of
// its own instance of w.
func newReplacePattern(w workload, goroutineCount int) func(*testing.B, client) {
	getSequences := sync.OnceValue(func() (sequences [][2][]step) {
		for g := range goroutineCount {
			first, steps := w.generateSteps(uint64(g + 1))
			sequences = append(sequences, [2][]step{first, steps})
		}
		return sequences
	})
	return func(b *testing.B, c client) {
		var ready, start, done, exit sync.WaitGroup
		ready.Add(goroutineCount)
		done.Add(goroutineCount)
		start.Add(1)
		for _, sequence := range getSequences() {
			exit.Go(func() {
				live, steps := make([][]byte, w.liveCount), sequence[1]
				for _, s := range sequence[0] {
					live[s.slot] = c.allocAndTouch(int(s.size))
				}
				runSteps := func(n int) {
					for i := range n {
						s := steps[i&(len(steps)-1)]
						c.Free(live[s.slot])
						live[s.slot] = c.allocAndTouch(int(s.size))
					}
				}
				runSteps(w.countWarmUpSteps())
				ready.Done()
				start.Wait()
				runSteps(b.N)
				done.Done()
				done.Wait()
				for _, block := range live {
					c.Free(block)
				}
			})
		}
		ready.Wait()
		b.ResetTimer()
		start.Done()
		done.Wait()
		b.StopTimer()
		exit.Wait()
	}
}

// runProducerConsumer allocates on one goroutine and frees on another. Blocks are sent in
// batches, so that the channel is not what is measured.
func runProducerConsumer(b *testing.B, c client) {
	const batchSize, inFlight = 256, 16
	full, empty := make(chan [][]byte, inFlight), make(chan [][]byte, inFlight)
	for range inFlight {
		empty <- make([][]byte, batchSize)
	}
	var consumer sync.WaitGroup
	consumer.Go(func() {
		for batch := range full {
			for _, block := range batch {
				c.Free(block)
			}
			empty <- batch
		}
	})
	for n := 0; n < b.N; n += batchSize {
		batch := <-empty
		for i := range batch {
			batch[i] = c.allocAndTouch(pairSize << (i % 4))
		}
		full <- batch
	}
	close(full)
	consumer.Wait()
}
