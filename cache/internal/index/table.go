// Package index is the hash table that maps a cache's keys to their entries.
//
// The table is an array of one-cache-line buckets with linear probing. As in
// Folly's F14, a bucket counts the keys that overflowed it, so there are no
// tombstones and a key never moves. The number of buckets is arbitrary, which lets
// the table grow in small steps. The array is stored in chunks, so that a new table
// can reuse any free pages, such as those of smaller tables.
//
// Writers must exclude each other. A lock-free reader brackets its loads with
// [Bucket.BeginRead] and [Bucket.IsUnchanged].
package index

import (
	"unsafe"

	"github.com/offheap/offheap/cache/internal/pagepool"
	"github.com/offheap/offheap/cache/internal/segment"
	"github.com/offheap/offheap/cache/internal/words"
	"github.com/offheap/offheap/internal/prefetch"
	"github.com/offheap/offheap/internal/vmem"
)

// A table holds at most 23 entries per 4 buckets, a load factor of 0.82.
const maxLoadEntries, maxLoadBuckets = 23, 4

// An OverflowSum is the sum of a table's overflow counters. The writer keeps it,
// so that readers share no cache line with a field that changes.
type OverflowSum int

// maxOverflowPerBucket keeps a miss near two probes. A table that is only filled
// stays below it. Continuous replacement lengthens the probe sequences, and reaches
// it at a load factor of about 0.7.
const maxOverflowPerBucket = 2

// A chunk is as small as the smallest usual segment, so that it fits the pages that
// one frees.
const (
	chunkSize       = 16 << 10
	bucketsPerChunk = chunkSize / bucketSize

	// ChunkListDivisor is the ratio of a table's size to that of its list of chunks,
	// which is on Go's heap.
	ChunkListDivisor = chunkSize / int64(unsafe.Sizeof(vmem.Addr(0)))
)

// A Table describes an array of buckets. Its own fields are immutable.
type Table struct {
	chunks      []vmem.Addr
	bucketCount int
}

// SizeFor returns the size of the smallest table that holds entryCount entries.
func SizeFor(entryCount int) int {
	return vmem.AlignUp((entryCount*maxLoadBuckets/maxLoadEntries+1)*bucketSize, vmem.PageSize())
}

// extentSize is the size of each extent of a table but the last.
func extentSize() int { return max(chunkSize, vmem.PageSize()) }

// NewTable returns an empty table for capacity entries, with pages from pool.
func NewTable(pool *pagepool.Pool, capacity int, maxUsedBytes int64) (*Table, error) {
	size := SizeFor(capacity)
	extents, err := pool.AllocateScattered(size, extentSize(), maxUsedBytes)
	if err != nil {
		return nil, err
	}
	t := &Table{make([]vmem.Addr, 0, (size+chunkSize-1)/chunkSize), size / bucketSize}
	for _, e := range extents {
		clear(e.Base.Bytes(e.Size))
		for offset := 0; offset < e.Size; offset += chunkSize {
			t.chunks = append(t.chunks, e.Base.Add(offset))
		}
	}
	return t, nil
}

// Free returns the pages of t to pool.
func (t *Table) Free(pool *pagepool.Pool) {
	for offset := 0; offset < t.Size(); offset += extentSize() {
		pool.Free(pagepool.Extent{Base: t.chunks[offset/chunkSize], Size: min(extentSize(), t.Size()-offset)})
	}
}

// Size returns the total size of the chunks.
func (t *Table) Size() int { return t.bucketCount * bucketSize }

// Capacity returns the number of entries that t may hold. A nil Table holds none.
func (t *Table) Capacity() int {
	if t == nil {
		return 0
	}
	return t.bucketCount * maxLoadEntries / maxLoadBuckets
}

// BucketCount returns the number of buckets, which bounds a probe sequence.
func (t *Table) BucketCount() int { return t.bucketCount }

// PrimaryIndex returns the index of the first bucket in h's probe sequence.
func (t *Table) PrimaryIndex(h Hash) int { return t.indexAt(h.position()) }

func (t *Table) indexAt(position uint64) int { return int(position * uint64(t.bucketCount) >> 32) }

// NextIndex returns the bucket index that follows i in a probe sequence.
func (t *Table) NextIndex(i int) int {
	if i++; i == t.bucketCount {
		return 0
	}
	return i
}

// Bucket returns bucket i.
func (t *Table) Bucket(i int) *Bucket { return (*Bucket)(t.bucketAddress(i).Pointer()) }

