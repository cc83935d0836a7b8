package gc_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc"
)

// newPoisoningAllocator returns an allocator that counts its blocks and
// overwrites each one that is freed. It needs no Close.
func newPoisoningAllocator() *faultyAllocator { return &faultyAllocator{Allocator: offheap.GoHeap{}} }

// waitUntilFreed runs Go's collector until allocator has at most blockCount blocks.
func waitUntilFreed(t *testing.T, allocator *faultyAllocator, blockCount int64) {
	t.Helper()
	waitUntil(t, "the regions are freed", func() bool {
		runtime.GC()
		return allocator.liveBlocks.Load() <= blockCount
	})
}

// newAbandonedHeap runs fn in a heap with many regions that the test does not close.
func newAbandonedHeap(t *testing.T, allocator offheap.Allocator, fn func(*gc.Scope)) *gc.Heap {
	h, err := gc.NewHeap(gc.Options{Allocator: allocator})
	requireNoError(t, err)
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		pushNodes(s, list, mib/listNodeSize)
		fn(s)
	})
	return h
}

func TestPinnedBytesStayValidAfterClose(t *testing.T) {
	for name, size := range map[string]int{"small": 100, "large": 200_000} {
		t.Run(name, func(t *testing.T) {
			allocator, text := newPoisoningAllocator(), strings.Repeat("x", size)
			var first, second, empty *gc.Pin
			h := newAbandonedHeap(t, allocator, func(s *gc.Scope) {
				v := gc.SliceOf(s, []byte(text)...)
				first, second, empty = v.Pin(s), v.Pin(s), gc.String{}.Pin(s)
			})
			bytes := first.Bytes()
			requireNoError(t, h.Close())
			requireEqual(t, "regions after Close", allocator.liveBlocks.Load(), 1)
			requireEqual(t, "the bytes are intact", string(bytes) == text, true)

			bytes[0] = 'y' // simulates a system call that is still in progress
			first.Unpin(nil)
			empty.Unpin(nil)
			requireUsagePanic(t, gc.ErrReleased, func() { first.Bytes() })
			requireUsagePanic(t, gc.ErrReleased, func() { first.Unpin(nil) })
			requireEqual(t, "the bytes are intact with one pin left", string(second.Bytes()) == "y"+text[1:], true)

			second.Unpin(nil)
			requireEqual(t, "regions after the last Unpin", allocator.liveBlocks.Load(), 0)
		})
	}
}

func TestUnreachablePinOfClosedHeapIsFreed(t *testing.T) {
	allocator := newPoisoningAllocator()
	var pin *gc.Pin
	h := newAbandonedHeap(t, allocator, func(s *gc.Scope) { pin = gc.NewString(s, "pinned").Pin(s) })
	requireNoError(t, h.Close())
	runtime.GC()
	requireEqual(t, "pinned bytes", string(pin.Bytes()), "pinned")
	runtime.KeepAlive(pin)
	waitUntilFreed(t, allocator, 0)
	runtime.KeepAlive(h)
}

//offheap:ignore register has no safepoint
func TestCloseReturnsErrorWhenFinalizersPanic(t *testing.T) {
	const cleanupCount = 5000
	for kind, register := range cleanupKinds {
		t.Run(kind, func(t *testing.T) {
			allocator, runCount := newPoisoningAllocator(), 0
			h := newAbandonedHeap(t, allocator, func(s *gc.Scope) {
				targets := gc.NewArray(s)
				gc.NewFixed(s, targets)
				for range cleanupCount {
					targets.Append(s, register(s, func(*gc.Scope) {
						runCount++
						panic("cleanup failed")
					}))
				}
			})
			var err error
			requireEqual(t, "panic in Close", recoverPanic(func() { err = h.Close() }), nil)
			if err == nil {
				t.Fatal("Close returned nil, expected an error")
			}
			requireContains(t, err.Error(), "cleanup failed")
			requireInRange(t, "length of the error", len(err.Error()), 1, 16*kib)
			requireEqual(t, "runs", runCount, cleanupCount)
			requireEqual(t, "regions", allocator.liveBlocks.Load(), 0)
			requireNoError(t, h.Close())
		})
	}
}

func TestUnreachableHeapIsFreedWithoutClose(t *testing.T) {
	allocator := newPoisoningAllocator()
	for range 4 {
		newAbandonedHeap(t, allocator, func(s *gc.Scope) {
			gc.MakeSlice[byte](s, 200_000)
			gc.Unfix(s, gc.NewFixed(s, 0))
			gc.New(s, 0).Pin(s).Unpin(s)
			for _, register := range cleanupKinds {
				register(s, func(*gc.Scope) {})
			}
		})
	}
	waitUntilFreed(t, allocator, 0)
}

//offheap:ignore the addresses of pinned and fixed objects stay valid across safepoints
func TestUnreachableHeapKeepsPinnedAndFixedObjects(t *testing.T) {
	var (
		fixed []byte
		pin   *gc.Pin
	)
	newAbandonedHeap(t, newPoisoningAllocator(), func(s *gc.Scope) { pin = gc.NewString(s, "pinned").Pin(s) })
	allocator := newPoisoningAllocator()
	newAbandonedHeap(t, allocator, func(s *gc.Scope) { fixed = gc.NewFixedString(s, "fixed").Peek(s) })
	waitUntilFreed(t, allocator, 1)
	requireEqual(t, "fixed bytes", string(fixed), "fixed")
	requireEqual(t, "pinned bytes", string(pin.Bytes()), "pinned")
	runtime.KeepAlive(pin)
}
