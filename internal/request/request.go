// Package request validates sizes and alignments, so that every allocator rejects
// the same requests with the same errors.
package request

import (
	"errors"
	"fmt"

	"github.com/offheap/offheap/internal/vmem"
)

// The bounds on a request.
const (
	DefaultAlign = 16
	MaxAlign     = 1 << 30
	MaxSize      = vmem.MaxSize
)

// The errors that package offheap exports.
var (
	ErrOutOfMemory = errors.New("out of memory")
	ErrInvalid     = errors.New("invalid request")
)

// Check returns the alignment to use for a request, which is at least
// DefaultAlign, or an error if no allocator can satisfy the request.
func Check(size, align int) (int, error) {
	if uint(size) > MaxSize || uint(align) > MaxAlign || align&(align-1) != 0 {
		return 0, newRequestError(size, align)
	}
	return max(align, DefaultAlign), nil
}

func newRequestError(size, align int) error {
	switch {
	case size < 0:
		return fmt.Errorf("offheap: %w: the size, %d, is negative", ErrInvalid, size)
	case size > MaxSize:
		return fmt.Errorf("offheap: %w: %d bytes exceed the maximum block size, 64 TiB", ErrOutOfMemory, size)
	default:
		return fmt.Errorf("offheap: %w: the alignment, %d, must be 0 or a power of two up to 1 GiB", ErrInvalid, align)
	}
}

// An Allocator is the part of offheap.Allocator that [Move] needs.
type Allocator interface {
	Alloc(size, align int) ([]byte, error)
	Free(b []byte)
}

// Move implements Realloc by allocating, copying and freeing.
func Move(a Allocator, b []byte, size, align int) ([]byte, error) {
	moved, err := a.Alloc(size, align)
	if err != nil {
		return nil, err
	}
	copy(moved, b[:cap(b)])
	a.Free(b)
	return moved, nil
}
