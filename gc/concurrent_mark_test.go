package gc_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc"
)

// A graphNode refers to random other nodes, and stores their expected ids.
type graphNode struct {
	id      int
	edges   [3]gc.Ref[graphNode]
	edgeIDs [3]int
	self    gc.Weak[graphNode]
}

const graphNodeCount = 20_000

// mutateGraph replaces random nodes, and clears the edges of each replaced node.
func mutateGraph(s *gc.Scope, root *gc.Root[gc.Slice[gc.Ref[graphNode]]], random *rand.Rand, stepCount int) {
	for range stepCount {
		nodes, node := root.Load(s), graphNode{id: 1 + random.Int()/2}
		for i := range node.edges {
			if node.edges[i] = nodes.At(s, random.IntN(graphNodeCount)); !node.edges[i].IsNil() {
				node.edgeIDs[i] = node.edges[i].Load(s).id
			}
		}
		r, i := gc.New(s, node), random.IntN(graphNodeCount)
		r.Edit(s).self = gc.NewWeak(s, r)
		if old := nodes.At(s, i); !old.IsNil() {
			old.Store(s, graphNode{id: old.Load(s).id})
		}
		nodes.Set(s, i, r)
		s.Safepoint()
	}
}

func newRandomGraph(t *testing.T, h *gc.Heap, random *rand.Rand) *gc.Root[gc.Slice[gc.Ref[graphNode]]] {
	t.Helper()
	root := gc.NewRoot[gc.Slice[gc.Ref[graphNode]]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.MakeSlice[gc.Ref[graphNode]](s, graphNodeCount))
		mutateGraph(s, root, random, 4*graphNodeCount)
	})
	return root
}

func TestConcurrentAndIncrementalMarkingAgree(t *testing.T) {
	defer gc.AlwaysMarkConcurrently()()
	measureWithCores := func(cores int) int64 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		// The race detector checks only memory that is on Go's heap.
		h, random := newHeap(t, gc.Options{Allocator: offheap.GoHeap{}}), rand.New(rand.NewPCG(1, 2))
		root := newRandomGraph(t, h, random)
		for range 8 {
			mustWrite(t, h, func(s *gc.Scope) { mutateGraph(s, root, random, graphNodeCount/2) })
			requireNoError(t, h.Verify())
		}
		live := measureLiveBytes(t, h)
		mustRead(t, h, func(s *gc.Scope) {
			for _, r := range root.Load(s).Peek(s) {
				if r.IsNil() {
					continue
				}
				node := r.Load(s)
				requireEqual(t, "a weak reference", node.self.Load(s), r)
				for i, edge := range node.edges {
					requireEqual(t, "the edge has the expected id", edge.IsNil() && node.edgeIDs[i] == 0 || edge.Load(s).id == node.edgeIDs[i], true)
				}
			}
		})
		return live
	}
	requireEqual(t, "live bytes", measureWithCores(2), measureWithCores(1))
}

// Near a limit every cycle is late, so the mutator marks in parallel with the worker.
func TestAssistedMarkingKeepsReachableObjects(t *testing.T) {
	defer gc.AlwaysMarkConcurrently()()
	h, random := newHeap(t, gc.Options{Allocator: offheap.GoHeap{}}), rand.New(rand.NewPCG(7, 8))
	root := newRandomGraph(t, h, random)
	h.SetLimit(measureLiveBytes(t, h) * 5 / 4)
	for range 16 {
		mustWrite(t, h, func(s *gc.Scope) { mutateGraph(s, root, random, graphNodeCount/4) })
		requireNoError(t, h.Verify())
	}
}

func TestCyclesEndWhenNoWorkerRuns(t *testing.T) {
	defer gc.AlwaysMarkConcurrently()()
	defer gc.StarveWorkers()()
	abortOnDeadlock(t)
	h := newHeap(t, gc.Options{PauseTarget: tinyPauseTarget})
	fillOldSpace := newOldSpaceFiller(t, h)
	mustWrite(t, h, func(s *gc.Scope) {
		for countFullCollections(h) < 10 {
			fillOldSpace(s)
		}
	})
}

func TestConcurrentMarkingReportsDeadReference(t *testing.T) {
	defer gc.AlwaysMarkConcurrently()()
	h, random := newHeap(t, gc.Options{}), rand.New(rand.NewPCG(3, 4))
	root := newRandomGraph(t, h, random)
	for range 8 {
		requireUsagePanic(t, gc.ErrDeadRef, func() {
			_ = h.Write(func(s *gc.Scope) error {
				requireNoError(t, s.Collect(gc.Gen2))
				dead := gc.New(s, graphNode{})
				requireNoError(t, s.Collect(gc.Gen2))
				root.Load(s).Set(s, random.IntN(graphNodeCount), gc.New(s, graphNode{edges: [3]gc.Ref[graphNode]{dead}})) //offheap:ignore the collector must find it
				return errors.Join(s.Collect(gc.Gen2), errors.New("the dead reference was not detected"))
			})
		})
	}
}

func TestPanicOnCorruptHeaderReachesCaller(t *testing.T) {
	defer gc.AlwaysMarkConcurrently()()
	for seed := range uint64(4) {
		h, err := gc.NewHeap(gc.Options{})
		requireNoError(t, err)
		root := newRandomGraph(t, h, rand.New(rand.NewPCG(seed, 7)))
		_ = requirePanic[runtime.Error](t, func() {
			_ = h.Write(func(s *gc.Scope) error {
				nodes := root.Load(s).Peek(s)[seed*graphNodeCount/4:]
				gc.CorruptHeader(s, nodes[slices.IndexFunc(nodes, func(r gc.Ref[graphNode]) bool { return !r.IsNil() })])
				return s.Collect(gc.Gen2)
			})
		})
		requireEqual(t, "InCycle after the panic", gc.InCycle(h), false)
		requireNoError(t, h.Close())
	}
}

// synctest waits for every goroutine that the test started, and its clock does not advance while one runs.
func TestHeapLeavesNoGoroutineInSynctestBubble(t *testing.T) {
	defer gc.AlwaysMarkConcurrently()()
	allocator := newAllocator(t, 0)
	synctest.Test(t, func(t *testing.T) {
		h := newHeap(t, gc.Options{Allocator: allocator, PauseTarget: time.Millisecond})
		newRandomGraph(t, h, rand.New(rand.NewPCG(5, 6)))
		requireNoError(t, h.Collect(gc.Gen2))
		synctest.Wait()
	})
}
