package cache

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/offheap/offheap/internal/registry"
)

// Stats describe a cache. The counters start at New or Load and never decrease.
type Stats struct {
	Hits, Misses int64 // of Get, GetBatch, View and GetOrLoad
	Evictions    int64 // entries removed to stay within the limit
	Expirations  int64 // entries removed because their TTL passed

	Entries  int   // as Len returns
	Used     int64 // bytes in segments, indexes and metadata
	Resident int64 // Used, plus free pages not yet returned to the OS
	Limit    int64
}

// HitRatio returns the fraction of reads that hit, or 0 if there were none.
func (s Stats) HitRatio() float64 { return float64(s.Hits) / float64(max(s.Hits+s.Misses, 1)) }

// Stats returns the cache's counters and sizes. It reads one shard at a time.
func (c *Cache) Stats() Stats {
	reads := c.readCounts.sumCounts()
	stats := Stats{
		Hits:     reads[readHit],
		Misses:   reads[readMiss],
		Used:     c.pool.UsedBytes() + c.metadataSize(),
		Resident: c.pool.ResidentBytes() + c.metadataSize(),
		Limit:    c.budget.Load().limit,
	}
	c.forEachShard(func(sh *shard) {
		stats.Hits += sh.lockedReads[readHit]
		stats.Misses += sh.lockedReads[readMiss]
		stats.Evictions += sh.evictionCount
		stats.Expirations += sh.expirationCount
		stats.Entries += sh.entryCount
	})
	return stats
}

// getRegistryStats leaves out the metadata, which Go's heap already counts.
func (c *Cache) getRegistryStats(registry.Detail) registry.Stats {
	s := c.Stats()
	stats := registry.Stats{
		Name:     c.name,
		Kind:     registry.Cache,
		Live:     s.Used - c.metadataSize(),
		Resident: s.Resident - c.metadataSize(),
		Limit:    s.Limit,
		Blocks:   int64(s.Entries),
		Cache:    registry.CacheCounters{Hits: s.Hits, Misses: s.Misses, Evictions: s.Evictions, Expirations: s.Expirations},
	}
	for _, m := range c.pool.Mappings() {
		stats.Reserved += int64(m.Size)
	}
	return stats
}

func (c *Cache) listRanges() []registry.Range {
	var ranges []registry.Range
	for _, m := range c.pool.Mappings() {
		ranges = append(ranges, registry.Range{Start: m.Base, Size: m.Size})
	}
	return ranges
}

// A readOutcome is an index into a readCount.
type readOutcome uint8

const (
	readHit readOutcome = iota
	readMiss
)

type readCount [2]int64

// readCounts count lock-free reads for each P, without atomic instructions.
type readCounts struct {
	perCPU []paddedReadCount
	shared readCount // for the other Ps, updated atomically
}

type paddedReadCount struct {
	count readCount
	_     cpu.CacheLinePad
}

// limitPerCounter keeps the counters below 1% of the limit on a large machine.
const limitPerCounter = 16 << 10

func newReadCounts(limit int64) readCounts {
	if !hasLockFreeReads {
		return readCounts{}
	}
	return readCounts{perCPU: make([]paddedReadCount, min(int64(runtime.GOMAXPROCS(0)), limit/limitPerCounter))}
}

func (r *readCounts) size() int64 {
	return int64(len(r.perCPU)) * int64(unsafe.Sizeof(paddedReadCount{}))
}

// countRead increments the counter of slot, which the caller has pinned. Pinning
// here would keep it from inlining.
func (r *readCounts) countRead(slot int, outcome readOutcome) {
	if uint(slot) < uint(len(r.perCPU)) {
		r.perCPU[slot].count[outcome&1]++
	} else {
		atomic.AddInt64(&r.shared[outcome&1], 1)
	}
}

// sumCounts may miss concurrent increments, but an aligned word is never torn.
func (r *readCounts) sumCounts() (total readCount) {
	for outcome := range total {
		total[outcome] = atomic.LoadInt64(&r.shared[outcome])
		for i := range r.perCPU {
			total[outcome] += atomic.LoadInt64(&r.perCPU[i].count[outcome])
		}
	}
	return total
}
