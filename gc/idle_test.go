package gc_test

import (
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/gc"
)

const idleReservedBytes = 128 * kib // the maximum Stats.Reserved of an idle heap with little live data

// newHeapWithGarbage returns a heap that has a nursery and old garbage.
func newHeapWithGarbage(t *testing.T, o gc.Options) *gc.Heap {
	h := newHeap(t, o)
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		pushNodes(s, list, mib/listNodeSize)
		requireNoError(t, s.Collect(gc.Gen2))
		allocateGarbage(s, 4*mib)
	})
	list.Release()
	return h
}

func waitUntilShrunk(t *testing.T, h *gc.Heap) {
	t.Helper()
	waitUntil(t, "the idle heap has released its memory", func() bool { return h.Stats().Reserved <= idleReservedBytes })
}

func TestIdleHeapsReleaseMemory(t *testing.T) {
	t.Parallel()
	const heapCount = 8
	allocator := newAllocator(t, 0)
	for range heapCount {
		newHeapWithGarbage(t, gc.Options{Allocator: allocator})
	}
	waitUntil(t, "the regions are returned to the allocator", func() bool { return allocator.Used() <= heapCount*idleReservedBytes })
}

func TestIdleCollectionKeepsLiveDataForReadersAndRepeats(t *testing.T) {
	t.Parallel()
	h := newHeapWithGarbage(t, gc.Options{})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	for round := 1; round <= 2; round++ {
		mustWrite(t, h, func(s *gc.Scope) {
			pushNodes(s, list, 100)
			allocateGarbage(s, 4*mib)
		})
		waitUntil(t, "the idle heap has released its memory", func() bool {
			reserved := h.Stats().Reserved
			mustRead(t, h, func(s *gc.Scope) { requireEqual(t, "length", checkListLength(t, s, list.Load(s)), round*100) })
			return reserved <= idleReservedBytes
		})
	}
}

func TestIdleCollectionRunsBetweenOverlappingReads(t *testing.T) {
	t.Parallel()
	h := newHeapWithGarbage(t, gc.Options{})
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for t.Context().Err() == nil {
				mustRead(t, h, func(*gc.Scope) { time.Sleep(100 * time.Microsecond) })
			}
		})
	}
	t.Cleanup(readers.Wait)
	waitUntilShrunk(t, h)
}

func TestIdleCollectionDefersCallbacksToNextWrite(t *testing.T) {
	t.Parallel()
	var startCount, endCount, finalizerCount int // unsynchronized, so that -race reports a call from the timer
	h := newHeapWithGarbage(t, gc.Options{OnStart: func(gc.Event) { startCount++ }, OnEnd: func(gc.Event) { endCount++ }})
	root := gc.NewRoot[gc.Ref[int]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.New(s, 0))
		gc.SetFinalizer(s, root.Load(s), func(*gc.Scope, gc.Ref[int]) { finalizerCount++ })
	})
	root.Release()
	before := [3]int{startCount, endCount, 0}
	waitUntilShrunk(t, h)
	requireEqual(t, "callbacks while idle", [3]int{startCount, endCount, finalizerCount}, before)

	mustWrite(t, h, func(*gc.Scope) {})
	requireEqual(t, "finalizer calls", finalizerCount, 1)
	requireEqual(t, "OnEnd was called", endCount > before[1], true)
	completeCycle(t, h) // the timer may have released the memory before its last pause
	requireEqual(t, "OnStart calls", startCount, endCount)
}

//offheap:ignore nothing moves while collections are suspended
func TestSuspendedHeapIsNotCollectedWhenIdle(t *testing.T) {
	t.Parallel()
	h := newHeapWithGarbage(t, gc.Options{})
	var unrooted gc.Ref[int]
	mustWrite(t, h, func(s *gc.Scope) {
		s.Suspend()
		unrooted = gc.New(s, 7)
	})
	before := countCollections(h)
	for range 2 { // h has then been idle for longer than the idle delay
		waitUntilShrunk(t, newHeapWithGarbage(t, gc.Options{}))
	}
	requireEqual(t, "collections", countCollections(h), before)
	mustWrite(t, h, func(s *gc.Scope) {
		requireEqual(t, "unrooted object", unrooted.Load(s), 7)
		s.Resume()
	})
}
