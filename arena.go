package offheap

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/internal/request"
	"github.com/offheap/offheap/internal/vmem"
)

// An Arena is an [Allocator] for blocks that are freed together. It allocates them
// sequentially from chunks of a parent allocator, and [Arena.Reset] frees them
// all. Allocation is safe for concurrent use.
type Arena struct {
	parent  Allocator
	current atomic.Pointer[arenaChunk]

	mu             sync.Mutex
	chunks         []*arenaChunk
	usedChunkCount int                  // the prefix of chunks that ends with current
	largeBlocks    map[vmem.Addr][]byte // allocated directly from the parent
	closed         bool
}

type arenaChunk struct {
	bytes []byte
	used  atomic.Int64
}

const (
	minArenaChunk = 4 << 10
	maxArenaChunk = 1 << 20

	// maxArenaBlock is the largest block in a chunk, which bounds the unused tail.
	maxArenaBlock = maxArenaChunk / 8
)

// nullChunk is the current chunk of an arena that has none. Its capacity is 0.
var nullChunk arenaChunk

var _ UninitAllocator = (*Arena)(nil)

// NewArena returns an empty arena that allocates its chunks from parent, or
// from the [Default] allocator if that is nil.
func NewArena(parent Allocator) *Arena {
	if parent == nil {
		parent = Default()
	}
	a := &Arena{parent: parent}
	a.current.Store(&nullChunk)
	return a
}

// Alloc implements [Allocator].
func (a *Arena) Alloc(size, align int) ([]byte, error) { return a.alloc(size, align, zeroed) }

// AllocUninit implements [UninitAllocator].
func (a *Arena) AllocUninit(size, align int) ([]byte, error) {
	return a.alloc(size, align, uninitialized)
}

func (a *Arena) alloc(size, align int, mode initMode) ([]byte, error) {
	align, err := request.Check(size, align)
	if err != nil || size == 0 {
		return makeEmptyResult(err)
	}
	if size+align > maxArenaBlock {
		return a.allocLarge(size, align, mode)
	}
	for {
		c := a.current.Load()
		base, used := vmem.AddrOf(c.bytes), c.used.Load()
		start := int(vmem.AlignUp(base.Add(int(used)), align) - base)
		if end := start + size; end > len(c.bytes) {
			err = a.advanceChunk(c, size+align)
			if err != nil {
				return nil, err
			}
		} else if c.used.CompareAndSwap(used, int64(end)) {
			b := c.bytes[start:end:end]
			if mode == zeroed {
				clear(b)
			}
			return b, nil
		}
	}
}

// advanceChunk replaces the full current chunk. A new chunk has at least minSize
// bytes.
func (a *Arena) advanceChunk(full *arenaChunk, minSize int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.closed:
		return errArenaClosed
	case a.current.Load() != full:
		return nil
	case a.usedChunkCount == len(a.chunks):
		size := minArenaChunk
		for size < minSize || size <= len(full.bytes) && size < maxArenaChunk {
			size *= 2
		}
		bytes, err := AllocUninit(a.parent, size, 0)
		for err != nil && size/2 >= minSize { // the parent may be near its limit
			size /= 2
			bytes, err = AllocUninit(a.parent, size, 0)
		}
		if err != nil {
			return err
		}
		a.chunks = append(a.chunks, &arenaChunk{bytes: bytes})
	}
	a.current.Store(a.chunks[a.usedChunkCount])
	a.usedChunkCount++
	return nil
}

var errArenaClosed = fmt.Errorf("offheap: cannot allocate from an arena: %w", ErrClosed)

func (a *Arena) allocLarge(size, align int, mode initMode) (b []byte, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, errArenaClosed
	}
	b, err = a.retryWithoutUnusedChunks(func() ([]byte, error) {
		if mode == zeroed {
			return a.parent.Alloc(size, align)
		}
		return AllocUninit(a.parent, size, align)
	})
	if err != nil {
		return nil, err
	}
	if a.largeBlocks == nil {
		a.largeBlocks = map[vmem.Addr][]byte{}
	}
	a.largeBlocks[vmem.AddrOf(b)] = b
	return b, nil
}

