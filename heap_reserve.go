package offheap

import (
	"fmt"
	"sync"

	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/vmem"
)

// Reserve implements [Reserver]. The size that the block has grown to counts
// against the limit, in whole OS pages.
func (h *Heap) Reserve(capacity int) (Reservation, error) {
	s, c := h.state, h.acquireCache()
	defer h.releaseCache(c)
	if _, err := s.checkRequest(capacity, 0); err != nil {
		return nil, err
	}
	e, err := s.store.Pool.Reserve(capacity)
	if err != nil {
		s.store.ReleaseForRetry(&c.blocks)
		e, err = s.store.Pool.Reserve(capacity)
	}
	if err != nil {
		return nil, s.newOSError(capacity, err)
	}
	return &reservation{heap: h, capacity: capacity, extent: e}, nil
}

type reservation struct {
	heap     *Heap
	capacity int

	mu     sync.Mutex
	extent *pages.Extent
	freed  bool
}

func (r *reservation) Grow(size int) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, c := r.heap.state, r.heap.acquireCache()
	defer r.heap.releaseCache(c)
	if _, err := s.checkRequest(size, 0); err != nil {
		return nil, err
	}
	switch {
	case r.freed:
		return nil, fmt.Errorf("offheap: cannot grow a reservation of heap %q that was freed: %w", s.name, ErrClosed)
	case size > r.capacity:
		return nil, fmt.Errorf("offheap: %w: a reservation of %d bytes in heap %q cannot grow to %d; reserve a larger capacity",
			ErrOutOfMemory, r.capacity, s.name, size)
	}

	roundedSize := vmem.AlignUp(size, vmem.PageSize())
	if growth := roundedSize - r.extent.Size(); growth > 0 {
		err := s.addToQuota(c, growth, size)
		if err != nil {
			return nil, err
		}
		err = s.store.Pool.ResizeExtent(r.extent, roundedSize)
		if err != nil {
			s.store.ReleaseForRetry(&c.blocks)
			err = s.store.Pool.ResizeExtent(r.extent, roundedSize)
		}
		if err != nil {
			c.quota.Subtract(int64(growth))
			return nil, s.newOSError(size, err)
		}
	}
	return r.extent.Base().Bytes(size), nil
}

func (r *reservation) Free() {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, c := r.heap.state, r.heap.acquireCache()
	defer r.heap.releaseCache(c)
	switch {
	case s.closed:
		panic(&FreeError{Heap: s.name, Fault: FreeAfterClose, Addr: uintptr(r.extent.Base())})
	case r.freed:
		panic(&FreeError{Heap: s.name, Fault: DoubleFree, Addr: uintptr(r.extent.Base())})
	}
	r.freed = true
	s.store.Pool.FreeExtent(r.extent)
	c.quota.Subtract(int64(r.extent.Size()))
}
