package gc_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc"
)

type (
	nodeRef     = gc.Ref[listNode]
	nodeWeakMap = gc.WeakMap[nodeRef, nodeRef]
)

func newRootedWeakMap(t testingT, h *gc.Heap) *gc.Root[nodeWeakMap] {
	t.Helper()
	root := gc.NewRoot[nodeWeakMap](h)
	mustWrite(t, h, func(s *gc.Scope) { root.Store(s, gc.NewWeakMap[nodeRef, nodeRef](s)) })
	return root
}

func countLiveEntries(t testingT, h *gc.Heap, root *gc.Root[nodeWeakMap]) (count int) {
	t.Helper()
	requireNoError(t, h.Collect(gc.Gen2))
	mustRead(t, h, func(s *gc.Scope) { count = root.Load(s).Len(s) })
	return count
}

func TestWeakMapOperations(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		mustWrite(t, h, func(s *gc.Scope) {
			var zero gc.WeakMap[gc.Value, int]
			key := gc.ObjectValue(gc.NewObject(s))
			_, isFound := zero.Get(s, key)
			requireEqual(t, "a zero map is empty", zero.IsNil() && zero.Len(s) == 0 && !isFound && !zero.Delete(s, key), true)

			m := gc.NewWeakMap[gc.Value, int](s)
			m.Set(s, key, 1)
			m.Set(s, key, 2)
			value, _ := m.Get(s, key)
			requireEqual(t, "the value and the length", [2]int{value, m.Len(s)}, [2]int{2, 1})
			for yieldedKey := range m.All(s) {
				requireEqual(t, "the yielded key", yieldedKey, key)
			}
			_, isFound = m.Get(s, gc.IntValue(3))
			requireEqual(t, "a number is found", isFound, false)
			requireContains(t, requirePanic[gc.UsageError](t, func() { m.Set(s, gc.IntValue(3), 3) }).Error(), "must refer to an object")
			requireEqual(t, "the results of two deletions", [2]bool{m.Delete(s, key), m.Delete(s, key)}, [2]bool{true, false})
			m.Set(s, key, 4)
			m.Clear(s)
			requireEqual(t, "the length after Clear", m.Len(s), 0)
		})
	})
}

func TestWeakMapFreesEntriesWhoseValuesReferToTheirKeys(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root := newRootedWeakMap(t, h)
	emptyBytes := measureLiveBytes(t, h)
	mustWrite(t, h, func(s *gc.Scope) {
		for range 10_000 {
			key := gc.New(s, listNode{})
			root.Load(s).Set(s, key, gc.New(s, listNode{next: key}))
		}
	})
	requireEqual(t, "entries", countLiveEntries(t, h, root), 0)
	requireInRange(t, "live bytes", measureLiveBytes(t, h), 0, emptyBytes+64)
}

// A quadratic algorithm would not finish within the test's timeout.
func TestWeakMapChainIsLiveWhileItsFirstKeyIs(t *testing.T) {
	const chainLength = 200_000
	h := newHeap(t, gc.Options{})
	root, first := newRootedWeakMap(t, h), gc.NewRoot[nodeRef](h)
	mustWrite(t, h, func(s *gc.Scope) {
		key := gc.New(s, listNode{})
		first.Store(s, key)
		for range chainLength {
			next := gc.New(s, listNode{})
			root.Load(s).Set(s, key, next)
			key = next
		}
	})
	requireEqual(t, "entries", countLiveEntries(t, h, root), chainLength)
	first.Release()
	requireEqual(t, "entries without the first key", countLiveEntries(t, h, root), 0)
}

func TestUnreachableWeakMapDoesNotKeepValues(t *testing.T) {
	h := newHeap(t, gc.Options{})
	key, value := gc.NewRoot[nodeRef](h), gc.NewRoot[gc.Weak[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		key.Store(s, gc.New(s, listNode{}))
		stored := gc.New(s, listNode{})
		gc.NewWeakMap[nodeRef, nodeRef](s).Set(s, key.Load(s), stored)
		value.Store(s, gc.NewWeak(s, stored))
		requireNoError(t, s.Collect(gc.Gen2))
		requireEqual(t, "the value was freed", value.Load(s).Load(s).IsNil(), true)
	})
}

