package rc

import (
	"slices"
	"sync/atomic"

	"github.com/offheap/offheap"
)

// A Buffer is one counted reference to a block of memory, or to a part of one.
// The last release of any part frees the block. Like a [Ptr], it must be
// released exactly once.
type Buffer struct {
	c     *cell[block] // not a Ptr, whose methods leave no inlining budget for a wrapper
	bytes []byte
}

type block struct {
	allocator offheap.Allocator
	bytes     []byte
}

func (b block) free() { b.allocator.Free(b.bytes) }

// NewBuffer returns size zeroed bytes from a.
func NewBuffer(a offheap.Allocator, size int) (Buffer, error) {
	b, err := a.Alloc(size, 0)
	if err != nil {
		return Buffer{}, err
	}
	return Adopt(a, b), nil
}

// Adopt takes ownership of b, a block from a, which the caller must no longer free.
func Adopt(a offheap.Allocator, b []byte) Buffer {
	return Buffer{New(block{a, b}, block.free).c, slices.Clip(b)}
}

// Bytes returns the contents, which may be used until b is released.
func (b Buffer) Bytes() []byte {
	if atomic.LoadInt64(&b.c.count) <= 0 {
		b.c.checkNotReleased(opGet)
	}
	return b.bytes
}

// Len returns the number of bytes.
func (b Buffer) Len() int { return len(b.bytes) }

// Retain returns another reference to the same bytes.
func (b Buffer) Retain() Buffer {
	if atomic.AddInt64(&b.c.count, 1) <= 0 {
		b.c = b.c.retainSlow()
	}
	return b
}

// Slice returns a new reference to the bytes from i up to j, with no copy. It
// keeps the whole block alive. Like slicing, it panics if i or j is out of range.
func (b Buffer) Slice(i, j int) Buffer {
	b.bytes = b.bytes[i:j:j] // before Retain, so that a panic leaves the count unchanged
	return b.Retain()
}

// Release releases this reference.
func (b Buffer) Release() {
	if n := atomic.AddInt64(&b.c.count, -1); n <= 0 {
		b.c.releaseSlow(n)
	}
}

// IsNil reports whether b is the zero Buffer.
func (b Buffer) IsNil() bool { return b.c == nil }

// Count returns the current number of references to the block.
func (b Buffer) Count() int64 { return Ptr[block]{b.c}.Count() }
