package arrowmem

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap"
)

// NewCancelling is like [New], for work that allocates on goroutines that Arrow
// starts, such as its compute functions, where a panic would end the process.
//
// When a runs out of memory, it calls cancel with the error and serves the
// request from Go's heap, so that the work can reach its next check of the context.
func NewCancelling(a offheap.Allocator, cancel context.CancelCauseFunc) *Allocator {
	return New(&fallbackAllocator{Allocator: a, cancel: cancel})
}

// A fallbackAllocator allocates from Go's heap when its Allocator is out of
// memory.
type fallbackAllocator struct {
	offheap.Allocator
	cancel context.CancelCauseFunc

	hasFallenBack atomic.Bool // goBlocks may be non-empty
	goBlocks      sync.Map    // keys: the first byte, as a *byte, of each block on Go's heap
}

func (f *fallbackAllocator) Alloc(size, align int) ([]byte, error) {
	b, err := f.Allocator.Alloc(size, align)
	if errors.Is(err, offheap.ErrOutOfMemory) {
		return f.allocFromGoHeap(size, align, err)
	}
	return b, err
}

func (f *fallbackAllocator) allocFromGoHeap(size, align int, cause error) ([]byte, error) {
	f.cancel(cause)
	b, err := offheap.GoHeap{}.Alloc(size, align)
	if cap(b) > 0 {
		f.hasFallenBack.Store(true)
		f.goBlocks.Store(&b[0], nil)
	}
	return b, err
}

func (f *fallbackAllocator) Realloc(b []byte, size, align int) (moved []byte, err error) {
	if f.isOnGoHeap(b) {
		moved, err = f.Alloc(size, align)
	} else {
		moved, err = f.Allocator.Realloc(b, size, align)
		if !errors.Is(err, offheap.ErrOutOfMemory) {
			return moved, err
		}
		moved, err = f.allocFromGoHeap(size, align, err)
	}
	if err == nil {
		copy(moved, b[:cap(b)])
		f.Free(b)
	}
	return moved, err
}

func (f *fallbackAllocator) Free(b []byte) {
	if f.isOnGoHeap(b) {
		f.goBlocks.Delete(&b[:1][0])
	} else {
		f.Allocator.Free(b)
	}
}

func (f *fallbackAllocator) isOnGoHeap(b []byte) bool {
	if cap(b) == 0 || !f.hasFallenBack.Load() {
		return false
	}
	_, ok := f.goBlocks.Load(&b[:1][0])
	return ok
}
