package gc_test

import (
	"errors"
	"math"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/offheap/offheap/gc"
)

// runForEachGeneration runs test once for each generation, in both modes.
func runForEachGeneration(t *testing.T, test func(t *testing.T, h *gc.Heap, generation gc.Generation)) {
	for _, generation := range generations {
		t.Run(generation.String(), func(t *testing.T) {
			runInBothModes(t, func(t *testing.T, h *gc.Heap) { test(t, h, generation) })
		})
	}
}

func TestFinalizerRunsOnceAndMayResurrectItsObject(t *testing.T) {
	runForEachGeneration(t, func(t *testing.T, h *gc.Heap, generation gc.Generation) {
		list, runCount := gc.NewRoot[gc.Ref[listNode]](h), 0
		mustWrite(t, h, func(s *gc.Scope) {
			pushNodes(s, list, 10)
			gc.SetFinalizer(s, list.Load(s), func(s *gc.Scope, r gc.Ref[listNode]) {
				runCount++
				requireEqual(t, "Collecting", h.Collecting(), false)
				list.Store(s, r)
				pushNodes(s, list, 1)
			})
			requireNoError(t, s.Collect(generation))
			requireEqual(t, "runs while reachable", runCount, 0)

			list.Store(s, gc.Ref[listNode]{})
			requireNoError(t, s.Collect(gc.Gen2))
			requireNoError(t, s.Collect(gc.Gen2))
			requireEqual(t, "resurrected length", checkListLength(t, s, list.Load(s)), 11)
		})
		list.Release()
		requireEqual(t, "live", measureLiveBytes(t, h), 0)
		requireNoError(t, h.Close())
		requireEqual(t, "runs", runCount, 1)
	})
}

func TestFinalizersRunWithoutExplicitCollect(t *testing.T) {
	const n = 50_000
	h, sum := newHeap(t, gc.Options{}), 0
	mustWrite(t, h, func(s *gc.Scope) {
		for range n {
			gc.SetFinalizer(s, gc.New(s, [64]int{1}), func(s *gc.Scope, r gc.Ref[[64]int]) { sum += r.Peek(s)[0] })
			s.Safepoint()
		}
	})
	requireInRange(t, "finalized", sum, n/2, n)
	requireNoError(t, h.Close())
	requireEqual(t, "finalized by Close", sum, n)
}

func TestCancelRemovesFinalizer(t *testing.T) {
	h, runCount := newHeap(t, gc.Options{}), 0
	countCall := func(*gc.Scope, gc.Ref[int]) { runCount++ }
	mustWrite(t, h, func(s *gc.Scope) {
		r := gc.New(s, 0)
		cancelled, active := gc.SetFinalizer(s, r, countCall), gc.SetFinalizer(s, r, countCall)
		requireEqual(t, "Cancel", cancelled.Cancel(s), true)
		requireEqual(t, "a second Cancel", cancelled.Cancel(s), false)
		requireNoError(t, s.Collect(gc.Gen0))
		requireEqual(t, "Cancel after the run", active.Cancel(s), false)
		requireEqual(t, "Cancel of the zero Finalizer", gc.Finalizer{}.Cancel(s), false)
	})
	requireNoError(t, h.Close())
	requireEqual(t, "runs", runCount, 1)
}

func TestCloseTerminatesWhenFinalizersAllocateAndRegister(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		var (
			finalizedValues     []int
			finalizeAndRegister func(*gc.Scope, gc.Ref[int])
		)
		finalizeAndRegister = func(s *gc.Scope, r gc.Ref[int]) {
			finalizedValues = append(finalizedValues, r.Load(s))
			gc.SetFinalizer(s, gc.New(s, r.Load(s)+1), finalizeAndRegister)
			allocateGarbage(s, 64*kib)
		}
		mustWrite(t, h, func(s *gc.Scope) { gc.SetFinalizer(s, gc.NewFixed(s, 7), finalizeAndRegister) })
		requireNoError(t, h.Close())
		requireEqual(t, "only the first ran", slices.Equal(finalizedValues, []int{7}), true)
		requireEqual(t, "reserved", h.Stats().Reserved, 0)
	})
}

func TestFinalizerPanicDoesNotSkipOtherFinalizers(t *testing.T) {
	finalizerErr := errors.New("finalizer error")
	h, runCount := newHeap(t, gc.Options{}), 0
	mustWrite(t, h, func(s *gc.Scope) {
		for range 5 {
			gc.SetFinalizer(s, gc.New(s, 0), func(*gc.Scope, gc.Ref[int]) {
				if runCount++; runCount == 2 {
					panic(finalizerErr)
				}
			})
		}
	})
	requireErrorIs(t, requirePanic[error](t, func() { _ = h.Collect(gc.Gen2) }), finalizerErr)
	requireNoError(t, h.Collect(gc.Gen2))
	requireEqual(t, "runs", runCount, 5)
}

// cleanupKinds are the two ways to have fn called after an object is unreachable.
// Each returns a reference that keeps the object reachable.
var cleanupKinds = map[string]func(s *gc.Scope, fn func(*gc.Scope)) gc.Value{
	"finalizer": func(s *gc.Scope, fn func(*gc.Scope)) gc.Value {
		r := gc.New(s, 0)
		gc.SetFinalizer(s, r, func(s *gc.Scope, _ gc.Ref[int]) { fn(s) })
		return gc.RefValue(r)
	},
	"handle": func(s *gc.Scope, fn func(*gc.Scope)) gc.Value {
		return gc.RefValue(gc.New(s, gc.NewHandle(s, 0, func(s *gc.Scope, _ int) { fn(s) })))
	},
}

