package counters_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/offheap/offheap/memdebug/internal/counters"
)

// allocateIDs calls AddBlock concurrently, and returns the ids in increasing order.
func allocateIDs(g *counters.Global) []uint64 {
	const goroutineCount, idsPerGoroutine = 4, 20_000
	ids := make([]uint64, goroutineCount*idsPerGoroutine)
	var wg sync.WaitGroup
	for chunk := range slices.Chunk(ids, idsPerGoroutine) {
		wg.Go(func() {
			for i := range chunk {
				chunk[i], _ = g.AddBlock(0)
			}
		})
	}
	wg.Wait()
	slices.Sort(ids)
	return ids
}

func TestIDsAreUniqueAndRespectBoundary(t *testing.T) {
	var g counters.Global
	g.Init()
	before := allocateIDs(&g)
	boundary := g.NewIDBoundary()
	after := allocateIDs(&g)

	if last := before[len(before)-1]; last > boundary || after[0] <= boundary {
		t.Errorf("the boundary %d is not between ids %d and %d", boundary, last, after[0])
	}
	if all := slices.Concat(before, after); len(slices.Compact(all)) != len(all) {
		t.Error("an id was allocated twice")
	}
}
