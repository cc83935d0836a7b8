package cache

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/pagepool"
	"github.com/offheap/offheap/cache/internal/segment"
	"github.com/offheap/offheap/internal/registry"
)

// Options configure a [Cache].
type Options struct {
	// Name labels the cache in errors, metrics and the live page. The default is "cache".
	Name string

	// Limit bounds the resident bytes, index and metadata included. It is
	// required, and must be at least 64 KiB and 16 pages.
	Limit int64

	// TTL is the time after which an entry written without its own TTL expires.
	// 0 means never.
	TTL time.Duration

	// OnEvict, if not nil, receives a copy of each entry that is evicted or
	// expires. It is not called for Delete, Clear, Close or a replaced value. It
	// may run on several goroutines at once, including one of the cache's own,
	// and Close does not wait for it. While a load function is running, a write
	// may return before the calls that it caused.
	OnEvict func(key string, value []byte, cause Cause)
}

// A Cache maps strings to byte slices. It is safe for concurrent use.
type Cache struct {
	// Get and Set read these fields, which rarely change.
	hasher     index.Hasher
	shards     []shard // the length is a power of two
	readCounts readCounts
	budget     atomic.Pointer[budget]
	pool       *pagepool.Pool
	epoch      time.Time // the origin of deadlines
	defaultTTL time.Duration
	onEvict    func(key string, value []byte, cause Cause)
	name       string
	member     registry.Member
	isClosed   atomic.Bool

	_ cpu.CacheLinePad

	queueTotals [queueCount]queueTotal
	evictions   evictionQueue
	flightCount atomic.Int64 // the load functions that are running

	// reclaimMu serializes eviction across shards. The lock order is reclaimMu,
	// shard.mu, and then the locks of pool and evictions.
	reclaimMu sync.Mutex

	// reservedBytes is the memory that the holder of reclaimMu is evicting for.
	// Other writers leave it free, so that a large entry cannot starve.
	reservedBytes atomic.Int64

	maintainedBytes atomic.Int64 // the used bytes after the last maintenance pass

	saveMu sync.Mutex // serializes calls to Save
}

// New returns an empty cache, which takes memory as it fills.
func New(options Options) (*Cache, error) {
	c, err := newCache(options)
	if err != nil {
		return nil, err
	}
	c.registerAndScheduleMaintenance()
	return c, nil
}

// newCache returns a cache that is not registered and has no maintenance timer.
func newCache(options Options) (*Cache, error) {
	c := &Cache{
		hasher:     index.NewHasher(),
		pool:       new(pagepool.Pool),
		epoch:      time.Now(),
		defaultTTL: options.TTL,
		onEvict:    options.OnEvict,
		name:       cmp.Or(options.Name, "cache"),
	}
	if options.Limit < minLimit() {
		return nil, c.wrapError(fmt.Errorf("Options.Limit is %d bytes, but must be at least %d", options.Limit, minLimit()))
	}
	if options.TTL < 0 {
		return nil, c.wrapError(fmt.Errorf("Options.TTL is %v, but must be positive, or 0 for no expiry", options.TTL))
	}
	c.readCounts = newReadCounts(options.Limit)
	c.shards = make([]shard, chooseShardCount(options.Limit))
	for i := range c.shards {
		c.shards[i].cache = c
		c.shards[i].removeAllEntries()
	}
	b := c.newBudget(options.Limit)
	c.budget.Store(b)
	c.pool.SetLimit(b.poolLimit)

	// A lock-free reader may run during or after Close, so the address space stays
	// mapped until no goroutine can reach the cache.
	runtime.AddCleanup(c, (*pagepool.Pool).Unmap, c.pool)
	return c, nil
}

func (c *Cache) registerAndScheduleMaintenance() {
	c.member = registry.Register(c, registry.Hooks[Cache]{Stats: (*Cache).getRegistryStats, Ranges: (*Cache).listRanges})
	c.scheduleMaintenance(maintenanceInterval)
}

func (c *Cache) hashKey(key string) index.Hash { return c.hasher.Hash(key) }

func (c *Cache) selectShard(hash index.Hash) *shard { return &c.shards[int(hash)&(len(c.shards)-1)] }

// readClock returns the latest deadline that has passed.
func (c *Cache) readClock() segment.Deadline { return segment.NewDeadline(time.Since(c.epoch), 0) }

// newDeadline returns the deadline for a ttl that starts now.
func (c *Cache) newDeadline(ttl time.Duration) segment.Deadline {
	if ttl == 0 {
		return segment.Never
	}
	return segment.NewDeadline(time.Since(c.epoch), max(ttl, 0))
}

// Len returns the number of entries, including those that have expired since the
// last maintenance pass.
func (c *Cache) Len() int {
	entryCount := 0
	c.forEachShard(func(sh *shard) { entryCount += sh.entryCount })
	return entryCount
}

// Clear removes every entry and returns the memory to the OS. It clears one shard
// at a time, so an entry written concurrently may remain.
func (c *Cache) Clear() {
	c.forEachShard(func(sh *shard) {
		sh.removeAllEntries()
		sh.flights = nil
	})
	c.pool.Trim(0)
}

// Close removes every entry and returns the memory to the OS. Afterwards reads
// miss and writes return [ErrClosed]. It may be called more than once, and
// concurrently with other methods. The error is always nil.
func (c *Cache) Close() error {
	c.isClosed.Store(true)
	c.Clear()
	c.reclaimMu.Lock()
	c.pool.SetLimit(0) // a pinned segment is then released as soon as it is unpinned
	c.reclaimMu.Unlock()
	c.member.UnregisterWithStats(c.getRegistryStats(registry.Totals))
	return nil
}

// forEachShard calls visit on each shard while holding that shard's mutex.
func (c *Cache) forEachShard(visit func(*shard)) {
	for i := range c.shards {
		sh := &c.shards[i]
		sh.lock()
		visit(sh)
		sh.mu.Unlock()
	}
}
