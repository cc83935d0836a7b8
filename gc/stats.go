package gc

import (
	"fmt"
	"time"

	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/internal/registry"
)

// A Generation is an age of objects. They are allocated in Gen0, and each collection
// that they survive promotes them, sometimes directly to Gen2. While most new objects
// survive, they are allocated in Gen2.
type Generation uint8

// The generations.
const (
	Gen0 Generation = iota
	Gen1
	Gen2
)

func (g Generation) String() string { return fmt.Sprintf("gen%d", uint8(g)) }

// Stats describe a heap. Sizes are in bytes.
type Stats struct {
	Used     int64 // what the limit counts: objects not yet found dead, charges, and the records of many roots
	Free     int64 // in the regions, but not in use
	Reserved int64 // taken from the allocator
	Charged  int64
	Limit    int64
	Regions  int

	Generations [Gen2 + 1]SpaceStats // without the large objects
	Large       SpaceStats           // objects above 85,000 bytes

	Allocated int64 // cumulative
	Promoted  int64 // cumulative: moved to an older generation, or allocated in Gen2 while survival was high

	Pauses PauseStats
	Share  float64 // of the heap's lifetime that was spent in pauses
}

// SpaceStats describe a generation, or the large objects.
type SpaceStats struct {
	Used, Reserved int64
	Regions        int
	Collections    int64 // those in which it was the oldest one collected
}

// PauseStats is a histogram of pauses. Buckets[i] counts those of at most
// 2^i microseconds that no earlier bucket does, and the last has no bound.
type PauseStats struct {
	Count      int64
	Total, Max time.Duration
	Buckets    [registry.PauseBuckets]int64
}

type history struct {
	createdAt                       time.Time
	allocated, promoted, pretenured int64
	collections                     [Gen2 + 1]int64
	pauses                          registry.Pauses
	isPretenuring                   bool // the unflushed bytes are in Gen2
}

func (h *history) countAllocated(size int64) {
	h.allocated += size
	if h.isPretenuring {
		h.pretenured += size
	}
}

// Stats can be called at any time, also inside a scope. It may not yet count
// the last few regions of allocations of a Write that is still open.
func (h *Heap) Stats() Stats { return h.gatherStats() }

func (r *resources) gatherStats() Stats {
	r.metadataMu.Lock()
	defer r.metadataMu.Unlock()
	describeSpace := func(category int) SpaceStats {
		usage := r.space.ByCategory[category]
		return SpaceStats{usage.Live, usage.Size, usage.RegionCount, r.history.collections[min(category, int(Gen2))]}
	}
	total, unflushed := r.space.Total, r.unflushedBytes.Load()
	stats := Stats{
		Used: r.countUsedBytes() + unflushed, Free: total.Size - total.Live - unflushed, Reserved: total.Size,
		Charged: r.chargedBytes, Limit: r.limit.Load(), Regions: total.RegionCount, Large: describeSpace(region.LargeCategory),
		Allocated: r.history.allocated + unflushed, Promoted: r.history.promoted + r.history.pretenured,
		Pauses: PauseStats(r.history.pauses),
		Share:  float64(r.history.pauses.Total) / float64(time.Since(r.history.createdAt)+1),
	}
	for generation := range stats.Generations {
		stats.Generations[generation] = describeSpace(generation)
	}
	if r.history.isPretenuring {
		stats.Generations[Gen2].Used += unflushed
	} else {
		stats.Generations[Gen0].Used += unflushed
	}
	return stats
}

func (h *Heap) recordPause(start time.Time) {
	h.metadataMu.Lock()
	defer h.metadataMu.Unlock()
	h.history.pauses.Observe(time.Since(start))
}
