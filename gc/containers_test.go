package gc_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc"
)

// drawHeap returns a heap that moves everything, one that collects in minimal
// increments, or a default one.
func drawHeap(t *rapid.T) *gc.Heap {
	return newHeap(t, rapid.SampledFrom([]gc.Options{{Stress: true}, {PauseTarget: time.Microsecond}, {}}).Draw(t, "options"))
}

// drawSafepoint passes a safepoint, and may collect there.
func drawSafepoint(t *rapid.T, s *gc.Scope) {
	if gen := gc.Generation(rapid.IntRange(0, 7).Draw(t, "generation")); gen <= gc.Gen2 {
		requireNoError(t, s.Collect(gen))
	}
	s.Safepoint()
}

// loadBoxedInt reads an element that is a separate object, so that a container
// that loses a reference fails the test. It returns 0 for nil.
func loadBoxedInt(s *gc.Scope, r gc.Ref[int]) int {
	if r.IsNil() {
		return 0
	}
	return r.Load(s)
}

func TestStressChecksEditPointersOfOrderedMaps(t *testing.T) {
	type editableMap interface {
		Edit(*gc.Scope, string) *gc.Value
		Delete(*gc.Scope, string) bool
	}
	for name, create := range map[string]func(*gc.Scope) editableMap{
		"Object":    func(s *gc.Scope) editableMap { return gc.NewObject(s) },
		"SortedMap": func(s *gc.Scope) editableMap { return gc.NewSortedMap[string, gc.Value](s) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHeap(t, gc.Options{Stress: true})
			mustWrite(t, h, func(s *gc.Scope) { // in which values move under expired pointers that are not used
				m := create(s)
				for i := range 400 {
					*m.Edit(s, formatKey(i)) = gc.IntValue(int64(i))
					m.Delete(s, formatKey(i/2))
				}
			})
			_ = requirePanic[gc.UsageError](t, func() {
				_ = tryWrite(h, func(s *gc.Scope) {
					m := create(s)
					expired := m.Edit(s, "b")
					m.Edit(s, "a")
					*expired = gc.IntValue(1)
				})
			})
		})
	}
}

// A growingSet has one container of each type.
type growingSet struct {
	slice   gc.Slice[int]
	array   gc.Array
	ints    gc.Map[int, int]
	names   gc.StringMap[int]
	members gc.Object
	sorted  gc.SortedMap[string, int]
	byValue gc.ValueMap[int]
	refs    gc.RefMap[int, int]
	weak    gc.WeakMap[gc.Ref[int], int]
	symbols gc.Slice[gc.String]
	keys    gc.Slice[gc.Ref[int]] // of refs or weak
}

func newGrowingSet(s *gc.Scope) growingSet {
	return growingSet{
		array: gc.NewArray(s), ints: gc.NewMap[int, int](s), names: gc.NewStringMap[int](s), members: gc.NewObject(s),
		sorted: gc.NewSortedMap[string, int](s), byValue: gc.NewValueMap[int](s), refs: gc.NewRefMap[int, int](s), weak: gc.NewWeakMap[gc.Ref[int], int](s),
	}
}

// A growthCase adds the numbers from 0 on to one container of a growingSet.
type growthCase struct {
	add      func(s *gc.Scope, c *growingSet, i int)
	contains func(s *gc.Scope, c *growingSet, i int) bool
	length   func(s *gc.Scope, c *growingSet) int
}

type growingMap[K, V any] interface {
	Len(*gc.Scope) int
	Get(*gc.Scope, K) (V, bool)
	Set(*gc.Scope, K, V)
}

func newMapGrowthCase[K any, V comparable, M growingMap[K, V]](
	selectMap func(*growingSet) M, makeKey func(*gc.Scope, *growingSet, int) K, makeValue func(int) V,
) growthCase {
	return growthCase{
		func(s *gc.Scope, c *growingSet, i int) { selectMap(c).Set(s, makeKey(s, c, i), makeValue(i)) },
		func(s *gc.Scope, c *growingSet, i int) bool {
			v, ok := selectMap(c).Get(s, makeKey(s, c, i))
			return ok && v == makeValue(i)
		},
		func(s *gc.Scope, c *growingSet) int { return selectMap(c).Len(s) },
	}
}

