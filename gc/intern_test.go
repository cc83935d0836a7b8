package gc_test

import (
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc"
)

// Most strings are dropped and interned again, at any phase of a collection.
func TestInternReturnsTheReachableString(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mustWrite(t, drawHeap(t), func(s *gc.Scope) {
			retained := gc.Hold(s, gc.MakeSlice[gc.String](s, 40))
			for range rapid.IntRange(1, 60).Draw(t, "steps") {
				i := rapid.IntRange(0, 39).Draw(t, "index")
				interned := gc.InternBytes(s, []byte(formatKey(i)))
				requireEqual(t, "text", interned.Load(s), formatKey(i))
				requireEqual(t, "the second result", gc.ID(s, gc.Intern(s, formatKey(i))), gc.ID(s, interned))
				if previous := retained.Load(s).At(s, i); previous.Len(s) > 0 {
					requireEqual(t, "the result after a safepoint", gc.ID(s, interned), gc.ID(s, previous))
				}
				if rapid.Bool().Draw(t, "drop") {
					interned = gc.String{}
				}
				retained.Load(s).Set(s, i, interned)
				drawSafepoint(t, s)
			}
		})
	})
}

func TestInternedStringsAreCollected(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: 2 * mib})
	mustWrite(t, h, func(s *gc.Scope) {
		for i := range 100_000 {
			gc.Intern(s, "symbol "+strconv.Itoa(i))
			s.Safepoint()
		}
	})
	requireNoError(t, h.Collect(gc.Gen2)) // which empties the table, for the next to free
	requireInRange(t, "live", measureLiveBytes(t, h), 0, kib)
}

func TestInternReturnsTheStringThatAFinalizerReceives(t *testing.T) {
	for incrementCount, hasMore := 0, true; hasMore; incrementCount++ {
		h := newHeap(t, gc.Options{})
		holder, interned := gc.NewRoot[gc.Ref[gc.String]](h), gc.NewRoot[gc.String](h)
		finalizerCount := 0
		mustWrite(t, h, func(s *gc.Scope) {
			holder.Store(s, gc.New(s, gc.Intern(s, "symbol")))
			gc.SetFinalizer(s, holder.Load(s), func(s *gc.Scope, r gc.Ref[gc.String]) {
				requireEqual(t, "the finalizer's string is interned", r.Load(s) == gc.Intern(s, "symbol"), true)
				finalizerCount++
			})
			requireNoError(t, s.Collect(gc.Gen2))
		})
		holder.Release()
		for range incrementCount {
			hasMore = advanceCycle(t, h)
		}
		mustWrite(t, h, func(s *gc.Scope) { interned.Store(s, gc.Intern(s, "symbol")) })
		requireNoError(t, h.Collect(gc.Gen2))
		requireEqual(t, "finalizer calls", finalizerCount, 1)
		requireNoError(t, h.Verify())
	}
}

// A canceled finalizer's target may already be marked, and a WeakMap then yields it.
func TestInternReturnsTheStringOfACanceledFinalizersTarget(t *testing.T) {
	for incrementCount, hasMore := 0, true; hasMore; incrementCount++ {
		h := newHeap(t, gc.Options{})
		holder, index := gc.NewRoot[gc.Ref[gc.String]](h), gc.NewRoot[gc.WeakMap[gc.Ref[gc.String], int]](h)
		interned := gc.NewRoot[gc.String](h)
		var finalizer gc.Finalizer
		mustWrite(t, h, func(s *gc.Scope) {
			holder.Store(s, gc.New(s, gc.Intern(s, "symbol")))
			finalizer = gc.SetFinalizer(s, holder.Load(s), func(*gc.Scope, gc.Ref[gc.String]) {})
			index.Store(s, gc.NewWeakMap[gc.Ref[gc.String], int](s))
			index.Load(s).Set(s, holder.Load(s), 1)
			requireNoError(t, s.Collect(gc.Gen2))
		})
		holder.Release()
		for range incrementCount {
			hasMore = advanceCycle(t, h)
		}
		mustWrite(t, h, func(s *gc.Scope) {
			finalizer.Cancel(s)
			interned.Store(s, gc.Intern(s, "symbol"))
		})
		for h.Collecting() {
			advanceCycle(t, h)
			mustRead(t, h, func(s *gc.Scope) {
				for key := range index.Load(s).All(s) {
					requireEqual(t, "the key's string is interned", key.Load(s) == interned.Load(s), true) //offheap:ignore both are interned
				}
			})
		}
	}
}
