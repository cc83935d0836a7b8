package cache

import (
	"errors"
	"fmt"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/cache/internal/cachefile"
)

var (
	// ErrClosed is wrapped by the error of a write or a Save after [Cache.Close].
	ErrClosed = offheap.ErrClosed

	// ErrOutOfMemory is wrapped by the error of a write that no eviction can make
	// fit: the OS has no memory, or calls to [Cache.View] have pinned it all.
	ErrOutOfMemory = offheap.ErrOutOfMemory

	// ErrInvalidFile is wrapped by [Load]'s error for a file that is truncated,
	// corrupt, or not from [Cache.Save].
	ErrInvalidFile = cachefile.ErrInvalid

	// ErrNewerFile is wrapped by [Load]'s error for a format version that a later
	// release introduced.
	ErrNewerFile = cachefile.ErrNewerVersion

	// ErrRecursiveLoad is wrapped by the error of a GetOrLoad that would wait for
	// the load function from which it was called.
	ErrRecursiveLoad = errors.New("the load function depends on its own result")
)

// A TooLargeError reports an entry larger than a quarter of the cache's limit.
type TooLargeError struct {
	Cache   string // its name
	Size    int64  // the length of the key plus that of the value
	MaxSize int64
	Limit   int64
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("cache %q: an entry of %d bytes (key and value) exceeds the maximum of %d bytes, "+
		"a quarter of the limit of %d; raise the limit or split the value", e.Cache, e.Size, e.MaxSize, e.Limit)
}

// wrapError prefixes err with the cache's name.
func (c *Cache) wrapError(err error) error { return fmt.Errorf("cache %q: %w", c.name, err) }
