package gc_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/memdebug"
)

func TestReserveCollectsUnderAllocatorLimit(t *testing.T) {
	h := newHeap(t, gc.Options{Allocator: newAllocator(t, 4*mib)})
	root := gc.NewRoot[gc.Slice[byte]](h)
	mustWrite(t, h, func(s *gc.Scope) { root.Store(s, gc.MakeSlice[byte](s, 5*mib/2)) })
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.Slice[byte]{})
		requireNoError(t, s.Reserve(3*mib))
		gc.MakeSlice[byte](s, 5*mib/2)
	})
}

func TestHeapAtAllocatorLimitRecoversFromFragmentation(t *testing.T) {
	skipUnderRaceDetector(t)
	for _, limit := range []int64{mib, 2 * mib, 16 * mib} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			h := newHeap(t, gc.Options{Allocator: newAllocator(t, limit)})
			list := fillToLimit(t, h)
			for tryWrite(h, func(s *gc.Scope) { pushNodes(s, list, 1000) }) == nil {
			}
			mustWrite(t, h, func(s *gc.Scope) { // keeps one node in sixteen
				for node := list.Load(s); !node.IsNil(); node = node.Load(s).next {
					next := node
					for i := 0; i < 16 && !next.IsNil(); i++ {
						next = next.Load(s).next
					}
					node.Edit(s).next = next
				}
			})
			requireNoError(t, h.Collect(gc.Gen2))
			requireNoError(t, h.Shrink())
			mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, gc.NewRoot[gc.Ref[listNode]](h), int(limit/4/listNodeSize)) })
		})
	}
}

// A hookAllocator calls beforeAlloc before each allocation.
type hookAllocator struct {
	offheap.Allocator
	beforeAlloc func()
}

func (a *hookAllocator) Alloc(size, align int) ([]byte, error) {
	a.beforeAlloc()
	return a.Allocator.Alloc(size, align)
}

func TestAllocatorPanicLeavesHeapConsistent(t *testing.T) {
	a := &hookAllocator{offheap.Default(), func() {}}
	h := newHeap(t, gc.Options{Allocator: a})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	requirePanic[string](t, func() {
		mustWrite(t, h, func(s *gc.Scope) {
			for range 200 {
				list.Store(s, gc.New(s, listNode{next: list.Load(s)}))
			}
			callCount := 0
			a.beforeAlloc = func() {
				if callCount++; callCount == 2 {
					panic("simulated memdebug fault")
				}
			}
			_ = s.Collect(gc.Gen0)
		})
	})
	requireNoError(t, h.Verify())
}

func TestOldGarbageDoesNotFailAllocationUnderAllocatorLimit(t *testing.T) {
	const unit = 256 * kib
	allocators := map[string]func(s *gc.Scope, byteCount int) gc.Value{
		"one object": func(s *gc.Scope, byteCount int) gc.Value {
			text, _ := gc.MakeString(s, byteCount)
			return gc.StringValue(text)
		},
		"small objects": func(s *gc.Scope, byteCount int) gc.Value {
			var head gc.Ref[listNode]
			for range byteCount / listNodeSize {
				head = gc.New(s, listNode{next: head})
			}
			return gc.RefValue(head)
		},
	}
	for droppedName, allocateDropped := range allocators {
		for requestName, allocateRequest := range allocators {
			t.Run(droppedName+" then "+requestName, func(t *testing.T) {
				h := newHeap(t, gc.Options{Limit: 10 * unit, Allocator: newAllocator(t, 12*unit)})
				root := gc.NewRoot[gc.Value](h)
				mustWrite(t, h, func(s *gc.Scope) { root.Store(s, allocateDropped(s, 7*unit)) })
				mustWrite(t, h, func(s *gc.Scope) { root.Store(s, gc.Value{}) })
				mustWrite(t, h, func(s *gc.Scope) { allocateRequest(s, 5*unit) })
			})
		}
	}
}

func TestAllocatorLimitPacesCollectionThroughDebugger(t *testing.T) {
	h := newHeap(t, gc.Options{Allocator: memdebug.NewForTest(t, newAllocator(t, mib), memdebug.Options{})})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		requireErrorIs(t, s.Reserve(2*mib), gc.ErrOutOfMemory)
		pushNodes(s, list, mib/4/listNodeSize)
		allocateGarbage(s, 16*mib)
	})
}

func TestAllocationIsRetriedAfterCollectionWithinStep(t *testing.T) {
	type table = gc.Slice[gc.Ref[int]]
	for name, prepare := range map[string]func(*gc.Scope, table){
		"no write":           func(*gc.Scope, table) {},
		"a new array of nil": func(s *gc.Scope, _ table) { gc.SliceOf(s, make([]gc.Ref[int], 300)...) },
		"elements of one array": func(s *gc.Scope, elements table) {
			for i := range 200 {
				elements.Set(s, i, gc.New(s, i))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			allocator := newAllocator(t, 32*mib)
			h := newHeap(t, gc.Options{Allocator: allocator})
			buffer, elements := gc.NewRoot[gc.Slice[byte]](h), gc.NewRoot[table](h)
			mustWrite(t, h, func(s *gc.Scope) {
				buffer.Store(s, gc.MakeSlice[byte](s, 5*mib))
				elements.Store(s, gc.SliceOf(s, slices.Repeat([]gc.Ref[int]{gc.New(s, 0)}, 1000)...))
				requireNoError(t, s.Collect(gc.Gen2))
				buffer.Store(s, gc.Slice[byte]{})
			})
			block, err := allocator.Alloc(24*mib, 0) // another user of the allocator
			requireNoError(t, err)
			defer allocator.Free(block)
			mustWrite(t, h, func(s *gc.Scope) {
				prepare(s, elements.Load(s))
				requireEqual(t, "length", gc.MakeSlice[byte](s, 5*mib).Len(s), 5*mib)
			})
		})
	}
}

func TestFinalizerKeepsItsTargetWhenAllocatorFailsDuringClose(t *testing.T) {
	const finalizerCount = 100
	h := newHeap(t, gc.Options{Allocator: newAllocator(t, 8*mib), PauseTarget: time.Nanosecond})
	buffer, targets := gc.NewRoot[gc.Slice[byte]](h), gc.NewRoot[gc.Slice[gc.Ref[int]]](h)
	intactCount := 0
	mustWrite(t, h, func(s *gc.Scope) {
		buffer.Store(s, gc.MakeSlice[byte](s, 5*mib))
		targets.Store(s, gc.MakeSlice[gc.Ref[int]](s, finalizerCount))
		for i := range finalizerCount {
			targets.Load(s).Set(s, i, gc.New(s, i))
			gc.SetFinalizer(s, targets.Load(s).At(s, i), func(s *gc.Scope, r gc.Ref[int]) {
				_ = requirePanic[*gc.AllocError](t, func() { gc.MakeSlice[byte](s, 5*mib) })
				gc.SetFinalizer(s, r, func(*gc.Scope, gc.Ref[int]) {}) // which panics if r is dead
				requireEqual(t, "the target's value", r.Load(s), i)
				intactCount++
			})
		}
		requireNoError(t, s.Collect(gc.Gen2))
		targets.Store(s, gc.Slice[gc.Ref[int]]{})
	})
	requireNoError(t, h.Close())
	requireEqual(t, "intact targets", intactCount, finalizerCount)
}