func TestFinalizerFindsItsObjectInWeakMap(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		root, found := newRootedWeakMap(t, h), 0
		mustWrite(t, h, func(s *gc.Scope) {
			key := gc.New(s, listNode{})
			root.Load(s).Set(s, key, gc.New(s, listNode{n: 7}))
			gc.SetFinalizer(s, key, func(s *gc.Scope, key nodeRef) {
				value, _ := root.Load(s).Get(s, key)
				found = value.Load(s).n
			})
		})
		requireNoError(t, h.Collect(gc.Gen2))
		requireEqual(t, "the value that the finalizer found", found, 7)
		requireEqual(t, "entries", countLiveEntries(t, h, root), 0)
	})
}

func TestWeakMapOfTemporaryKeysStaysWithinLimit(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: mib})
	root := newRootedWeakMap(t, h)
	mustWrite(t, h, func(s *gc.Scope) {
		for range 200_000 {
			key := gc.New(s, listNode{})
			root.Load(s).Set(s, key, key)
			s.Safepoint()
		}
	})
	requireEqual(t, "entries", countLiveEntries(t, h, root), 0)
}

func TestWeakMapOfTemporaryKeysStaysSmall(t *testing.T) {
	runWithBothMarkers(t, func(t *testing.T, h *gc.Heap) {
		root := newRootedWeakMap(t, h)
		mustWrite(t, h, func(s *gc.Scope) {
			for range 500_000 {
				key := gc.New(s, listNode{})
				root.Load(s).Set(s, key, key)
				s.Safepoint()
				if s.Used() > 16*mib {
					t.Fatalf("%d bytes are used with no live entry", s.Used())
				}
			}
		})
	})
}

func TestIteratedWeakMapStillDropsDeadKeys(t *testing.T) {
	runWithBothMarkers(t, func(t *testing.T, h *gc.Heap) {
		root := gc.NewRoot[gc.WeakMap[gc.Ref[[512]int], int]](h)
		mustWrite(t, h, func(s *gc.Scope) { root.Store(s, gc.NewWeakMap[gc.Ref[[512]int], int](s)) })
		for i := range 1500 {
			mustWrite(t, h, func(s *gc.Scope) {
				for range 16 {
					root.Load(s).Set(s, gc.New(s, [512]int{}), 1)
				}
				if i >= 750 {
					s.Suspend()
					defer s.Resume()
				}
				entryCount := 0
				for _, one := range root.Load(s).All(s) {
					entryCount += one
				}
				requireInRange(t, "entries", entryCount, 16, 8000)
			})
		}
	})
}

func TestDeadWeakMapEntriesDoNotExhaustLimit(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: 8 * mib})
	root, list := newRootedWeakMap(t, h), gc.NewRoot[nodeRef](h)
	mustWrite(t, h, func(s *gc.Scope) {
		for s.Used() < 6*mib {
			pushNodes(s, list, 1)
			root.Load(s).Set(s, list.Load(s), nodeRef{})
		}
	})
	mustWrite(t, h, func(s *gc.Scope) { list.Store(s, nodeRef{}) })
	mustWrite(t, h, func(s *gc.Scope) { gc.MakeSlice[byte](s, 5*mib) })

	for range 60 {
		mustWrite(t, h, func(s *gc.Scope) {
			for range 8000 {
				key := gc.New(s, listNode{})
				root.Load(s).Set(s, key, key)
			}
		})
	}
}

