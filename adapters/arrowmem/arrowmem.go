// Package arrowmem allocates Apache Arrow's memory from an [offheap.Allocator].
//
//	mem := arrowmem.New(heap)
//	builder := array.NewInt64Builder(mem)
//
// On Go's heap, a missing Release and a read after the last Release have no
// effect. With this allocator they are a leak and a use after free, so run your
// tests on a memdebug.Debugger, which reports both.
package arrowmem

import (
	"fmt"

	"github.com/offheap/offheap"
)

// Arrow's format recommends buffers that start on a cache line.
const alignment = 64

// An Allocator satisfies Arrow's memory.Allocator. It is safe for concurrent use.
//
// That interface has no error result, so a failed allocation panics with
// an error, which wraps [offheap.ErrOutOfMemory] if that was the cause.
type Allocator struct{ allocator offheap.Allocator }

// New returns an Allocator that allocates from a.
func New(a offheap.Allocator) *Allocator { return &Allocator{a} }

// Allocate returns size zeroed bytes, aligned to 64.
func (a *Allocator) Allocate(size int) []byte {
	return mustAllocate(a.allocator.Alloc(size, alignment))
}

// Reallocate resizes b and zeroes the grown part. If it panics, b is unchanged.
func (a *Allocator) Reallocate(size int, b []byte) []byte {
	return mustAllocate(a.allocator.Realloc(b, size, alignment))
}

// Free releases b.
func (a *Allocator) Free(b []byte) { a.allocator.Free(b) }

func mustAllocate(b []byte, err error) []byte {
	if err != nil {
		panic(fmt.Errorf("arrowmem: %w", err))
	}
	if b == nil {
		return []byte{} // Arrow treats a nil buffer as absent, not as empty
	}
	return b
}