// retryWithoutUnusedChunks calls allocate. If the parent is out of memory, it frees
// the chunks that Reset retained and that are still unused, and calls it again.
func (a *Arena) retryWithoutUnusedChunks(allocate func() ([]byte, error)) ([]byte, error) {
	b, err := allocate()
	if errors.Is(err, ErrOutOfMemory) && len(a.chunks) > a.usedChunkCount {
		a.freeChunksFrom(a.usedChunkCount)
		return allocate()
	}
	return b, err
}

func (a *Arena) freeChunksFrom(index int) {
	for _, c := range a.chunks[index:] {
		a.parent.Free(c.bytes)
	}
	a.chunks = slices.Delete(a.chunks, index, len(a.chunks))
}

// Realloc implements [Allocator]. The newest block grows in place.
func (a *Arena) Realloc(b []byte, size, align int) ([]byte, error) {
	align, err := request.Check(size, align)
	if err != nil {
		return nil, err
	}
	if cap(b) > maxArenaBlock && size > maxArenaBlock {
		return a.reallocLarge(b, size, align)
	}
	if cap(b) > 0 && size > 0 && size <= maxArenaBlock && cap(b) <= maxArenaBlock && vmem.AddrOf(b)%vmem.Addr(align) == 0 {
		if size <= cap(b) {
			return b[:size:size], nil
		}
		c := a.current.Load()
		start := int(vmem.AddrOf(b) - vmem.AddrOf(c.bytes))
		end := start + size
		if start >= 0 && end <= len(c.bytes) && c.used.CompareAndSwap(int64(start+cap(b)), int64(end)) {
			clear(c.bytes[start+cap(b) : end])
			return c.bytes[start:end:end], nil
		}
	}
	return request.Move(a, b, size, align)
}

func (a *Arena) reallocLarge(b []byte, size, align int) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, errArenaClosed
	}
	resized, err := a.retryWithoutUnusedChunks(func() ([]byte, error) { return a.parent.Realloc(b, size, align) })
	if err != nil {
		return nil, err
	}
	delete(a.largeBlocks, vmem.AddrOf(b))
	a.largeBlocks[vmem.AddrOf(resized)] = resized
	return resized, nil
}

// Free implements [Allocator]. A block above 128 KiB is freed to the parent. A
// smaller block stays allocated until [Arena.Reset], and is not validated.
func (a *Arena) Free(b []byte) {
	if cap(b) > maxArenaBlock {
		a.freeLarge(b)
	}
}

func (a *Arena) freeLarge(b []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if block, ok := a.largeBlocks[vmem.AddrOf(b)]; ok {
		delete(a.largeBlocks, vmem.AddrOf(b))
		a.parent.Free(block)
	}
}

// Used returns the bytes allocated since the last [Arena.Reset], with padding.
func (a *Arena) Used() (used int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.chunks[:a.usedChunkCount] {
		used += c.used.Load()
	}
	for _, b := range a.largeBlocks {
		used += int64(len(b))
	}
	return used
}

// Reset frees every block. The chunks that were in use are retained for reuse,
// and the others are freed to the parent. It must not run concurrently with an
// allocation.
func (a *Arena) Reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.freeAllExcept(a.usedChunkCount)
}

// Close frees every block and returns all memory to the parent. Afterwards
// allocation fails with [ErrClosed]. The error is always nil.
func (a *Arena) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	a.freeAllExcept(0)
	return nil
}

// freeAllExcept frees all blocks, and all chunks except the first retainedChunkCount.
func (a *Arena) freeAllExcept(retainedChunkCount int) {
	a.current.Store(&nullChunk)
	for _, b := range a.largeBlocks {
		a.parent.Free(b)
	}
	clear(a.largeBlocks)
	a.freeChunksFrom(retainedChunkCount)
	a.usedChunkCount = 0
	for _, c := range a.chunks {
		c.used.Store(0)
	}
}
