package main

import (
	"runtime"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

const degree = 4

type vertex struct {
	edges  [degree]gc.Ref[vertex]
	weight uint64
}

type goVertex struct {
	edges  [degree]*goVertex
	weight uint64
}

// randomGraph replaces random nodes by new ones with edges to random others. A
// replaced node has its edges cleared, and is garbage once no edge points to it.
type randomGraph struct{ nodeCount, replacementCount int }

func (g randomGraph) runInScope(s *gc.Scope, _ timer) (sum uint64) {
	var rng random
	nodesLocal := gc.Hold(s, gc.MakeSlice[gc.Ref[vertex]](s, g.nodeCount))
	for i := range g.replacementCount {
		s.Safepoint()
		nodes, v := nodesLocal.Load(s), vertex{weight: uint64(i)}
		for j := range v.edges {
			v.edges[j] = nodes.At(s, rng.intN(g.nodeCount))
		}
		slot := nodes.EditAt(s, rng.intN(g.nodeCount))
		if !slot.IsNil() {
			old := slot.Edit(s)
			sum += old.weight
			clear(old.edges[:])
		}
		*slot = gc.New(s, v)
	}
	return sum
}

func (g randomGraph) runInGo(timer) (sum uint64) {
	var rng random
	nodes := make([]*goVertex, g.nodeCount)
	for i := range g.replacementCount {
		v := &goVertex{weight: uint64(i)}
		for j := range v.edges {
			v.edges[j] = nodes[rng.intN(g.nodeCount)]
		}
		slot := &nodes[rng.intN(g.nodeCount)]
		if old := *slot; old != nil {
			sum += old.weight
			clear(old.edges[:])
		}
		*slot = v
	}
	return sum
}

// randomWalk follows random edges of a prebuilt graph. Every eighth step swaps an
// edge with one of the previous node, which exercises the write barrier.
type randomWalk struct{ nodeCount, stepCount int }

func (w randomWalk) runInScope(s *gc.Scope, t timer) (sum uint64) {
	var rng random
	nodes := gc.MakeSlice[gc.Ref[vertex]](s, w.nodeCount)
	for i := range w.nodeCount {
		nodes.Set(s, i, gc.New(s, vertex{weight: uint64(i)}))
	}
	for _, v := range nodes.Peek(s) {
		for j := range degree {
			v.Edit(s).edges[j] = nodes.At(s, rng.intN(w.nodeCount))
		}
	}
	gc.Hold(s, nodes)
	position := gc.Hold(s, nodes.At(s, 0))
	h.Check(s.Collect(gc.Gen2))
	t.ResetTimer()

	for range w.stepCount / 8 {
		previous, current := position.Load(s), position.Load(s)
		for range 8 {
			v := current.Peek(s)
			sum += v.weight
			previous, current = current, v.edges[rng.next()>>30]
		}
		a, b := &previous.Edit(s).edges[0], &current.Edit(s).edges[1]
		*a, *b = *b, *a
		position.Store(s, current)
		s.Safepoint()
	}
	return sum
}

func (w randomWalk) runInGo(t timer) (sum uint64) {
	var rng random
	nodes := make([]*goVertex, w.nodeCount)
	for i := range nodes {
		nodes[i] = &goVertex{weight: uint64(i)}
	}
	for _, v := range nodes {
		for j := range degree {
			v.edges[j] = nodes[rng.intN(w.nodeCount)]
		}
	}
	runtime.GC()
	t.ResetTimer()

	previous, current := nodes[0], nodes[0]
	for range w.stepCount / 8 {
		for range 8 {
			sum += current.weight
			previous, current = current, current.edges[rng.next()>>30]
		}
		previous.edges[0], current.edges[1] = current.edges[1], previous.edges[0]
	}
	return sum
}
