package cache

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/segment"
	"github.com/offheap/offheap/internal/vmem"
)

const (
	// shardCountUnit sets the number of shards to √(limit / shardCountUnit). More
	// shards reduce contention and the pause of an index resize, but each has two
	// partly filled segments.
	shardCountUnit = 64 << 10

	// minShardPages keeps a small cache from exhausting its limit with those segments.
	minShardPages = 256

	// segmentsPerShard keeps partly filled segments near 3% of the limit.
	segmentsPerShard = 64

	// A smaller segment wastes too much at its end, and a larger one takes too
	// long to evict at once.
	minSegmentSize = 16 << 10
	maxSegmentSize = 128 << 10

	// relocationSegments is the memory that writes leave free, so that eviction
	// can copy a segment's surviving entries before it frees the segment.
	relocationSegments = 3

	// A shard's first index takes at most 0.3% of its part of the limit, and 16 KiB.
	limitPerInitialEntry = 4 << 10
	maxInitialCapacity   = 1400
)

// A shared segment is at most one entry larger than maxSegmentSize.
const _ = uint(segment.MaxSharedSize - 2*maxSegmentSize)

// A budget has the sizes that follow from a limit. It is immutable, and
//
//	pressureThreshold ≤ writeLimit ≤ poolLimit ≤ limit
type budget struct {
	limit             int64
	poolLimit         int64 // limit without the metadata on Go's heap
	writeLimit        int64 // the used bytes that a write may not exceed
	pressureThreshold int64 // the used bytes above which writes evict incrementally
	segmentSize       int
	initialCapacity   int // of a shard's index
}

func minLimit() int64 { return int64(max(64<<10, 16*vmem.PageSize())) }

func chooseShardCount(limit int64) int {
	count := min(int64(math.Sqrt(float64(limit/shardCountUnit))), limit/int64(minShardPages*vmem.PageSize()), index.MaxShardCount)
	return 1 << (bits.Len64(uint64(max(count, 1))) - 1) // rounds down to a power of two
}

// metadataSize returns the bytes that c occupies on Go's heap.
func (c *Cache) metadataSize() int64 {
	return int64(unsafe.Sizeof(*c)) + int64(len(c.shards))*int64(unsafe.Sizeof(shard{})) + c.readCounts.size()
}

func (c *Cache) newBudget(limit int64) *budget {
	shardCount := int64(len(c.shards))
	segmentSize := max(limit/shardCount/segmentsPerShard, min(minSegmentSize, limit/segmentsPerShard))
	segmentSize = int64(max(vmem.AlignDown(int(min(segmentSize, maxSegmentSize)), vmem.PageSize()), vmem.PageSize()))

	b := &budget{limit: limit, poolLimit: max(limit-c.metadataSize()-limit/index.ChunkListDivisor, 0), segmentSize: int(segmentSize)}
	b.initialCapacity = int(min(limit/shardCount/limitPerInitialEntry, maxInitialCapacity))
	b.writeLimit = b.poolLimit - min(relocationSegments*segmentSize, b.poolLimit/8)

	// Shards allocate and free whole segments at different times, and this
	// margin covers the difference.
	b.pressureThreshold = b.writeLimit - min((shardCount/2+2)*segmentSize, b.poolLimit/32)
	return b
}

// maxDataSize bounds the length of a key plus that of its value.
func (b *budget) maxDataSize() int64 { return b.limit / 4 }

// A limitKind specifies how much of the pool an allocation may use.
type limitKind uint8

const (
	sharedLimit     limitKind = iota // without reclaimMu: writeLimit less reservedBytes
	reservedLimit                    // the write that holds reclaimMu: writeLimit
	relocationLimit                  // eviction under reclaimMu: the whole pool
)

// resolveLimit returns the used bytes that an allocation may not exceed.
func (c *Cache) resolveLimit(kind limitKind) int64 {
	switch kind {
	case sharedLimit:
		return c.budget.Load().writeLimit - c.reservedBytes.Load()
	case reservedLimit:
		return c.budget.Load().writeLimit
	default:
		return math.MaxInt64
	}
}

// A growing cache keeps resident free pages for prefaultEntries more writes,
// within these bounds.
const (
	prefaultEntries = 1024
	minPrefaultSize = 512 << 10
	maxPrefaultSize = 8 << 20
)

// prefaultPages takes the page faults of later writes of entrySize bytes, at a time when
// the caller holds no shard's mutex and so delays no other write.
func (c *Cache) prefaultPages(entrySize int) {
	c.pool.Prefault(min(max(prefaultEntries*entrySize, minPrefaultSize), maxPrefaultSize), c.budget.Load().writeLimit)
}
