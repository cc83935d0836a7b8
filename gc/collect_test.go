package gc_test

import (
	"math"
	"testing"
	"time"
	"unsafe"

	"github.com/offheap/offheap/gc"
)

func TestSurvivorsArePromoted(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.New(s, listNode{n: 7}))
		requireEqual(t, "after allocation", gc.GenerationOf(s, root.Load(s)), gc.Gen0)
		requireNoError(t, s.Collect(gc.Gen0))
		requireEqual(t, "after Gen0", gc.GenerationOf(s, root.Load(s)), gc.Gen1)
		requireNoError(t, s.Collect(gc.Gen0))
		requireEqual(t, "after another Gen0", gc.GenerationOf(s, root.Load(s)), gc.Gen1)
		requireNoError(t, s.Collect(gc.Gen1))
		requireEqual(t, "after Gen1", gc.GenerationOf(s, root.Load(s)), gc.Gen2)
		requireEqual(t, "contents", root.Load(s).Load(s).n, 7)
	})
}

func TestCollectRejectsUnknownGeneration(t *testing.T) {
	requireErrorIs(t, newHeap(t, gc.Options{}).Collect(gc.Gen2+1), gc.ErrInvalid)
}

func TestEveryKindOfWriteKeepsAYoungObjectAlive(t *testing.T) {
	type ref = gc.Ref[listNode]
	const offset = 1
	writes := map[string]func(*gc.Scope, gc.Slice[ref], ref){
		"Set":       func(s *gc.Scope, v gc.Slice[ref], r ref) { v.Set(s, v.Len(s)-offset, r) },
		"EditAt":    func(s *gc.Scope, v gc.Slice[ref], r ref) { *v.EditAt(s, v.Len(s)-offset) = r },
		"Edit":      func(s *gc.Scope, v gc.Slice[ref], r ref) { v.Edit(s)[v.Len(s)-offset] = r },
		"CopyFrom":  func(s *gc.Scope, v gc.Slice[ref], r ref) { v.CopyFrom(s, v.Len(s)-offset, []ref{r}) },
		"Append":    func(s *gc.Scope, v gc.Slice[ref], r ref) { v.Truncate(v.Len(s)-offset).Append(s, r) },
		"AppendAll": func(s *gc.Scope, v gc.Slice[ref], r ref) { v.Truncate(v.Len(s)-offset).AppendAll(s, r) },
	}
	for name, store := range writes {
		t.Run(name, func(t *testing.T) {
			for _, length := range []int{1, 100, 5_000, 50_000} {
				for _, generation := range generations {
					h := newHeap(t, gc.Options{})
					root := gc.NewRoot[gc.Slice[ref]](h)
					mustWrite(t, h, func(s *gc.Scope) {
						root.Store(s, gc.MakeSlice[ref](s, length))
						requireNoError(t, s.Collect(generation))
						for n := range 3 { // the barrier must log the write again after each collection
							store(s, root.Load(s), gc.New(s, listNode{n: n}))
							requireNoError(t, s.Collect(gc.Gen0))
							requireEqual(t, "element", root.Load(s).At(s, length-offset).Load(s).n, n)
						}
					})
				}
			}
		})
	}
}

func TestStoreAndEditKeepAYoungObjectAlive(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.New(s, listNode{}))
		for n, gen := range generations {
			requireNoError(t, s.Collect(gen))
			root.Load(s).Store(s, listNode{next: gc.New(s, listNode{n: n})})
			requireNoError(t, s.Collect(gc.Gen0))
			requireEqual(t, "stored", root.Load(s).Load(s).next.Load(s).n, n)

			root.Load(s).Edit(s).next = gc.New(s, listNode{n: -n})
			requireNoError(t, s.Collect(gc.Gen0))
			requireEqual(t, "edited", root.Load(s).Load(s).next.Load(s).n, -n)
		}
	})
}

func TestCompactionUpdatesEveryReference(t *testing.T) {
	const n, stride = 100_000, 10
	h := newHeap(t, gc.Options{})
	root := gc.NewRoot[gc.Slice[gc.Ref[listNode]]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		nodes := gc.MakeSlice[gc.Ref[listNode]](s, n)
		for i := range n {
			nodes.Set(s, i, gc.New(s, listNode{n: i}))
		}
		for i := range n {
			nodes.At(s, i).Edit(s).next = nodes.At(s, (i+stride)%n)
		}
		root.Store(s, nodes)
	})
	requireNoError(t, h.Collect(gc.Gen2))
	reservedBefore := h.Stats().Generations[gc.Gen2].Reserved

	mustWrite(t, h, func(s *gc.Scope) {
		for i := range n {
			if i%stride != 0 {
				root.Load(s).Set(s, i, gc.Ref[listNode]{})
			}
		}
	})
	requireNoError(t, h.Collect(gc.Gen2))
	requireInRange(t, "reserved, with a tenth live", h.Stats().Generations[gc.Gen2].Reserved, n/stride*listNodeSize, reservedBefore/4)
	mustRead(t, h, func(s *gc.Scope) {
		nodes := root.Load(s)
		for i := 0; i < n; i += stride {
			requireEqual(t, "node", nodes.At(s, i).Load(s), listNode{nodes.At(s, (i+stride)%n), i})
		}
	})
}

