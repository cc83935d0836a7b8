package offheap

import (
	"errors"
	"fmt"

	"github.com/offheap/offheap/internal/request"
	"github.com/offheap/offheap/internal/vmem"
)

// GoHeap is an [Allocator] on Go's own heap. Free does nothing: a block stays
// valid while a Go pointer or slice refers to it. With it, code that is written
// against Allocator runs without manual memory management.
type GoHeap struct{}

// probeThreshold is the size above which GoHeap first checks that the OS can
// provide the memory, because a failed allocation is fatal in Go's runtime.
const probeThreshold = 1 << 30

// Alloc implements [Allocator].
func (GoHeap) Alloc(size, align int) ([]byte, error) {
	align, err := request.Check(size, align)
	if err != nil {
		return nil, err
	}
	if size > probeThreshold {
		err = probeOS(size)
		if err != nil {
			return nil, fmt.Errorf("offheap: %w: Go's heap cannot allocate %d bytes: %w", ErrOutOfMemory, size, err)
		}
	}
	// Go's size classes align most small blocks whose size is a multiple of align.
	if align <= 64 || size == 0 {
		b := make([]byte, vmem.AlignUp(size, align))
		if size == 0 || vmem.AddrOf(b)%vmem.Addr(align) == 0 {
			return b[:size:size], nil
		}
	}
	b := make([]byte, size+align-1)
	padding := int(-vmem.AddrOf(b) % vmem.Addr(align))
	return b[padding : padding+size : padding+size], nil
}

// Realloc implements [Allocator].
func (g GoHeap) Realloc(b []byte, size, align int) ([]byte, error) {
	return request.Move(g, b, size, align)
}

// Free implements [Allocator]. It does nothing.
func (GoHeap) Free([]byte) {}

// probeOS returns an error if the OS cannot commit size bytes.
func probeOS(size int) error {
	m, err := vmem.Reserve(vmem.AlignUp(size, vmem.PageSize()), 0)
	if err != nil {
		return err
	}
	return errors.Join(vmem.Commit(m.Base, m.Size), m.Unmap())
}
