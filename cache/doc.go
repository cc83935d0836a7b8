// Package cache is a concurrent key-value cache outside Go's heap, with a limit
// that bounds its resident memory.
//
//	c, err := cache.New(cache.Options{Limit: 1 << 30, TTL: time.Hour})
//	...
//	err = c.Set("user:1", data)
//	value, ok := c.Get(nil, "user:1")
//
// A [Cache] stores strings and byte slices; a [Typed] stores other types in one.
// [Cache.Save] and [Load] keep the entries across a restart. The cache never runs
// a callback while it holds a lock, so any callback may call the cache.
//
// # How it works
//
// A key's hash selects a shard. A shard has a mutex, an index, and two FIFO
// queues of segments. A segment is a range of pages to which entries are
// appended, so that the space of small entries can later hold large ones. The
// index is a hash table of 64-byte buckets, each with seven entry addresses and a
// version. Segments and indexes take their pages from one pool, which enforces
// the limit. An index is stored in small chunks, so each can reuse the other's pages.
//
// Get takes no lock:
//
//  1. It reads the bucket's version, and finds an address by an 8-bit tag.
//  2. It reads the entry's lengths, compares the key and copies the value.
//  3. Before it follows the address, before it uses the lengths, and before it
//     returns, it checks that the version and the index are unchanged. If they
//     have changed, it starts again under the shard's mutex.
//
// A writer changes the version before it modifies an entry or reuses its memory,
// and the pool unmaps nothing while the cache is reachable. A reader that loses a
// race therefore reads arbitrary bytes, but never faults and never returns them.
//
// Set locks the shard. It overwrites an entry of the same size in place, and
// otherwise appends a new one and leaves the old one as garbage.
//
// Eviction is S3-FIFO (Yang et al., SOSP 2023) on a log, as in Segcache (Yang et
// al., NSDI 2021):
//
//  1. A new key enters the probation queue, which gets a tenth of the memory. If
//     its bucket has a ghost entry for it, it enters the protected queue instead.
//  2. An entry at the head of a queue is copied to the tail of the protected queue
//     if its access count is above zero, and the count is decremented. Any other
//     entry is evicted, and one from probation leaves a ghost entry.
//  3. A segment without live entries returns to the pool.
//
// A scan thus passes through the probation queue without displacing the working set. Unlike
// the paper, this promotes after one hit, and compacts segments instead of
// evicting while much of a shard is garbage.
//
// Near the limit, each Set consumes a few entries from its own shard's queues. A
// Set that still finds the pool full evicts the oldest segments of all shards. A
// timer removes expired entries and, unless the cache is growing, returns free pages
// to the OS.
package cache
