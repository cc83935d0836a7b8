package registry

import (
	"math/bits"
	"time"

	"github.com/offheap/offheap/internal/stacks"
	"github.com/offheap/offheap/internal/vmem"
)

// Kind is the type of a member, as metrics and the live page label it.
type Kind string

// The kinds of member.
const (
	Allocator Kind = "allocator" // an offheap.Heap
	Collected Kind = "collected" // a gc.Heap
	Debugger  Kind = "debugger"  // a memdebug.Debugger
	Native    Kind = "native"    // the malloc heap, as ctrack tracks it
	Cache     Kind = "cache"     // a cache.Cache
)

// Detail selects which fields of [Stats] a reader needs.
type Detail int

const (
	// Totals omits Classes and Regions. It is polled, so it must be fast.
	Totals Detail = iota
	// Full includes every field.
	Full
)

// Stats describe one member at one moment. Sizes are in bytes, and a field
// that does not apply is zero.
type Stats struct {
	Name string
	Kind Kind

	// Nested means that a parent allocator, Go's heap or C's heap already counts
	// this memory, so a sum over the process must skip it.
	Nested bool

	Live     int64 // in blocks, objects or entries, as the limit counts them
	Limit    int64 // 0 means no limit
	Reserved int64 // address space
	Resident int64 // in committed pages, live or idle, touched or not
	Blocks   int64 // the number of live blocks, objects or cache entries

	// Collected heaps only. Large objects are a fourth generation here.
	Generations []Generation
	Pauses      Pauses

	// Caches only.
	Cache CacheCounters

	// With Full only.
	Classes []Class
	Regions []Region
}

// CacheCounters count a cache's events since it was created. They never decrease.
type CacheCounters struct {
	Hits, Misses, Evictions, Expirations int64
}

// A Class is one size class of an allocator.
type Class struct {
	Size     int64 // of one block
	Blocks   int64 // live
	Capacity int64 // live and free blocks in its slabs
}

// A Generation is one space of a collected heap.
type Generation struct {
	Name        string // "gen0", "gen1", "gen2" or "large"
	Bytes       int64
	Collections int64 // those in which it was the oldest generation collected
}

// A Region is one block of a collected heap.
type Region struct {
	Generation int // an index into Stats.Generations
	Size       int64
	Live       int64 // as of the last collection
}

// A Range is the Size bytes of address space from Start.
type Range struct {
	Start vmem.Addr
	Size  int
}

// A Site is a stack that allocates. Its counts are estimates for all of its
// allocations, not only the sampled ones.
type Site struct {
	Stack []uintptr // as from runtime.Callers, innermost first
	Type  string    // of the objects, if it is known

	// Frames, if not nil, is the symbolized stack, and is used instead of Stack.
	Frames []stacks.Frame

	LiveBlocks, LiveBytes   int64
	TotalBlocks, TotalBytes int64
}

// PauseBuckets is the number of buckets in [Pauses].
const PauseBuckets = 24

// Pauses is a histogram of a collector's pauses. The zero value is empty.
type Pauses struct {
	Count      int64
	Total, Max time.Duration

	// Buckets[i] counts the pauses above PauseBound(i-1) and at most
	// PauseBound(i). The last one has no upper bound.
	Buckets [PauseBuckets]int64
}

// PauseBound returns the upper bound of bucket i: 1 µs, doubling up to 4 s.
func PauseBound(i int) time.Duration { return time.Microsecond << i }

// Observe records one pause.
func (p *Pauses) Observe(d time.Duration) {
	p.Count++
	p.Total += d
	p.Max = max(p.Max, d)
	i := bits.Len64(uint64(max(d-1, 0) / time.Microsecond))
	p.Buckets[min(i, PauseBuckets-1)]++
}

// add adds the counts of other, multiplied by sign, to those of p.
func (p *Pauses) add(other *Pauses, sign int64) {
	p.Count += sign * other.Count
	p.Total += time.Duration(sign) * other.Total
	p.Max = max(p.Max, other.Max)
	for i, count := range other.Buckets {
		p.Buckets[i] += sign * count
	}
}
