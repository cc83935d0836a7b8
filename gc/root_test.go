package gc_test

import (
	"testing"

	"github.com/offheap/offheap/gc"
)

func TestRootStartsAtZeroAndIsInvalidAfterRelease(t *testing.T) {
	h, other := newHeap(t, gc.Options{}), newHeap(t, gc.Options{})
	root := gc.NewRoot[listNode](h)
	mustRead(t, h, func(s *gc.Scope) { requireEqual(t, "a new root", root.Load(s), listNode{}) })
	mustWrite(t, h, func(s *gc.Scope) { root.Store(s, listNode{n: 1}) })
	mustRead(t, other, func(s *gc.Scope) { requireUsagePanic(t, gc.ErrReleased, func() { root.Load(s) }) })

	root.Release()
	root.Release()
	mustWrite(t, h, func(s *gc.Scope) {
		requireUsagePanic(t, gc.ErrReleased, func() { root.Load(s) })
		requireUsagePanic(t, gc.ErrReleased, func() { root.Store(s, listNode{}) })
	})
}

func TestInterleavedRootCreationAndRelease(t *testing.T) {
	h := newHeap(t, gc.Options{})
	roots := map[int]*gc.Root[gc.Ref[int]]{}
	mustWrite(t, h, func(s *gc.Scope) {
		for i := range 20_000 {
			roots[i] = gc.NewRoot[gc.Ref[int]](h)
			roots[i].Store(s, gc.New(s, i))
			if old := i / 2; i%2 == 1 {
				roots[old].Release()
				delete(roots, old)
			}
			s.Safepoint()
		}
		requireNoError(t, s.Collect(gc.Gen2))
		for i, root := range roots {
			requireEqual(t, "value", root.Load(s).Load(s), i)
			root.Release()
		}
	})
	requireEqual(t, "live", measureLiveBytes(t, h), 0)
}

func TestHoldKeepsRecursiveResultsAcrossSafepoints(t *testing.T) {
	var computeFibonacci func(s *gc.Scope, n int) gc.Ref[int]
	computeFibonacci = func(s *gc.Scope, n int) gc.Ref[int] {
		s.Safepoint()
		if n < 2 {
			return gc.New(s, n)
		}
		left := gc.Hold(s, computeFibonacci(s, n-1))
		right := computeFibonacci(s, n-2)
		return gc.New(s, left.Take(s).Load(s)+right.Load(s))
	}
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		mustWrite(t, h, func(s *gc.Scope) { requireEqual(t, "fib(12)", computeFibonacci(s, 12).Load(s), 144) })
	})
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) { requireEqual(t, "fib(24)", computeFibonacci(s, 24).Load(s), 46368) })
}

func TestReleasingLocalReleasesLaterLocals(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		mustWrite(t, h, func(s *gc.Scope) {
			first, second := gc.Hold(s, gc.String{}), gc.Hold(s, 2)
			first.Store(s, gc.NewString(s, "stored"))
			requireNoError(t, s.Collect(gc.Gen2))
			requireEqual(t, "first", first.Take(s).Load(s), "stored")

			gc.Hold(s, gc.String{}) // at the same stack indexes
			gc.Hold(s, 3)
			requireUsagePanic(t, gc.ErrReleased, func() { first.Load(s) })
			requireUsagePanic(t, gc.ErrReleased, func() { second.Load(s) })
		})
	})
}

//offheap:ignore it uses a Local after its scope on purpose
func TestLocalIsReleasedWhenScopeEnds(t *testing.T) {
	h := newHeap(t, gc.Options{})
	var escaped gc.Local[gc.String]
	mustWrite(t, h, func(s *gc.Scope) { escaped = gc.Hold(s, gc.NewString(s, "first")) })
	requireEqual(t, "live", measureLiveBytes(t, h), 0)
	for range 10 {
		mustWrite(t, h, func(s *gc.Scope) {
			gc.Hold(s, gc.NewString(s, "later"))
			requireUsagePanic(t, gc.ErrReleased, func() { escaped.Load(s) })
		})
	}
}