func (t *Table) bucketAddress(i int) vmem.Addr {
	return t.chunks[uint(i)/bucketsPerChunk] + vmem.Addr(uint(i)%bucketsPerChunk*bucketSize)
}

// PrimaryBucket returns the first bucket in h's probe sequence.
func (t *Table) PrimaryBucket(h Hash) *Bucket { return t.Bucket(t.PrimaryIndex(h)) }

// Prefetch starts loading h's primary bucket into the CPU cache, unless t is nil.
func (t *Table) Prefetch(h Hash) {
	if t != nil {
		// The offset makes Batch cover the next bucket too, which many probes reach.
		prefetch.Batch([]vmem.Addr{t.bucketAddress(t.PrimaryIndex(h)) + bucketSize/2})
	}
}

// PrefetchForInsert prefetches h's primary bucket for writing, and the next four
// for reading: under continuous replacement, a miss often probes that far.
func (t *Table) PrefetchForInsert(h Hash) {
	address := t.bucketAddress(t.PrimaryIndex(h))
	prefetch.LinesForWrite([]vmem.Addr{address})
	prefetch.Batch([]vmem.Addr{address + bucketSize*3/2, address + bucketSize*7/2})
}

// PrefetchForRemove prefetches h's primary bucket and the next for writing.
func (t *Table) PrefetchForRemove(h Hash) {
	address := t.bucketAddress(t.PrimaryIndex(h))
	prefetch.LinesForWrite([]vmem.Addr{address, address + bucketSize})
}

// PredictEntry returns the first entry with h's tag in the two buckets that Prefetch
// loads, or 0. It needs no lock, but the result may only be prefetched.
func (t *Table) PredictEntry(h Hash) segment.Entry {
	if t == nil {
		return 0
	}
	i := t.PrimaryIndex(h)
	for range 2 {
		b := t.Bucket(i)
		if matches := b.Match(h); matches != 0 {
			return Slot{b, matches.First()}.Entry()
		}
		i = t.NextIndex(i)
	}
	return 0
}

// Find returns the slot and entry of key, whose hash is h. The entry is 0 if the
// key is absent or t is nil.
func (t *Table) Find(h Hash, key string) (Slot, segment.Entry) {
	if t == nil {
		return Slot{}, 0
	}
	i := t.PrimaryIndex(h)
	for range t.bucketCount {
		b := t.Bucket(i)
		for matches := b.Match(h); matches != 0; matches = matches.WithoutFirst() {
			slot := Slot{b, matches.First()}
			e := slot.Entry()
			if words.Equal(e.Key(e.Layout()), key) {
				return slot, e
			}
		}
		if !b.HasOverflow(h) {
			break
		}
		i = t.NextIndex(i)
	}
	return Slot{}, 0
}

// FindEntry returns the slot of e, which must be in t with hash h.
func (t *Table) FindEntry(h Hash, e segment.Entry) Slot {
	i := t.PrimaryIndex(h)
	for range t.bucketCount {
		b := t.Bucket(i)
		for matches := b.Match(h); matches != 0; matches = matches.WithoutFirst() {
			if slot := (Slot{b, matches.First()}); slot.Entry() == e {
				return slot
			}
		}
		i = t.NextIndex(i)
	}
	panic("cache: a live entry is missing from the index; a value passed to the caller by View or All may have been modified")
}

// IsFull reports whether t must be rebuilt before the next Insert.
func (t *Table) IsFull(entryCount int, sum OverflowSum) bool {
	return entryCount >= t.Capacity() || int(sum) > maxOverflowPerBucket*t.bucketCount
}

// Insert adds e, whose key is absent and has hash h, in the first empty slot of
// its probe sequence. The table must be below its capacity.
func (t *Table) Insert(h Hash, e segment.Entry, frequency int) (change OverflowSum) {
	for i := t.PrimaryIndex(h); ; i = t.NextIndex(i) {
		b := t.Bucket(i)
		if empty := b.emptySlots(); empty != 0 {
			Slot{b, empty.First()}.storeEntry(h, e, frequency)
			return change
		}
		change += b.addOverflow(h, 1)
	}
}

// Remove empties slot, whose key has hash h. The entry's memory may then be reused.
func (t *Table) Remove(h Hash, slot Slot) (change OverflowSum) {
	slot.clearEntry()
	for i := t.PrimaryIndex(h); t.Bucket(i) != slot.Bucket; i = t.NextIndex(i) {
		change += t.Bucket(i).addOverflow(h, -1)
	}
	return change
}
