package gc_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/offheap/offheap/gc"
)

// advanceCycle runs one increment of a cycle, and reports whether more are needed.
func advanceCycle(t *testing.T, h *gc.Heap) bool {
	t.Helper()
	more, err := h.CollectFor(0)
	requireNoError(t, err)
	return more
}

// completeCycle runs a cycle that, unlike Collect(Gen2), does not compact.
func completeCycle(t *testing.T, h *gc.Heap) {
	t.Helper()
	for advanceCycle(t, h) {
	}
}

func measureGoHeapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestShadedReferencesAreBounded(t *testing.T) {
	const elementCount = 20_000
	type state struct {
		nodes gc.Slice[gc.Ref[listNode]]
		weak  gc.Weak[listNode]
	}
	for name, operation := range map[string]func(*gc.Scope, state){
		"Weak.Load": func(s *gc.Scope, v state) {
			for range elementCount {
				v.weak.Load(s)
			}
		},
		"Slice.CopyFrom": func(s *gc.Scope, v state) { v.nodes.CopyFrom(s, 1, v.nodes.Peek(s)) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHeap(t, gc.Options{Limit: 4 * mib})
			root := gc.NewRoot[state](h)
			mustWrite(t, h, func(s *gc.Scope) {
				nodes := gc.MakeSlice[gc.Ref[listNode]](s, elementCount)
				for i := range elementCount {
					nodes.Set(s, i, gc.New(s, listNode{n: i}))
				}
				root.Store(s, state{nodes, gc.NewWeak(s, nodes.At(s, 0))})
			})
			requireNoError(t, h.Collect(gc.Gen2))
			requireEqual(t, "a cycle is active", advanceCycle(t, h), true)

			before := measureGoHeapBytes()
			for range 400 {
				mustWrite(t, h, func(s *gc.Scope) { operation(s, root.Load(s)) })
			}
			requireInRange(t, "growth of Go's heap", max(measureGoHeapBytes()-before, 0), 0, 4*mib)
		})
	}
}

func TestStaleWriteDoesNotCorruptPromotedObject(t *testing.T) {
	type parent struct {
		target gc.Ref[[2]int]
		_      [14]int
	}
	h := newHeap(t, gc.Options{})
	root := gc.NewRoot[[2]gc.Ref[parent]](h)
	mustWrite(t, h, func(s *gc.Scope) { root.Store(s, [2]gc.Ref[parent]{gc.New(s, parent{}), gc.New(s, parent{})}) })
	requireNoError(t, h.Collect(gc.Gen2))
	var stale gc.Ref[parent]
	mustWrite(t, h, func(s *gc.Scope) {
		parents := root.Load(s)
		stale, parents[0] = parents[0], gc.Ref[parent]{}
		root.Store(s, parents)
	})
	completeCycle(t, h)

	mustWrite(t, h, func(s *gc.Scope) {
		expected := [2]int{7, 7}
		live := gc.Hold(s, gc.New(s, expected))
		recoverPanic(func() { stale.Edit(s).target = live.Load(s) }) // a UsageError is also correct
		requireNoError(t, s.Collect(gc.Gen0))
		requireNoError(t, s.Collect(gc.Gen1))
		requireEqual(t, "the live object", live.Load(s).Load(s), expected)
	})
}

// createStrings stores count strings of 64 bytes, header included, in one step.
func createStrings(t *testing.T, h *gc.Heap, count int, create func(*gc.Scope, string) gc.String) *gc.Root[gc.Slice[gc.String]] {
	root, text := gc.NewRoot[gc.Slice[gc.String]](h), strings.Repeat("x", 56)
	mustWrite(t, h, func(s *gc.Scope) {
		texts := gc.MakeSlice[gc.String](s, count)
		for i := range count {
			texts.Set(s, i, create(s, text))
		}
		root.Store(s, texts)
	})
	return root
}

