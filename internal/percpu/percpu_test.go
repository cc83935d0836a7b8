package percpu

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestSlotHasOneOwnerAtATime(t *testing.T) {
	const goroutineCount, roundCount = 8, 20_000
	var counts [4096]int
	var wg sync.WaitGroup
	for range goroutineCount {
		wg.Go(func() {
			for range roundCount {
				slot := Pin()
				counts[slot]++
				Unpin(slot)
			}
		})
	}
	wg.Wait()
	total := 0
	for _, n := range counts {
		total += n
	}
	if total != goroutineCount*roundCount {
		t.Errorf("counted %d of %d increments", total, goroutineCount*roundCount)
	}
}

func TestBarrierWaitsForPinnedSections(t *testing.T) {
	var closed, isInSection, done atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer done.Store(true)
	wg.Go(func() {
		for !done.Load() {
			slot := Pin()
			if !closed.Load() {
				for range 1000 {
					isInSection.Store(true)
				}
				isInSection.Store(false)
			}
			Unpin(slot)
		}
	})
	for range 50 {
		closed.Store(true)
		Barrier()
		if isInSection.Load() {
			t.Fatal("a section that began before the barrier is still running")
		}
		closed.Store(false)
		for i := 0; i < 1e5 && !isInSection.Load(); i++ {
			continue
		}
	}
}
