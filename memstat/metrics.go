package memstat

import (
	"slices"

	"github.com/offheap/offheap/internal/registry"
)

// A Metric describes one measurement. An exporter derives its own name for it.
type Metric struct {
	Name   string // lower-case words, joined by dots: "heap.live"
	Help   string
	Kind   MetricKind
	Unit   Unit
	Labels []string
}

// MetricKind describes how a metric's values behave.
type MetricKind int

// The kinds of metric.
const (
	Gauge     MetricKind = iota // may increase or decrease
	Counter                     // never decreases
	Histogram                   // counts events by their size
)

// Unit is what a metric's values measure.
type Unit string

// The units.
const (
	Number  Unit = "" // a count
	Bytes   Unit = "bytes"
	Seconds Unit = "seconds"
)

// A Sample is one value of a metric.
type Sample struct {
	Metric *Metric
	Labels []string // a value for each of the metric's labels
	Value  float64  // in a histogram, the sum of the events

	// Histograms only.
	Count   int64
	Buckets []Bucket
}

// A Bucket counts all the events that were at most its bound.
type Bucket struct {
	Bound float64
	Count int64
}

var (
	nameLabel        = []string{"heap"}
	heapLabels       = []string{"kind", "heap"}
	generationLabels = []string{"heap", "generation"}

	heapsOpen    = &Metric{"heap.open", "Open heaps of this kind and name.", Gauge, Number, heapLabels}
	heapLive     = &Metric{"heap.live", "Memory in live blocks or objects, as the limit counts it.", Gauge, Bytes, heapLabels}
	heapBlocks   = &Metric{"heap.blocks", "Live blocks, objects or cache entries.", Gauge, Number, heapLabels}
	heapLimit    = &Metric{"heap.limit", "The limit on live memory; absent if there is none.", Gauge, Bytes, heapLabels}
	heapResident = &Metric{"heap.resident", "Memory in pages that are in use or idle, touched or not.", Gauge, Bytes, heapLabels}
	heapReserved = &Metric{"heap.reserved", "Reserved address space.", Gauge, Bytes, heapLabels}

	generationSize = &Metric{"gc.generation.size", "Memory in one generation of a collected heap.", Gauge, Bytes, generationLabels}
	collections    = &Metric{"gc.collections", "Collections, by the oldest generation collected.", Counter, Number, generationLabels}
	pauses         = &Metric{"gc.pause", "Pauses of a collected heap.", Histogram, Seconds, nameLabel}

	cacheHits        = &Metric{"cache.hits", "Lookups that found their key.", Counter, Number, nameLabel}
	cacheMisses      = &Metric{"cache.misses", "Lookups that did not find their key.", Counter, Number, nameLabel}
	cacheEvictions   = &Metric{"cache.evictions", "Entries removed to stay within the limit.", Counter, Number, nameLabel}
	cacheExpirations = &Metric{"cache.expirations", "Entries removed after their TTL.", Counter, Number, nameLabel}

	totalResident = &Metric{"resident", "Memory of all heaps, with nested ones counted once.", Gauge, Bytes, nil}

	budgetTotal     = &Metric{"budget.size", "The budget for the whole process.", Gauge, Bytes, nil}
	budgetOutside   = &Metric{"budget.outside", "Memory resident outside Go's heap.", Gauge, Bytes, nil}
	budgetGoLimit   = &Metric{"budget.go_limit", "The limit that the budget leaves to Go's heap.", Gauge, Bytes, nil}
	budgetShortfall = &Metric{"budget.shortfall", "Memory that the program must free to fit the budget.", Gauge, Bytes, nil}

	allMetrics = []*Metric{
		heapsOpen, heapLive, heapBlocks, heapLimit, heapResident, heapReserved,
		generationSize, collections, pauses,
		cacheHits, cacheMisses, cacheEvictions, cacheExpirations,
		totalResident, budgetTotal, budgetOutside, budgetGoLimit, budgetShortfall,
	}
)

// Metrics lists all the metrics that [Read] can return. They must not be changed.
func Metrics() []*Metric { return slices.Clone(allMetrics) }

// Read returns the current value of every metric. Heaps of one kind and name
// are added together, so a heap for each request still produces a single series.
// Counters include the events of closed heaps.
func Read() []Sample {
	var all samples
	var resident int64
	for _, g := range registry.ReadTotals() {
		all.addGroup(g)
		resident += g.UnnestedResident
	}
	all.add(totalResident, resident)
	if b := activeBudget.Load(); b != nil {
		s := b.Stats()
		if s.Total > 0 {
			all.add(budgetTotal, s.Total)
		}
		all.add(budgetOutside, s.Outside)
		all.add(budgetGoLimit, s.GoLimit)
		all.add(budgetShortfall, s.Shortfall)
	}
	return all
}

type samples []Sample

func (s *samples) add(m *Metric, value int64, labels ...string) {
	*s = append(*s, Sample{Metric: m, Labels: labels, Value: float64(value)})
}

func (s *samples) addGroup(g *registry.Group) {
	labels := []string{string(g.Kind), g.Name}
	s.add(heapsOpen, g.OpenCount, labels...)
	s.add(heapLive, g.Live, labels...)
	s.add(heapBlocks, g.Blocks, labels...)
	if g.Limit > 0 {
		s.add(heapLimit, g.Limit, labels...)
	}
	s.add(heapResident, g.Resident, labels...)
	s.add(heapReserved, g.Reserved, labels...)

	if g.Kind == registry.Collected {
		for _, generation := range g.Generations {
			s.add(generationSize, generation.Bytes, g.Name, generation.Name)
			s.add(collections, generation.Collections, g.Name, generation.Name)
		}
		s.addPauses(&g.Pauses, g.Name)
	}
	if g.Kind == registry.Cache {
		s.add(cacheHits, g.Cache.Hits, g.Name)
		s.add(cacheMisses, g.Cache.Misses, g.Name)
		s.add(cacheEvictions, g.Cache.Evictions, g.Name)
		s.add(cacheExpirations, g.Cache.Expirations, g.Name)
	}
}

func (s *samples) addPauses(p *registry.Pauses, heapName string) {
	buckets := make([]Bucket, registry.PauseBuckets-1) // the last has no bound
	var cumulativeCount int64
	for i := range buckets {
		cumulativeCount += p.Buckets[i]
		buckets[i] = Bucket{registry.PauseBound(i).Seconds(), cumulativeCount}
	}
	*s = append(*s, Sample{pauses, []string{heapName}, p.Total.Seconds(), p.Count, buckets})
}
