package gc_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/offheap/offheap/gc"
)

const tinyPauseTarget = 20 * time.Microsecond

// runWithBothMarkers runs test with marking at safepoints only, and on a worker.
func runWithBothMarkers(t *testing.T, test func(*testing.T, *gc.Heap)) {
	t.Run("incremental", func(t *testing.T) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		test(t, newHeap(t, gc.Options{PauseTarget: tinyPauseTarget}))
	})
	t.Run("concurrent", func(t *testing.T) {
		defer gc.AlwaysMarkConcurrently()()
		test(t, newHeap(t, gc.Options{PauseTarget: tinyPauseTarget}))
	})
}

// newOldSpaceFiller returns a function that allocates data that survives long
// enough to be promoted, and has a safepoint. Repeated calls run Gen2 cycles.
func newOldSpaceFiller(t *testing.T, h *gc.Heap) func(*gc.Scope) {
	type block struct {
		next gc.Ref[block]
		_    [30]int
	}
	const listLength, maxCallCount = 20_000, 2_000_000
	list, callCount := gc.NewRoot[gc.Ref[block]](h), 0
	return func(s *gc.Scope) {
		if callCount++; callCount > maxCallCount {
			t.Fatalf("%d Gen2 cycles after %d allocations, expected more", countFullCollections(h), maxCallCount)
		}
		if callCount%listLength == 0 {
			list.Store(s, gc.Ref[block]{})
		}
		list.Store(s, gc.New(s, block{next: list.Load(s)}))
		s.Safepoint()
	}
}

//offheap:ignore the locals are released in stack order, which vet cannot follow through a slice
func TestDeepLocalsStayValidAcrossIncrementalCollections(t *testing.T) {
	const depth = 200_000
	runWithBothMarkers(t, func(t *testing.T, h *gc.Heap) {
		random, fillOldSpace := rand.New(rand.NewPCG(1, 2)), newOldSpaceFiller(t, h)
		mustWrite(t, h, func(s *gc.Scope) {
			locals, expected := make([]gc.Local[gc.Ref[int]], depth), make([]int, depth)
			for i := range depth {
				locals[i], expected[i] = gc.Hold(s, gc.New(s, i)), i
				s.Safepoint()
			}
			for step, lastCycle := 0, countFullCollections(h)+2; step%100 != 0 || countFullCollections(h) < lastCycle; step++ {
				i, j := random.IntN(depth), random.IntN(depth)
				switch {
				case step%1000 == 0: // pops and pushes in reverse, including locals that may have been scanned
					base := depth - 1 - random.IntN(1<<random.IntN(15))
					var popped []gc.Ref[int]
					for k := depth - 1; k >= base; k-- {
						popped = append(popped, locals[k].Take(s))
					}
					for k, r := range popped {
						locals[base+k] = gc.Hold(s, r)
					}
					slices.Reverse(expected[base:])
				case step%4 == 0: // a young object that only a deep local refers to
					locals[i].Store(s, gc.New(s, depth+step))
					expected[i] = depth + step
				default: // may move a reference from an unscanned local to a scanned one
					first, second := locals[i].Load(s), locals[j].Load(s)
					locals[i].Store(s, second)
					locals[j].Store(s, first)
					expected[i], expected[j] = expected[j], expected[i]
				}
				if got := locals[j].Load(s).Load(s); got != expected[j] {
					t.Fatalf("step %d: local %d is %d, expected %d", step, j, got, expected[j])
				}
				fillOldSpace(s)
			}
			requireNoError(t, s.Collect(gc.Gen2))
			for i := depth - 1; i >= 0; i-- {
				if got := locals[i].Take(s).Load(s); got != expected[i] {
					t.Fatalf("local %d is %d, expected %d", i, got, expected[i])
				}
			}
		})
	})
}

const weakTargetCount = 20_000

// A weakTargets has old objects with finalizers that are only weakly reachable.
// Target i has n == i, and a child that only it refers to.
type weakTargets struct {
	weak            *gc.Root[gc.Slice[gc.Weak[listNode]]]
	strong          *gc.Root[gc.Slice[gc.Ref[listNode]]]
	finalizerCounts [weakTargetCount]int
	stored          [weakTargetCount]bool
}