func listGrowthCases() map[string]growthCase {
	makeInt, makeValue := func(i int) int { return i }, func(i int) gc.Value { return gc.IntValue(int64(i)) }
	makeIntKey := func(_ *gc.Scope, _ *growingSet, i int) int { return i }
	makeValueKey := func(_ *gc.Scope, _ *growingSet, i int) gc.Value { return makeValue(i) }
	makeTextKey := func(_ *gc.Scope, _ *growingSet, i int) string { return formatKey(i) }
	makeRefKey := func(s *gc.Scope, c *growingSet, i int) gc.Ref[int] {
		if i == c.keys.Len(s) {
			c.keys = c.keys.Append(s, gc.New(s, i))
		}
		return c.keys.At(s, i)
	}
	return map[string]growthCase{
		"Slice": {
			func(s *gc.Scope, c *growingSet, i int) { c.slice = c.slice.Append(s, i) },
			func(s *gc.Scope, c *growingSet, i int) bool { return c.slice.At(s, i) == i },
			func(s *gc.Scope, c *growingSet) int { return c.slice.Len(s) },
		},
		"Array": {
			func(s *gc.Scope, c *growingSet, i int) { c.array.Append(s, makeValue(i)) },
			func(s *gc.Scope, c *growingSet, i int) bool { return c.array.At(s, i) == gc.IntValue(int64(i)) },
			func(s *gc.Scope, c *growingSet) int { return c.array.Len(s) },
		},
		"Intern": {
			func(s *gc.Scope, c *growingSet, i int) { c.symbols = c.symbols.Append(s, gc.Intern(s, formatKey(i))) },
			func(s *gc.Scope, c *growingSet, i int) bool { return c.symbols.At(s, i) == gc.Intern(s, formatKey(i)) },
			func(s *gc.Scope, c *growingSet) int { return c.symbols.Len(s) },
		},
		"Map":       newMapGrowthCase(func(c *growingSet) gc.Map[int, int] { return c.ints }, makeIntKey, makeInt),
		"StringMap": newMapGrowthCase(func(c *growingSet) gc.StringMap[int] { return c.names }, makeTextKey, makeInt),
		"Object":    newMapGrowthCase(func(c *growingSet) gc.Object { return c.members }, makeTextKey, makeValue),
		"SortedMap": newMapGrowthCase(func(c *growingSet) gc.SortedMap[string, int] { return c.sorted }, makeTextKey, makeInt),
		"ValueMap":  newMapGrowthCase(func(c *growingSet) gc.ValueMap[int] { return c.byValue }, makeValueKey, makeInt),
		"RefMap":    newMapGrowthCase(func(c *growingSet) gc.RefMap[int, int] { return c.refs }, makeRefKey, makeInt),
		"WeakMap":   newMapGrowthCase(func(c *growingSet) gc.WeakMap[gc.Ref[int], int] { return c.weak }, makeRefKey, makeInt),
	}
}

// checkGrowthAfterFailure grows a container to initialLength, calls causeFailure, and grows it
// until an allocation fails. After restore it must be intact, and grow further.
func checkGrowthAfterFailure(t testingT, h *gc.Heap, container growthCase, initialLength int, causeFailure func(*gc.Scope), restore func()) {
	root, addedCount := gc.NewRoot[growingSet](h), 0
	addUpTo := func(s *gc.Scope, length int, hasSafepoints bool) {
		for addedCount < length {
			c := root.Load(s)
			container.add(s, &c, addedCount)
			root.Store(s, c)
			addedCount++
			if hasSafepoints {
				s.Safepoint()
			}
		}
	}
	checkContents := func(s *gc.Scope) {
		c := root.Load(s)
		requireEqual(t, "length", container.length(s, &c), addedCount)
		for i := range addedCount {
			if !container.contains(s, &c, i) {
				t.Fatalf("element %d of %d is lost", i, addedCount)
			}
		}
	}
	mustWrite(t, h, func(s *gc.Scope) { root.Store(s, newGrowingSet(s)); addUpTo(s, initialLength, true) })
	requireErrorIs(t, tryWrite(h, func(s *gc.Scope) { causeFailure(s); addUpTo(s, mib, h.Limit() > 0) }), gc.ErrOutOfMemory)
	requireNoError(t, h.Verify())
	restore()
	mustWrite(t, h, func(s *gc.Scope) { checkContents(s); addUpTo(s, addedCount+100, true); checkContents(s) })
}

// Many limits make the failure occur at each of the allocations that growth needs.
func TestLimitLeavesContainerConsistent(t *testing.T) {
	for name, container := range listGrowthCases() {
		t.Run(name, func(t *testing.T) {
			for limit := int64(4 * kib); limit < 256*kib; limit += limit / 4 {
				h := newHeap(t, gc.Options{Limit: limit})
				checkGrowthAfterFailure(t, h, container, 0, func(*gc.Scope) {}, func() { h.SetLimit(0) })
			}
		})
	}
}

// Padding moves the end of the last region to any allocation.
func TestAllocatorFailureLeavesContainerConsistent(t *testing.T) {
	cases := listGrowthCases()
	rapid.Check(t, func(t *rapid.T) {
		allocator := &faultyAllocator{Allocator: offheap.Default(), rng: rand.New(rand.NewPCG(1, 1))}
		h := newHeap(t, gc.Options{Allocator: allocator, PauseTarget: time.Microsecond})
		container := cases[rapid.SampledFrom(slices.Sorted(maps.Keys(cases))).Draw(t, "container")]
		checkGrowthAfterFailure(t, h, container, rapid.IntRange(0, 2000).Draw(t, "length"), func(s *gc.Scope) {
			for range rapid.IntRange(0, 1000).Draw(t, "padding") {
				gc.New(s, 0)
			}
			allocator.failureInterval = 1
		}, func() { allocator.failureInterval = 0 })
	})
}

func TestSortedMapDeletesWhileAllocatorFails(t *testing.T) {
	const length = 20_000
	allocator := &faultyAllocator{Allocator: offheap.Default(), rng: rand.New(rand.NewPCG(1, 1))}
	h := newHeap(t, gc.Options{Allocator: allocator})
	root := gc.NewRoot[gc.SortedMap[int, int]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.NewSortedMap[int, int](s))
		for i := range length {
			root.Load(s).Set(s, i, i)
		}
		allocator.failureInterval = 1
		var expected []int
		for i := range length {
			if i%50 == 0 {
				expected = append(expected, i)
			} else {
				requireEqual(t, "Delete", root.Load(s).Delete(s, i), true)
			}
		}
		requireKeys(t, "All", root.Load(s).All(s), expected, false)
		allocator.failureInterval = 0
	})
}
