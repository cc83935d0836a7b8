package offheap

import (
	"fmt"

	"github.com/offheap/offheap/internal/request"
	"github.com/offheap/offheap/internal/slabs"
	"github.com/offheap/offheap/internal/vmem"
)

// Each slow path receives an acquired cache, and releases it.

func (h *Heap) allocSlow(c *cache, size, align int, mode initMode) ([]byte, error) {
	defer h.releaseCache(c)
	s := h.state
	align, err := s.checkRequest(size, align)
	if err != nil || size == 0 {
		return makeEmptyResult(err)
	}
	rounded := slabs.RoundRequest(size, align)
	err = s.addToQuota(c, rounded.Size, size)
	if err != nil {
		return nil, err
	}
	a, dirtyBytes, err := s.store.Alloc(&c.blocks, rounded)
	if err != nil {
		c.quota.Subtract(int64(rounded.Size))
		return nil, s.newOSError(size, err)
	}
	if mode == zeroed {
		vmem.Zero(a, min(dirtyBytes, size))
	}
	return a.Bytes(size), nil
}

func (h *Heap) freeSlow(c *cache, a vmem.Addr) {
	defer h.releaseCache(c)
	var live slabs.LiveBlock
	h.state.mustFindBlock(a, &live)
	h.state.store.Free(&c.blocks, &live)
	c.quota.Subtract(int64(live.Size))
}

func (h *Heap) reallocSlow(c *cache, b []byte, size, align int, mode initMode) ([]byte, error) {
	if cap(b) == 0 {
		return h.allocSlow(c, size, align, mode)
	}
	defer h.releaseCache(c)
	s := h.state
	align, err := s.checkRequest(size, align)
	if err != nil {
		return nil, err
	}
	var live slabs.LiveBlock
	s.mustFindBlock(vmem.AddrOf(b), &live)
	if size == 0 {
		s.store.Free(&c.blocks, &live)
		c.quota.Subtract(int64(live.Size))
		return []byte{}, nil
	}

	rounded := slabs.RoundRequest(size, align)
	growth, preservedSize := max(rounded.Size-live.Size, 0), min(cap(b), live.Size, size)
	err = s.addToQuota(c, growth, size)
	if err != nil {
		return nil, err
	}
	a, dirtyBytes, isResized := s.store.Resize(&c.blocks, &live, rounded)
	if !isResized {
		a, dirtyBytes, err = s.store.Alloc(&c.blocks, rounded)
		if err != nil {
			c.quota.Subtract(int64(growth))
			return nil, s.newOSError(size, err)
		}
		s.store.Pool.ExpectWrite(a, preservedSize)
		copy(a.Bytes(preservedSize), b[:preservedSize])
		s.store.Free(&c.blocks, &live)
	}
	if rounded.Size < live.Size {
		c.quota.Subtract(int64(live.Size - rounded.Size))
	}
	if mode == zeroed && dirtyBytes > preservedSize {
		vmem.Zero(a.Add(preservedSize), min(dirtyBytes, size)-preservedSize)
	}
	return a.Bytes(size), nil
}

// checkRequest returns the alignment to use, or an error if the request is invalid
// or the heap is closed.
func (s *heapState) checkRequest(size, align int) (int, error) {
	if s.closed {
		return 0, fmt.Errorf("offheap: cannot allocate from heap %q: %w", s.name, ErrClosed)
	}
	if size > request.MaxSize {
		return 0, s.newOSError(size, vmem.ErrTooLarge)
	}
	return request.Check(size, align)
}

// addToQuota counts n bytes against the limit. requestedSize is for the error.
func (s *heapState) addToQuota(c *cache, n, requestedSize int) error {
	if n == 0 || c.quota.TryAdd(int64(n)) {
		return nil
	}
	limit, used, ok := s.quota.Add(&c.quota, int64(n))
	if !ok {
		return &OutOfMemoryError{Heap: s.name, Size: requestedSize, Used: used, Limit: limit}
	}
	return nil
}

// newOSError returns the error for size bytes that the OS could not provide.
func (s *heapState) newOSError(size int, cause error) error {
	return &OutOfMemoryError{Heap: s.name, Size: size, Used: s.quota.Used(), Limit: s.quota.Limit(), Err: cause}
}

// mustFindBlock sets live to the live block at a, or panics with a *FreeError.
func (s *heapState) mustFindBlock(a vmem.Addr, live *slabs.LiveBlock) {
	if !s.store.Lookup(a, live) {
		panic(s.newFreeError(a))
	}
}

func (s *heapState) newFreeError(a vmem.Addr) *FreeError {
	e := &FreeError{Heap: s.name, Fault: ForeignFree, Addr: uintptr(a)}
	switch base, size := s.store.FindContainingBlock(a); {
	case s.closed:
		e.Fault = FreeAfterClose
	case size > 0 && base < a:
		e.Fault, e.Offset = InteriorFree, int(a-base)
	case s.store.Pool.Owner().Contains(a):
		e.Fault = DoubleFree
	}
	return e
}