//offheap:ignore register has no safepoint
func TestEachFinalizerIsItsOwnStep(t *testing.T) {
	const limit, cleanupCount = mib, 3000
	for kind, register := range cleanupKinds {
		for name, runCleanups := range map[string]func(*gc.Heap) error{
			"Collect": func(h *gc.Heap) error { return h.Collect(gc.Gen2) },
			"Close":   (*gc.Heap).Close,
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				h, runCount, peakReserved := newHeap(t, gc.Options{Limit: limit}), 0, int64(0)
				root := gc.NewRoot[gc.Array](h)
				mustWrite(t, h, func(s *gc.Scope) {
					root.Store(s, gc.NewArray(s))
					for range cleanupCount {
						root.Load(s).Append(s, register(s, func(s *gc.Scope) {
							gc.MakeSlice[byte](s, 2*kib)
							runCount, peakReserved = runCount+1, max(peakReserved, h.Stats().Reserved)
						}))
					}
				})
				root.Release()
				requireNoError(t, runCleanups(h))
				requireEqual(t, "runs", runCount, cleanupCount)
				requireInRange(t, "peak reserved", peakReserved, 1, limit+limit/10)
			})
		}
	}
}

func TestWeakReferenceTracksTargetUntilUnreachable(t *testing.T) {
	runForEachGeneration(t, func(t *testing.T, h *gc.Heap, generation gc.Generation) {
		strong, weak := gc.NewRoot[gc.Ref[int]](h), gc.NewRoot[gc.Weak[int]](h)
		mustWrite(t, h, func(s *gc.Scope) {
			requireEqual(t, "the zero Weak", weak.Load(s).Load(s).IsNil(), true)
			requireEqual(t, "a Weak to nil", gc.NewWeak(s, strong.Load(s)).Load(s).IsNil(), true)

			strong.Store(s, gc.New(s, 7))
			weak.Store(s, gc.NewWeak(s, strong.Load(s)))
			requireNoError(t, s.Collect(generation))
			requireEqual(t, "the target", weak.Load(s).Load(s), strong.Load(s))

			finalized := false
			gc.SetFinalizer(s, strong.Load(s), func(s *gc.Scope, _ gc.Ref[int]) {
				requireEqual(t, "cleared before the finalizer", weak.Load(s).Load(s).IsNil(), true)
				finalized = true
			})
			strong.Store(s, gc.Ref[int]{})
			requireNoError(t, s.Collect(gc.Gen2))
			requireEqual(t, "finalized", finalized, true)
		})
	})
}

func TestUnreachableHandleReleasesItsValue(t *testing.T) {
	runForEachGeneration(t, func(t *testing.T, h *gc.Heap, generation gc.Generation) {
		var events []string
		recordEvent := func(_ *gc.Scope, text string) { events = append(events, text) }
		owner := gc.NewRoot[gc.Ref[gc.Handle[string]]](h)
		mustWrite(t, h, func(s *gc.Scope) {
			owner.Store(s, gc.New(s, gc.NewHandle(s, "file", recordEvent)))
			gc.SetFinalizer(s, owner.Load(s), func(s *gc.Scope, r gc.Ref[gc.Handle[string]]) {
				recordEvent(s, "flush "+r.Load(s).Load(s))
			})
			requireNoError(t, s.Collect(generation))
			requireEqual(t, "value", owner.Load(s).Load(s).Load(s), "file")
			requireEqual(t, "events while reachable", len(events), 0)
		})
		owner.Release()
		requireNoError(t, h.Collect(gc.Gen2))
		requireNoError(t, h.Collect(gc.Gen2))
		requireEqual(t, "finalizer, then release", slices.Equal(events, []string{"flush file", "file"}), true)
	})
}

func TestHandleIsReleasedOnceByReleaseOrClose(t *testing.T) {
	h, released := newHeap(t, gc.Options{}), map[string]int{}
	countCall := func(_ *gc.Scope, name string) { released[name]++ }
	root := gc.NewRoot[gc.Handle[string]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		releasedHandle := gc.NewHandle(s, "explicit", countCall)
		releasedHandle.Release(s)
		root.Store(s, gc.NewHandle(s, "rooted", countCall))
		releasedHandle.Release(s)
		requireUsagePanic(t, gc.ErrReleased, func() { releasedHandle.Load(s) })
	})
	requireEqual(t, "releases of the rooted handle before Close", released["rooted"], 0)
	requireNoError(t, h.Close())
	requireEqual(t, "releases", [2]int{released["explicit"], released["rooted"]}, [2]int{1, 1})
}

func TestHandleDoesNotConvertToARef(t *testing.T) {
	requireEqual(t, "convertible", reflect.TypeFor[gc.Handle[int]]().ConvertibleTo(reflect.TypeFor[gc.Ref[int]]()), false)
}

func TestCancelledFinalizersDoNotLeak(t *testing.T) {
	measureGoHeap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	h := newHeap(t, gc.Options{Limit: mib})
	pooled, before := gc.NewRoot[gc.Ref[int]](h), measureGoHeap()
	mustWrite(t, h, func(s *gc.Scope) {
		pooled.Store(s, gc.New(s, 0))
		for range 1_000_000 {
			gc.SetFinalizer(s, pooled.Load(s), func(*gc.Scope, gc.Ref[int]) {}).Cancel(s)
			s.Safepoint()
		}
	})
	requireInRange(t, "growth of Go's heap", measureGoHeap()-before, math.MinInt64, mib)
}
