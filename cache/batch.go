package cache

import (
	"sync"

	"github.com/offheap/offheap/cache/internal/index"
)

// GetBatch is a pipeline of three stages, each stageDistance keys behind the
// previous one: prefetch the bucket, prefetch the entry, read.
const (
	stageDistance = 8
	pipelineSize  = 4 * stageDistance // a power of two, above the keys in flight
)

// GetBatch looks up keys in order, calls use with the index and the value of each
// one that is present, and returns the number of those. The value is valid until
// use returns. On a cache larger than the CPU's, GetBatch is faster than a loop
// of Get, because it overlaps the memory accesses of different keys.
func (c *Cache) GetBatch(keys []string, use func(i int, value []byte)) (hitCount int) {
	buffer := acquireBuffer()
	defer buffer.release()
	var hashes [pipelineSize]index.Hash
	expectedSize := 64 // of an entry's key and value; then that of the last hit
	for step := range len(keys) + 2*stageDistance {
		if step < len(keys) {
			hash := c.hashKey(keys[step])
			hashes[uint(step)%pipelineSize] = hash
			c.selectShard(hash).table.Load().Prefetch(hash)
		}
		if i := step - stageDistance; hasLockFreeReads && i >= 0 && i < len(keys) {
			hash := hashes[uint(i)%pipelineSize]
			if entry := c.selectShard(hash).table.Load().PredictEntry(hash); entry != 0 {
				entry.PrefetchSize(expectedSize)
			}
		}
		if i := step - 2*stageDistance; i >= 0 {
			var ok bool
			if buffer.bytes, ok = c.Get(buffer.bytes[:0], keys[i]); ok {
				hitCount++
				expectedSize = len(keys[i]) + len(buffer.bytes)
				use(i, buffer.bytes)
			}
		}
	}
	return hitCount
}

// A buffer is temporary storage on Go's heap.
type buffer struct{ bytes []byte }

// maxPooledBufferSize keeps a rare large value from staying on Go's heap.
const maxPooledBufferSize = 256 << 10

var bufferPool = sync.Pool{New: func() any { return new(buffer) }}

func acquireBuffer() *buffer { return bufferPool.Get().(*buffer) }

func (b *buffer) release() {
	if cap(b.bytes) <= maxPooledBufferSize {
		b.bytes = b.bytes[:0]
		bufferPool.Put(b)
	}
}
