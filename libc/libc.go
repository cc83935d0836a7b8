//go:build cgo && unix

package libc

/*
#include <stdlib.h>
#include <string.h>

// malloc's blocks are aligned to 16 bytes only if they are that large.
static size_t round_up_to_16(size_t size) { return size < 16 ? 16 : size; }

// This returns NULL on failure, whereas C.malloc crashes the process.
static void *offheap_alloc(size_t size, size_t align, _Bool zero) {
	if (align <= 16) return zero ? calloc(1, round_up_to_16(size)) : malloc(round_up_to_16(size));
	void *p;
	if (posix_memalign(&p, align, size) != 0) return NULL;
	return zero ? memset(p, 0, size) : p;
}

static void *offheap_realloc(void *p, size_t size) { return realloc(p, round_up_to_16(size)); }

#cgo noescape free
#cgo nocallback free
#cgo nocallback offheap_alloc
#cgo nocallback offheap_realloc
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/request"
)

// Allocator is an [offheap.Allocator] on malloc and free. C code may free its
// blocks, and it may free blocks that C allocated. It adds no checks to those
// of the C library.
type Allocator struct{}

var _ offheap.UninitAllocator = Allocator{}

// Alloc implements [offheap.Allocator].
func (Allocator) Alloc(size, align int) ([]byte, error) { return allocBlock(size, align, true) }

// AllocUninit implements [offheap.UninitAllocator].
func (Allocator) AllocUninit(size, align int) ([]byte, error) { return allocBlock(size, align, false) }

func allocBlock(size, align int, needZero bool) ([]byte, error) {
	align, err := request.Check(size, align)
	switch {
	case err != nil:
		return nil, err
	case size == 0:
		return []byte{}, nil
	}
	return wrapMallocResult(C.offheap_alloc(C.size_t(size), C.size_t(align), C._Bool(needZero)), size)
}

// Realloc implements [offheap.Allocator].
func (a Allocator) Realloc(b []byte, size, align int) ([]byte, error) {
	align, err := request.Check(size, align)
	if err != nil {
		return nil, err
	}
	if cap(b) == 0 || size == 0 || align > offheap.DefaultAlign { // C's realloc cannot align
		return request.Move(a, b, size, align)
	}
	resized, err := wrapMallocResult(C.offheap_realloc(getDataPointer(b), C.size_t(size)), size)
	if err == nil && size > cap(b) {
		clear(resized[cap(b):])
	}
	return resized, err
}

// Free implements [offheap.Allocator].
func (Allocator) Free(b []byte) {
	if cap(b) > 0 {
		C.free(getDataPointer(b))
	}
}

func getDataPointer(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

// wrapMallocResult returns the size bytes at p, which malloc returned for that size.
func wrapMallocResult(p unsafe.Pointer, size int) ([]byte, error) {
	if p == nil {
		return nil, fmt.Errorf("offheap: %w: malloc failed for %d bytes", offheap.ErrOutOfMemory, size)
	}
	return unsafe.Slice((*byte)(p), size), nil
}