func newWeakTargets(t *testing.T, h *gc.Heap) *weakTargets {
	w := &weakTargets{weak: gc.NewRoot[gc.Slice[gc.Weak[listNode]]](h), strong: gc.NewRoot[gc.Slice[gc.Ref[listNode]]](h)}
	mustWrite(t, h, func(s *gc.Scope) {
		w.weak.Store(s, gc.MakeSlice[gc.Weak[listNode]](s, weakTargetCount))
		w.strong.Store(s, gc.MakeSlice[gc.Ref[listNode]](s, weakTargetCount))
		for i := range weakTargetCount {
			r := gc.New(s, listNode{gc.New(s, listNode{n: -i}), i})
			w.weak.Load(s).Set(s, i, gc.NewWeak(s, r))
			w.strong.Load(s).Set(s, i, r)
			gc.SetFinalizer(s, r, func(s *gc.Scope, r gc.Ref[listNode]) {
				requireEqual(t, "child in the finalizer", r.Load(s).next.Load(s).n, -i)
				w.finalizerCounts[i]++
			})
		}
		requireNoError(t, s.Collect(gc.Gen2))
		clear(w.strong.Load(s).Edit(s))
	})
	return w
}

// storeTarget makes target i strongly reachable again, unless r is nil.
func (w *weakTargets) storeTarget(s *gc.Scope, i int, r gc.Ref[listNode]) {
	if !r.IsNil() {
		w.strong.Load(s).Set(s, i, r)
		w.stored[i] = true
	}
}

// checkTargets requires that each stored target is intact, and that each other one is finalized once.
func (w *weakTargets) checkTargets(t *testing.T, h *gc.Heap) {
	requireNoError(t, h.Verify())
	requireNoError(t, h.Collect(gc.Gen2))
	storedCount := 0
	mustRead(t, h, func(s *gc.Scope) {
		for i, r := range w.strong.Load(s).All(s) {
			requireEqual(t, "weak reference", w.weak.Load(s).At(s, i).Load(s), r)
			if !w.stored[i] {
				requireEqual(t, "finalizer calls of an unreachable target", w.finalizerCounts[i], 1)
				continue
			}
			storedCount++
			requireEqual(t, "finalizer calls of a stored target", w.finalizerCounts[i], 0)
			requireEqual(t, "target and child", [2]int{r.Load(s).n, r.Load(s).next.Load(s).n}, [2]int{i, -i})
		}
	})
	if storedCount == 0 && runtime.GOMAXPROCS(0) > 1 {
		t.Skip("the concurrent marker finished before the first weak load")
	}
	requireInRange(t, "stored targets", storedCount, 1, weakTargetCount-1)
}

func TestWeakLoadDuringCycleKeepsStoredTarget(t *testing.T) {
	runWithBothMarkers(t, func(t *testing.T, h *gc.Heap) {
		w, random, fillOldSpace := newWeakTargets(t, h), rand.New(rand.NewPCG(1, 2)), newOldSpaceFiller(t, h)
		mustWrite(t, h, func(s *gc.Scope) {
			for !h.Collecting() {
				fillOldSpace(s)
			}
			for ; h.Collecting(); fillOldSpace(s) {
				i := 2 * random.IntN(weakTargetCount/2)
				w.storeTarget(s, i, w.weak.Load(s).At(s, i).Load(s))
			}
		})
		w.checkTargets(t, h)
	})
}

//offheap:ignore nothing moves while collections are suspended
func TestWeakLoadInReadWhileSuspendedKeepsStoredTarget(t *testing.T) {
	runWithBothMarkers(t, func(t *testing.T, h *gc.Heap) {
		w, random, fillOldSpace := newWeakTargets(t, h), rand.New(rand.NewPCG(1, 2)), newOldSpaceFiller(t, h)
		mustWrite(t, h, func(s *gc.Scope) {
			for !h.Collecting() {
				fillOldSpace(s)
			}
			s.Suspend()
		})
		for h.Collecting() {
			var r gc.Ref[listNode]
			i := 2 * random.IntN(weakTargetCount/2)
			mustRead(t, h, func(s *gc.Scope) { r = w.weak.Load(s).At(s, i).Load(s) })
			mustWrite(t, h, func(s *gc.Scope) {
				w.storeTarget(s, i, r)
				s.Resume()
				fillOldSpace(s)
				s.Suspend()
			})
		}
		mustWrite(t, h, (*gc.Scope).Resume)
		w.checkTargets(t, h)
	})
}
