package offheap

import (
	"sync"
	"sync/atomic"
)

var (
	getBuiltInHeap   = sync.OnceValue(func() Allocator { return newHeap(Options{Name: "default"}) })
	defaultAllocator atomic.Pointer[Allocator]
)

// Default returns the allocator used by [Alloc], [Realloc] and [Free]. Until
// [SetDefault] is called, that is a [Heap] named "default" with no limit.
func Default() Allocator {
	if a := defaultAllocator.Load(); a != nil {
		return *a
	}
	return initDefault()
}

func initDefault() Allocator {
	a := getBuiltInHeap()
	defaultAllocator.CompareAndSwap(nil, &a)
	return *defaultAllocator.Load()
}

// SetDefault replaces the default allocator, and returns the previous one. nil
// restores the original. A block must be freed by the allocator that allocated it,
// so call this before the first allocation, or with a wrapper of [Default].
func SetDefault(a Allocator) (previous Allocator) {
	if a == nil {
		a = getBuiltInHeap()
	}
	p := defaultAllocator.Swap(&a)
	if p != nil {
		return *p
	}
	return getBuiltInHeap()
}

// Alloc allocates from the [Default] allocator.
func Alloc(size, align int) ([]byte, error) { return Default().Alloc(size, align) }

// Realloc resizes a block of the [Default] allocator.
func Realloc(b []byte, size, align int) ([]byte, error) { return Default().Realloc(b, size, align) }

// Free frees a block of the [Default] allocator.
func Free(b []byte) { Default().Free(b) }
