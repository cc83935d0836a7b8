package offheap

import (
	"errors"

	"github.com/offheap/offheap/internal/request"
)

// DefaultAlign is the alignment of a block that is requested with align 0.
const DefaultAlign = request.DefaultAlign

// ErrOutOfMemory is wrapped by the error of every request that exceeds a limit, or
// that the operating system cannot satisfy.
var ErrOutOfMemory = request.ErrOutOfMemory

// ErrInvalid is wrapped by the error of a request with a negative size or an
// alignment that is not a power of two.
var ErrInvalid = request.ErrInvalid

// ErrClosed is wrapped by the error of a request to a closed allocator.
var ErrClosed = errors.New("closed")

// An Allocator allocates blocks of memory that stay valid until they are
// freed. It is safe for concurrent use.
//
// A block is identified by its first byte, so Free(b[:0]) frees all of b. Its
// capacity equals its length, so append copies and never overruns it. Go's
// collector does not scan a block: it must not hold Go pointers.
type Allocator interface {
	// Alloc returns size zeroed bytes. align is a power of two, or 0 for
	// DefaultAlign. Size 0 returns an empty slice.
	Alloc(size, align int) ([]byte, error)

	// Realloc resizes b, moving it if necessary, and zeroes the grown part. A nil
	// b is allocated, and size 0 frees. The old size is b's capacity, so bytes
	// beyond len(b) are preserved. On an error b is unchanged.
	Realloc(b []byte, size, align int) ([]byte, error)

	// Free releases b. A slice of capacity 0 is ignored.
	Free(b []byte)
}

// An UninitAllocator can skip zeroing, for callers that overwrite a block
// before they read it.
type UninitAllocator interface {
	Allocator

	// AllocUninit is like Alloc, but the block's contents are unspecified.
	AllocUninit(size, align int) ([]byte, error)
}

// A Limiter is an allocator with a byte limit. A collected heap reads it to pace
// its collections, so a wrapper of a Limiter should forward these methods.
type Limiter interface {
	Allocator

	// Limit returns the limit in bytes, or 0 if there is none.
	Limit() int64

	// Used returns the bytes that count against the limit.
	Used() int64
}

// A Trimmer is an allocator that retains free memory and can release it on
// request. A wrapper of a Trimmer should forward the method.
type Trimmer interface {
	Allocator

	// Trim returns free memory to the operating system.
	Trim()
}

// A Reserver can reserve address space for a block that must never move.
type Reserver interface {
	Allocator

	// Reserve returns an empty block that can grow in place to capacity bytes.
	Reserve(capacity int) (Reservation, error)
}

// A Reservation is a page-aligned block that grows in place. Only the size it
// has grown to counts against a limit.
type Reservation interface {
	// Grow extends the block to at least size bytes and returns its first size
	// bytes. New bytes are zero. On an error the block is unchanged.
	Grow(size int) ([]byte, error)

	// Free releases the block and its address space.
	Free()
}

// AllocUninit calls a.AllocUninit if a is an [UninitAllocator], and otherwise
// a.Alloc.
func AllocUninit(a Allocator, size, align int) ([]byte, error) {
	if u, ok := a.(UninitAllocator); ok {
		return u.AllocUninit(size, align)
	}
	return a.Alloc(size, align)
}

// An initMode selects whether newly allocated bytes must be zero.
type initMode uint8

const (
	zeroed initMode = iota
	uninitialized
)

// makeEmptyResult returns the result of a request that failed or had size 0.
func makeEmptyResult(err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return []byte{}, nil
}
