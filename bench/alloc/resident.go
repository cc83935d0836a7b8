package main

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/offheap/offheap/bench/harness"
)

const (
	liveTarget = 256 << 20

	residentPerLive   harness.Metric = "resident / live"
	residentRemaining harness.Metric = "% of the peak remaining"
)

// A sizeDistribution draws sizes. progress runs from 0 to 1 over the churn.
type sizeDistribution func(rng *rand.Rand, progress float64) int

func drawLogSize(rng *rand.Rand, _ float64) int     { return drawLogUniform(rng, 16, 32<<10) }
func drawUniformSize(rng *rand.Rand, _ float64) int { return 16 + rng.IntN(32<<10-15) }

// drawDriftingSize draws sizes that increase with progress.
func drawDriftingSize(rng *rand.Rand, progress float64) int {
	return drawLogUniform(rng, 16+4000*progress*progress, 8<<10+24<<10*progress)
}

// A liveSet is a set of live blocks with a steady total size.
type liveSet struct {
	client
	rng    *rand.Rand
	blocks [][]byte
	bytes  int
	free   func([]byte)
}

func newLiveSet(p peer) *liveSet {
	c := client{allocator: p.create()}
	blocks := make([][]byte, 1<<18)
	clear(blocks) // so that the table is resident before the start
	return &liveSet{client: c, rng: rand.New(rand.NewPCG(1, 2)), blocks: blocks[:0], free: c.Free}
}

// add allocates a block and touches each of its pages.
func (p *liveSet) add(size int) {
	b := p.allocAndTouch(size)
	for i := size - 1; i > 0; i -= 4096 {
		b[i] = 1
	}
	p.blocks, p.bytes = append(p.blocks, b), p.bytes+size
}

// shrink frees blocks at random until at most target bytes are live.
func (p *liveSet) shrink(target int) {
	for p.bytes > target {
		i, last := p.rng.IntN(len(p.blocks)), len(p.blocks)-1
		p.bytes -= len(p.blocks[i])
		p.free(p.blocks[i])
		p.blocks[i], p.blocks[last] = p.blocks[last], nil
		p.blocks = p.blocks[:last]
	}
}

// runChurn allocates multiplier × liveTarget bytes, and returns the peak
// resident size above base.
func (p *liveSet) runChurn(sizes sizeDistribution, multiplier int, base int64) (peak int64) {
	for allocatedBytes, n := 0, 0; allocatedBytes < multiplier*liveTarget; n++ {
		size := sizes(p.rng, float64(allocatedBytes)/float64(multiplier*liveTarget))
		p.add(size)
		p.shrink(liveTarget)
		allocatedBytes += size
		if n%4096 == 0 {
			peak = max(peak, harness.ResidentBytes()-base)
		}
	}
	return peak
}

func newChurnTable() harness.Table {
	t := harness.Table{
		Title: "Resident size under churn",
		Note: "256 MiB of 16 B–32 KiB blocks are live, and replaced at random until 12 times that size has been allocated. The result is the " +
			"process's peak resident size, minus its initial resident size, divided by the requested bytes.",
		Goals: []harness.Goal{{Metric: residentPerLive, Each: harness.AtMost(1.15)}},
	}
	for _, r := range []struct {
		name                 string
		sizes                sizeDistribution
		freeOnOtherGoroutine bool
	}{
		{"sizes on a log scale", drawLogSize, false},
		{"uniform sizes", drawUniformSize, false},
		{"drifting sizes", drawDriftingSize, false},
		{"freed on another goroutine", drawLogSize, true},
	} {
		t.Rows = append(t.Rows, newResidentRow(r.name, func(run *harness.Run, p *liveSet) {
			if r.freeOnOtherGoroutine {
				toFree := make(chan []byte, 64)
				var consumer sync.WaitGroup
				consumer.Go(func() {
					for b := range toFree {
						p.Free(b)
					}
				})
				defer consumer.Wait()
				defer close(toFree)
				p.free = func(b []byte) { toFree <- b }
			}
			run.Report(residentPerLive, float64(p.runChurn(r.sizes, 12, harness.ResidentBytes()))/liveTarget)
		}))
	}
	return t
}

func newIdleTable() harness.Table {
	return harness.Table{
		Title: "Resident size when idle",
		Note:  "The same blocks are all freed, in random order, and the program sleeps for 5 s.",
		Goals: []harness.Goal{{Metric: residentRemaining, Each: harness.AtMost(5)}},
		Rows: []harness.Row{newResidentRow("5 s after the last free", func(run *harness.Run, p *liveSet) {
			base := harness.ResidentBytes()
			peak := p.runChurn(drawLogSize, 2, base)
			p.shrink(0)
			time.Sleep(5 * time.Second)
			run.Report(residentRemaining, 100*float64(harness.ResidentBytes()-base)/float64(peak))
		})},
	}
}

func newResidentRow(name string, job func(*harness.Run, *liveSet)) harness.Row {
	row := harness.Row{Name: name}
	for _, p := range append([]peer{heap}, peers...) {
		row.Contenders = append(row.Contenders, harness.Child(p.name, func(run *harness.Run) {
			set := newLiveSet(p)
			job(run, set)
			set.close()
		}))
	}
	return row
}