func TestWeakMapKeepsExactlyTheEntriesOfReachableKeys(t *testing.T) {
	type edge struct{ mapIndex, key, value int }
	const nodeCount, mapCount = 12, 3
	nodeIndex := rapid.IntRange(0, nodeCount-1)
	edgeGenerator := rapid.Custom(func(t *rapid.T) edge {
		return edge{rapid.IntRange(0, mapCount-1).Draw(t, "map"), nodeIndex.Draw(t, "key"), nodeIndex.Draw(t, "value")}
	})
	rapid.Check(t, func(t *rapid.T) {
		edges := rapid.SliceOfDistinct(edgeGenerator, func(e edge) [2]int { return [2]int{e.mapIndex, e.key} }).Draw(t, "edges")
		rooted := nodeIndex.Draw(t, "root")
		isReachable := [nodeCount]bool{}
		isReachable[rooted] = true
		for range nodeCount {
			for _, e := range edges {
				isReachable[e.value] = isReachable[e.value] || isReachable[e.key]
			}
		}

		h := newHeap(t, gc.Options{})
		var roots [mapCount]*gc.Root[nodeWeakMap]
		for i := range roots {
			roots[i] = newRootedWeakMap(t, h)
		}
		rootNode, expectedCounts := gc.NewRoot[nodeRef](h), [mapCount]int{}
		mustWrite(t, h, func(s *gc.Scope) {
			var nodes [nodeCount]nodeRef
			for i := range nodes {
				nodes[i] = gc.New(s, listNode{n: i})
			}
			rootNode.Store(s, nodes[rooted])
			for _, e := range edges {
				roots[e.mapIndex].Load(s).Set(s, nodes[e.key], nodes[e.value])
				if isReachable[e.key] {
					expectedCounts[e.mapIndex]++
				}
			}
		})
		for i, root := range roots {
			requireEqual(t, "entries", countLiveEntries(t, h, root), expectedCounts[i])
		}
	})
}

// Keys are dropped, recovered by iteration and resurrected by finalizers in every phase of a cycle.
func TestWeakMapDuringCyclesKeepsRecoveredKeys(t *testing.T) {
	const keyCount, maxStepCount = 500, 1000
	runWithBothMarkers(t, func(t *testing.T, h *gc.Heap) {
		random, root, keys := rand.New(rand.NewPCG(1, 2)), newRootedWeakMap(t, h), gc.NewRoot[gc.Slice[nodeRef]](h)
		storeKey := func(s *gc.Scope, key nodeRef) { keys.Load(s).Set(s, random.IntN(keyCount), key) }
		checkKey := func(s *gc.Scope, key nodeRef) {
			value, _ := root.Load(s).Get(s, key)
			requireEqual(t, "the value", value.Load(s), listNode{key, -key.Load(s).n})
		}
		mustWrite(t, h, func(s *gc.Scope) { keys.Store(s, gc.MakeSlice[nodeRef](s, keyCount)) })
		for step := 0; step < maxStepCount && countFullCollections(h) < 12; step++ {
			mustWrite(t, h, func(s *gc.Scope) {
				for range 8 {
					key := gc.New(s, listNode{n: step})
					root.Load(s).Set(s, key, gc.New(s, listNode{key, -step}))
					storeKey(s, key)
					if random.IntN(4) == 0 {
						gc.SetFinalizer(s, key, func(s *gc.Scope, key nodeRef) { checkKey(s, key); storeKey(s, key) })
					}
				}
				for key := range root.Load(s).All(s) {
					checkKey(s, key)
					storeKey(s, key)
					if random.IntN(4) == 0 {
						break
					}
				}
			})
			advanceCycle(t, h)
			if step%16 == 0 {
				requireNoError(t, h.Verify())
			}
		}
		requireInRange(t, "completed cycles", countFullCollections(h), 2, 100)
	})
}

func TestWalkShowsWeakMapValueUnderItsKey(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root, key := newRootedWeakMap(t, h), gc.NewRoot[nodeRef](h)
	mustWrite(t, h, func(s *gc.Scope) {
		key.Store(s, gc.New(s, listNode{}))
		root.Load(s).Set(s, key.Load(s), gc.New(s, listNode{}))
		root.Load(s).Set(s, gc.New(s, listNode{}), gc.New(s, listNode{}))
	})
	var nodeCount int
	var holders []string
	for node, err := range h.Walk() {
		requireNoError(t, err)
		if node.Type == "gc_test.listNode" {
			nodeCount++
		}
		for edge := range node.Edges() {
			if edge.Name() == "(in a WeakMap)" {
				holders = append(holders, node.Type)
			}
		}
	}
	requireEqual(t, "reachable nodes", nodeCount, 2)
	requireEqual(t, "holders of a value", fmt.Sprint(holders), "[gc_test.listNode]")
}