func TestReferenceCyclesAreCollected(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		last := gc.New(s, listNode{})
		last.Edit(s).next = gc.New(s, listNode{next: last})
		root.Store(s, last)
	})
	requireInRange(t, "live", measureLiveBytes(t, h), 2*listNodeSize, 4*listNodeSize+maxRecordSize)
	root.Release()
	requireEqual(t, "live after Release", measureLiveBytes(t, h), 0)
}

//offheap:ignore it compares addresses from before and after collections
func TestLargeObjectsNeverMove(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		root := gc.NewRoot[[2]gc.Slice[byte]](h)
		mustWrite(t, h, func(s *gc.Scope) {
			root.Store(s, [2]gc.Slice[byte]{gc.MakeSlice[byte](s, 85_001), gc.MakeSlice[byte](s, 84_000)})
			address := root.Load(s)[0].PeekAt(s, 0)
			for _, gen := range generations {
				requireNoError(t, s.Collect(gen))
				requireEqual(t, "address", root.Load(s)[0].PeekAt(s, 0), address)
			}
		})
		requireEqual(t, "large regions", h.Stats().Large.Regions, 1)
		root.Release()
		requireNoError(t, h.Collect(gc.Gen2))
		requireEqual(t, "large regions after Release", h.Stats().Large.Regions, 0)
	})
}

func TestMillionNodeListSurvivesCollection(t *testing.T) {
	skipUnderRaceDetector(t)
	const n = 1_000_000
	h := newHeap(t, gc.Options{})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		var first gc.Ref[listNode]
		for i := range n { // one step, so that one collection traces the whole list
			first = gc.New(s, listNode{first, i})
			gc.New(s, [2]listNode{}) // interleaved garbage, so that the region is evacuated
		}
		list.Store(s, first)
	})
	for _, gen := range generations {
		requireNoError(t, h.Collect(gen))
	}
	mustRead(t, h, func(s *gc.Scope) { requireEqual(t, "length", checkListLength(t, s, list.Load(s)), n) })
}

func TestGarbageDoesNotGrowTheHeap(t *testing.T) {
	h := newHeap(t, gc.Options{})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		for range 40 { // each list survives long enough to be promoted
			list.Store(s, gc.Ref[listNode]{})
			pushNodes(s, list, 40_000)
			gc.MakeSlice[byte](s, mib)
			requireInRange(t, "reserved", h.Stats().Reserved, 0, 32*mib)
		}
	})
}

func TestGen2IsCollectedAcrossManySafepoints(t *testing.T) {
	h := newHeap(t, gc.Options{PauseTarget: 20 * time.Microsecond})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		const retainedCount = 200_000
		pushNodes(s, list, retainedCount)
		length, stepsInCycle := retainedCount, 0
		for !h.Collecting() {
			pushNodes(s, list, 1)
			length++
		}
		for ; h.Collecting(); stepsInCycle++ {
			pushNodes(s, list, 1)
		}
		requireInRange(t, "steps during one collection", stepsInCycle, 100, 10*length)
		requireEqual(t, "length", checkListLength(t, s, list.Load(s)), length+stepsInCycle)
	})
}

func TestCollectForFinishesInIdleTime(t *testing.T) {
	h := newHeap(t, gc.Options{})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, 100_000) })
	requireNoError(t, h.Collect(gc.Gen2))
	mustWrite(t, h, func(s *gc.Scope) {
		list.Store(s, gc.Ref[listNode]{})
		pushNodes(s, list, 20_000)
	})
	for more, callCount := true, 0; more; callCount++ {
		var err error
		more, err = h.CollectFor(50 * time.Microsecond)
		requireNoError(t, err)
		requireInRange(t, "calls", callCount, 0, 100_000)
	}
	requireEqual(t, "Collecting", h.Collecting(), false)
	requireInRange(t, "used", h.Stats().Used, 20_000*listNodeSize, 21_000*listNodeSize)
}