func dropStrings(t *testing.T, h *gc.Heap, root *gc.Root[gc.Slice[gc.String]], shouldDrop func(index int) bool) {
	mustWrite(t, h, func(s *gc.Scope) {
		texts := root.Load(s)
		for i := range texts.Len(s) {
			if shouldDrop(i) {
				gc.Unfix(s, texts.At(s, i))
				texts.Set(s, i, gc.String{})
			}
		}
	})
}

func TestCollectionWithinStepKeepsObjectsInSkippedHoles(t *testing.T) {
	const limit = 64 * mib
	h := newHeap(t, gc.Options{Limit: limit, Allocator: newAllocator(t, 8*mib)})
	texts := createStrings(t, h, 40_000, gc.NewString)
	requireNoError(t, h.Collect(gc.Gen2))
	dropStrings(t, h, texts, func(i int) bool { return i%8 == 0 || i%250 >= 220 })
	completeCycle(t, h)

	mustWrite(t, h, func(s *gc.Scope) {
		_ = requirePanic[*gc.AllocError](t, func() { s.Charge(limit - kib) }) // starts pretenuring
		for range 200 {
			gc.MakeString(s, 1500) // skips the small holes
		}
		nodes := make([]gc.Ref[listNode], 5000)
		for i := range nodes {
			nodes[i] = gc.New(s, listNode{n: i})
		}
		_ = requirePanic[*gc.AllocError](t, func() { gc.MakeString(s, 16*mib) }) // collects within the step
		for range 20_000 {
			gc.New(s, listNode{n: -1})
		}
		for i, node := range nodes {
			if value := recoverPanic(func() { requireEqual(t, "n", node.Load(s).n, i) }); value != nil {
				t.Fatalf("node %d of this step was freed: %v", i, value)
			}
		}
	})
}

// The test repeats the allocation after every eighth increment, so that one
// occurs during defragmentation.
func TestGrowthAdmittedDuringDefragmentationIsNotLost(t *testing.T) {
	skipUnderRaceDetector(t)
	const limit = 8 * mib
	for incrementCount, isActive := 1, true; isActive; incrementCount += 8 {
		h := newUnverifiedHeap(t, gc.Options{Limit: limit})
		parent := gc.NewRoot[gc.Ref[gc.String]](h)
		fixedTexts, movableTexts := createStrings(t, h, 24_000, gc.NewFixedString), createStrings(t, h, 40_000, gc.NewString)
		filler := gc.NewRoot[gc.String](h)
		mustWrite(t, h, func(s *gc.Scope) {
			text, _ := gc.MakeString(s, 1200*kib)
			filler.Store(s, text)
			parent.Store(s, gc.New(s, gc.String{}))
		})
		requireNoError(t, h.Collect(gc.Gen2))
		mustWrite(t, h, func(s *gc.Scope) { s.Suspend() })
		dropStrings(t, h, fixedTexts, func(i int) bool { return i%16 != 0 })
		dropStrings(t, h, movableTexts, func(i int) bool { return i%16 != 0 })
		mustWrite(t, h, func(s *gc.Scope) { s.Resume() })
		for range incrementCount {
			isActive = advanceCycle(t, h)
			if !isActive {
				break
			}
		}

		var length int
		err := tryWrite(h, func(s *gc.Scope) {
			filler.Store(s, gc.String{})
			length = int(limit-s.Used()) - 256*kib
			text, _ := gc.MakeString(s, length)
			parent.Load(s).Store(s, text)
			s.Suspend()
		})
		requireNoError(t, err)
		if err := h.Verify(); err != nil {
			t.Fatalf("after %d increments: %v", incrementCount, err)
		}
		mustWrite(t, h, func(s *gc.Scope) {
			s.Resume()
			requireNoError(t, s.Collect(gc.Gen0))
			requireEqual(t, "length", parent.Load(s).Load(s).Len(s), length)
		})
		requireNoError(t, h.Close())
	}
}
