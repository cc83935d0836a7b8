package memhttp

// The JSON for the page's cards about one heap. Its size is bounded, however many
// regions and sites the heap has.

import (
	"cmp"
	"slices"

	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/profile"
)

const (
	maxCells = 600 // in the region map, plus at most one for each generation
	maxSites = 10
)

type heapDetail struct {
	heapRow
	Snapshots   string         `json:"snapshots,omitzero"` // "on" or "off", if the heap supports them
	Cache       *cacheCounters `json:"cache,omitzero"`
	Generations []generation   `json:"generations"`
	Pauses      pauses         `json:"pauses"`
	Classes     []class        `json:"classes"`
	Regions     int            `json:"regions"`
	Cells       []cell         `json:"cells"`
	Sites       []site         `json:"sites"`
}

type cacheCounters struct {
	Hits        int64 `json:"hits"`
	Misses      int64 `json:"misses"`
	Evictions   int64 `json:"evictions"`
	Expirations int64 `json:"expirations"`
}

type generation struct {
	Name        string `json:"name"`
	Bytes       int64  `json:"bytes"`
	Collections int64  `json:"collections"`
}

type pauses struct {
	Count   int64    `json:"count"`
	Total   float64  `json:"total_seconds"`
	Max     float64  `json:"max_seconds"`
	Buckets []bucket `json:"buckets"`
}

type bucket struct {
	UpTo  float64 `json:"up_to_seconds"`
	Count int64   `json:"count"`
}

type class struct {
	Size     int64 `json:"size"`
	Blocks   int64 `json:"blocks"`
	Capacity int64 `json:"capacity"`
}

// A cell is one region, or several of one generation in a large heap.
type cell struct {
	Generation int   `json:"generation"`
	Size       int64 `json:"size"`
	Live       int64 `json:"live"`
}

type site struct {
	Type       string          `json:"type,omitzero"`
	Stack      []profile.Frame `json:"stack"`
	LiveBytes  int64           `json:"live_bytes"`
	LiveBlocks int64           `json:"live_blocks"`
	TotalBytes int64           `json:"total_bytes"`
}

func (h handler) describeHeap(source registry.Source) heapDetail {
	stats := source.Stats(registry.Full)
	d := heapDetail{
		heapRow: newHeapRow(source, &stats),
		Pauses:  newPauses(&stats.Pauses), Regions: len(stats.Regions), Cells: newCells(stats.Regions),
	}
	if stats.Kind == registry.Cache {
		d.Cache = new(cacheCounters(stats.Cache))
	}
	for _, g := range stats.Generations {
		d.Generations = append(d.Generations, generation(g))
	}
	for _, c := range stats.Classes {
		if c.Capacity > 0 {
			d.Classes = append(d.Classes, class(c))
		}
	}
	if source.Sites != nil {
		d.Sites = selectTopSites(source.Sites())
	}
	if source.Snapshot != nil {
		d.Snapshots = "off"
		if h.Snapshots {
			d.Snapshots = "on"
		}
	}
	return d
}

// newPauses omits the empty buckets at both ends of histogram.
func newPauses(histogram *registry.Pauses) pauses {
	p := pauses{Count: histogram.Count, Total: histogram.Total.Seconds(), Max: histogram.Max.Seconds()}
	var cumulativeCount int64
	for i, count := range histogram.Buckets {
		bound := registry.PauseBound(i)
		if i == registry.PauseBuckets-1 { // it has no bound of its own
			bound = max(bound, histogram.Max)
		}
		if count > 0 || 0 < cumulativeCount && cumulativeCount < histogram.Count {
			p.Buckets = append(p.Buckets, bucket{bound.Seconds(), count})
		}
		cumulativeCount += count
	}
	return p
}

func newCells(regions []registry.Region) (cells []cell) {
	regions = slices.Clone(regions)
	slices.SortStableFunc(regions, func(a, b registry.Region) int { return cmp.Compare(a.Generation, b.Generation) })
	regionsPerCell, regionsInCell := (len(regions)+maxCells-1)/maxCells, 0
	for i, r := range regions {
		if i == 0 || regionsInCell == regionsPerCell || r.Generation != regions[i-1].Generation {
			cells, regionsInCell = append(cells, cell{Generation: r.Generation}), 0
		}
		cells[len(cells)-1].Size += r.Size
		cells[len(cells)-1].Live += r.Live
		regionsInCell++
	}
	return cells
}

func selectTopSites(all []registry.Site) (top []site) {
	all = slices.SortedFunc(slices.Values(all), func(a, b registry.Site) int {
		// Sites come in no fixed order, so ties are broken to keep the rows stable.
		return cmp.Or(cmp.Compare(b.LiveBytes, a.LiveBytes), cmp.Compare(b.TotalBytes, a.TotalBytes),
			cmp.Compare(a.Type, b.Type), slices.Compare(a.Stack, b.Stack))
	})
	for _, s := range profile.Symbolize("", all[:min(len(all), maxSites)]) {
		top = append(top, site{s.Type, s.Stack, s.LiveBytes, s.LiveBlocks, s.TotalBytes})
	}
	return top
}