func TestShrinkReleasesMemory(t *testing.T) {
	allocator := newAllocator(t, 0)
	h := newHeap(t, gc.Options{Allocator: allocator})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		pushNodes(s, list, 200_000)
		list.Store(s, gc.Ref[listNode]{})
		pushNodes(s, list, 10)
	})
	requireNoError(t, h.Shrink())
	requireInRange(t, "reserved", h.Stats().Reserved, 10*listNodeSize, 32*kib)
	requireInRange(t, "allocator's Used", allocator.Used(), 10*listNodeSize, 32*kib)
	mustRead(t, h, func(s *gc.Scope) { requireEqual(t, "length", checkListLength(t, s, list.Load(s)), 10) })

	requireNoError(t, h.Close())
	requireEqual(t, "allocator's Used after Close", allocator.Used(), 0)
}

//offheap:ignore nothing moves while collections are suspended
func TestSuspendNestsAndPersistsAcrossScopes(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		var unrooted gc.Ref[listNode]
		mustWrite(t, h, func(s *gc.Scope) {
			s.Suspend()
			s.Suspend()
			unrooted = gc.New(s, listNode{n: 7})
		})
		before := countCollections(h)
		requireErrorIs(t, h.Collect(gc.Gen0), gc.ErrSuspended)
		requireErrorIs(t, h.Shrink(), gc.ErrSuspended)
		_, err := h.CollectFor(time.Millisecond)
		requireErrorIs(t, err, gc.ErrSuspended)

		mustWrite(t, h, func(s *gc.Scope) {
			s.Resume()
			allocateGarbage(s, mib)
			requireEqual(t, "collections", countCollections(h), before)
			requireEqual(t, "an object with no root", unrooted.Load(s).n, 7)
			s.Resume()
			s.Safepoint()
			requireInRange(t, "collections after the last Resume", countCollections(h), before+1, before+3)
			_ = requirePanic[gc.UsageError](t, s.Resume)
		})
	})
}

func TestHeapOfAndContainsResolveAddresses(t *testing.T) {
	h, otherHeap := newHeap(t, gc.Options{}), newHeap(t, gc.Options{})
	mustWrite(t, otherHeap, func(s *gc.Scope) { gc.NewFixed(s, 0) })
	mustWrite(t, h, func(s *gc.Scope) {
		for _, p := range []*int{&gc.New(s, listNode{}).Peek(s).n, gc.MakeSlice[int](s, mib).PeekAt(s, mib-1)} {
			requireEqual(t, "Contains", h.Contains(unsafe.Pointer(p)), true)
			requireEqual(t, "Contains on another heap", otherHeap.Contains(unsafe.Pointer(p)), false)
			requireEqual(t, "HeapOf", gc.HeapOf(unsafe.Pointer(p)), h)
		}
	})
	requireEqual(t, "HeapOf a Go object", gc.HeapOf(unsafe.Pointer(h)), nil)
	requireEqual(t, "HeapOf nil", gc.HeapOf(nil), nil)
}

func TestMaximumPauseTargetDoesNotOverflow(t *testing.T) {
	countCollectionsForTarget := func(target time.Duration) int64 {
		h := newHeap(t, gc.Options{PauseTarget: target})
		mustWrite(t, h, func(s *gc.Scope) { allocateGarbage(s, 16*mib) })
		return countCollections(h)
	}
	requireInRange(t, "collections", countCollectionsForTarget(math.MaxInt64), 1, 4*countCollectionsForTarget(time.Hour))
}

func TestCollectForFreesUnreachableOldData(t *testing.T) {
	h := newHeap(t, gc.Options{})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, 8*mib/listNodeSize) })
	requireNoError(t, h.Collect(gc.Gen2))
	list.Release()
	for more := true; more; {
		more, _ = h.CollectFor(time.Second)
	}
	requireInRange(t, "used", h.Stats().Used, 0, mib)
}

func TestLongStepAllocatesLargeRegions(t *testing.T) {
	h := newHeap(t, gc.Options{})
	mustWrite(t, h, func(s *gc.Scope) {
		for range 16 * mib / listNodeSize {
			gc.New(s, listNode{})
		}
		requireInRange(t, "regions", h.Stats().Regions, 64, 200)
	})
}

func TestPinsInLongStepRetainLittleMemory(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: 16 * mib})
	mustWrite(t, h, func(s *gc.Scope) {
		for range 300 {
			gc.New(s, listNode{}).Pin(s)
			for range 40 * kib / listNodeSize {
				gc.New(s, listNode{})
			}
		}
	})
	requireInRange(t, "used", measureLiveBytes(t, h), 1, mib)
}
