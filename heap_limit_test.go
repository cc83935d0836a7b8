package offheap_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/vmem"
)

func TestOutOfMemoryErrorNamesTheHeapTheRequestAndTheLimit(t *testing.T) {
	h := newHeap(t, 5000)
	must(h.Alloc(1024, 0))
	_, err := h.Alloc(4001, 0)
	var e *offheap.OutOfMemoryError
	if !errors.Is(err, offheap.ErrOutOfMemory) || !errors.As(err, &e) || e.Used != 1024 || e.Heap != "test" {
		t.Fatalf("Alloc = %#v, expected an OutOfMemoryError of heap test with Used = 1024", err)
	}
	for _, expected := range []string{`"test"`, "4001", "5000"} {
		if !strings.Contains(err.Error(), expected) {
			t.Errorf("%q does not contain %s", err, expected)
		}
	}
	if _, err := offheap.NewHeap(offheap.Options{Limit: -1}); !errors.Is(err, offheap.ErrInvalid) {
		t.Errorf("a negative limit returned %v", err)
	}
}

// newHeapAndLocalAllocators returns n allocators that alternate between h and new Locals of h.
func newHeapAndLocalAllocators(t *testing.T, h *offheap.Heap, n int) (allocators []offheap.Allocator) {
	for i := range n {
		if i%2 == 0 {
			allocators = append(allocators, h)
			continue
		}
		local := h.Local()
		t.Cleanup(local.Close)
		allocators = append(allocators, local)
	}
	return allocators
}

func TestConcurrentAllocationReachesExactLimit(t *testing.T) {
	const blockCount, size = 50_000, 256
	h := newHeap(t, blockCount*size)
	var allocatedCount atomic.Int64
	var wg sync.WaitGroup
	for _, a := range newHeapAndLocalAllocators(t, h, 8) {
		wg.Go(func() {
			for _, err := a.Alloc(size, 0); err == nil; _, err = a.Alloc(size, 0) {
				allocatedCount.Add(1)
			}
		})
	}
	wg.Wait()
	if allocatedCount.Load() != blockCount || h.Used() != blockCount*size {
		t.Errorf("got %d blocks and %d bytes, expected %d blocks", allocatedCount.Load(), h.Used(), blockCount)
	}
}

// Each goroutine uses an equal part of the limit, and periodically requests all of
// it, which makes the heap reclaim the credit of every quota shard.
func TestRequestWithinTheLimitNeverFails(t *testing.T) {
	const goroutineCount, size = 6, 4096
	h := newLeakCheckedHeap(t, goroutineCount*size)
	var wg sync.WaitGroup
	for _, a := range newHeapAndLocalAllocators(t, h, goroutineCount) {
		wg.Go(func() {
			for i := range 20_000 {
				b, err := a.Alloc(size, 0)
				if err != nil {
					t.Error(err)
					return
				}
				if i%8 == 0 {
					if _, err := a.Alloc(goroutineCount*size, 0); err == nil || h.Used() > h.Limit() {
						t.Error("the limit was exceeded")
					}
				}
				h.Free(b)
			}
		})
	}
	wg.Wait()
}

func TestFreedBytesAreAvailableToAnySize(t *testing.T) {
	const limit = 8 << 20
	h := newHeap(t, limit)
	var blocks [][]byte
	for range limit / 64 {
		blocks = append(blocks, must(h.Alloc(64, 0)))
	}
	for i := 0; i < len(blocks); i += 8 {
		h.Free(blocks[i])
	}
	must(h.Alloc(limit/8, 0))
}

func TestReservationCountsOnlyCommittedSize(t *testing.T) {
	page := vmem.PageSize()
	h := newLeakCheckedHeap(t, int64(4*page))
	r := must(h.Reserve(4 << 30))
	b := touchPages(must(r.Grow(page + 1)))
	if h.Used() != int64(2*page) {
		t.Errorf("Used = %d, expected two pages", h.Used())
	}
	if _, err := r.Grow(4*page + 1); !errors.Is(err, offheap.ErrOutOfMemory) {
		t.Errorf("Grow beyond the limit returned %v", err)
	}
	regrown := must(r.Grow(1))
	if &regrown[0] != &b[0] || regrown[0] != 1 || h.Used() != int64(2*page) {
		t.Error("a smaller size changed the reservation")
	}
	if catchFreeError(func() { h.Free(b) }) == nil {
		t.Error("the heap freed a reservation's bytes")
	}
	r.Free()
	if e := catchFreeError(r.Free); e == nil || e.Fault != offheap.DoubleFree {
		t.Errorf("a second Free returned %v", e)
	}
}

func TestAllocationFailsAfterAFreeWhileOverTheLimit(t *testing.T) {
	h := newHeap(t, 0)
	first, second := must(h.Alloc(64, 0)), must(h.Alloc(64, 0))
	must(h.Alloc(64, 0))
	h.SetLimit(100)
	for i, a := range newHeapAndLocalAllocators(t, h, 2) {
		a.Free([][]byte{first, second}[i])
		if _, err := a.Alloc(64, 0); err == nil {
			t.Errorf("%T exceeded the limit", a)
		}
	}
}
