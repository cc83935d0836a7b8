package offheap_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/vmem"
)

// exerciseSystemCalls triggers every system call that a heap makes.
func exerciseSystemCalls(t *testing.T, h *offheap.Heap) {
	checkResult := func(err error) bool {
		if err != nil && (!errors.Is(err, offheap.ErrOutOfMemory) || !errors.Is(err, errInjected)) {
			t.Errorf("got %v, expected ErrOutOfMemory and the injected error", err)
		}
		return err == nil
	}
	var b []byte
	for _, size := range []int{100, 50_000, 5 << 20, 34 << 20, 40 << 20, 33 << 20, 36 << 20, 200_000} {
		resized, err := h.Realloc(b, size, 0)
		if checkResult(err) {
			if len(b) > 0 && resized[0] != 1 || size > len(b) && resized[size-1] != 0 {
				t.Errorf("Realloc to %d bytes did not preserve the old bytes or zero the new ones", size)
			}
			b = resized
			b[0], b[size-1] = 1, 1
		}
		h.Trim()
	}
	h.Free(b)
	r, err := h.Reserve(1 << 30)
	if checkResult(err) {
		b, err = r.Grow(100_000)
		if checkResult(err) {
			touchPages(b)
		}
		r.Free()
	}
}

func TestEachSystemCallMayFail(t *testing.T) {
	for _, isPersistent := range []bool{false, true} {
		for failingCall, reached := 0, true; reached; failingCall++ {
			h := must(offheap.NewHeap(offheap.Options{}))
			calls := make(chan bool, 1)
			restore := failSystemCalls(func(n int) bool {
				if n == failingCall {
					calls <- true
				}
				return n == failingCall || isPersistent && n > failingCall
			})
			exerciseSystemCalls(t, h)
			restore()
			reached = len(calls) > 0

			requireNoError(t, h.Check())
			h.Free(touchPages(must(h.Alloc(1<<20, 0))))
			h.Trim()
			if s := h.Stats(); s.Live != 0 || s.Reserved != 0 {
				t.Errorf("after call %d failed, memory has leaked: %+v", failingCall, s)
			}
			requireNoError(t, h.Close())
		}
	}
}

func TestCloseReportsAFailedUnmapAndRetries(t *testing.T) {
	h := newHeap(t, 0)
	must(h.Alloc(100, 0))
	restore := failSystemCalls(func(int) bool { return true })
	err := h.Close()
	restore()
	if !errors.Is(err, errInjected) {
		t.Errorf("Close returned %v", err)
	}
	waitUntil(t, "the heap is unmapped", func() bool { return h.Stats().Reserved == 0 })
}

// Before Linux 5.18, every release fails in a process that has called mlockall.
func TestHeapWorksWhenEveryReleaseFails(t *testing.T) {
	defer vmem.InjectFaults(func(op string) error {
		if op == "release" {
			return errInjected
		}
		return nil
	})()
	h := newLeakCheckedHeap(t, 0)
	for _, size := range blockSizes {
		liveBlock := must(h.Alloc(1, 0))
		h.Free(touchPages(must(h.Alloc(size, 0))))
		h.Trim()
		b := must(h.Alloc(size, 0))
		if bytes.Count(b, []byte{0}) != size {
			t.Errorf("a block of %d bytes is not zero", size)
		}
		h.Free(b)
		h.Free(liveBlock)
	}
}
