package main

import "github.com/offheap/offheap/gc"

// gcBench follows the benchmark of Ellis, Kovac and Boehm: trees of each depth
// are built from the top down and from the bottom up, alongside a long-lived tree
// and a long-lived array of floats.
type gcBench struct{ depth int }

const floatCount = 500_000

// countIterations returns how many trees of depth to build, so that each depth
// allocates the same number of nodes.
func (b gcBench) countIterations(depth int) int { return 4 << (b.depth + 2 - depth) }

type treeNode struct {
	left, right gc.Ref[treeNode]
	_           [2]int32
}

func populateTree(s *gc.Scope, r gc.Ref[treeNode], depth int) gc.Ref[treeNode] {
	if depth > 0 {
		node := r.Edit(s)
		node.left, node.right = gc.New(s, treeNode{}), gc.New(s, treeNode{})
		populateTree(s, node.left, depth-1)
		populateTree(s, node.right, depth-1)
	}
	return r
}

func buildBottomUp(s *gc.Scope, depth int) gc.Ref[treeNode] {
	if depth == 0 {
		return gc.New(s, treeNode{})
	}
	return gc.New(s, treeNode{left: buildBottomUp(s, depth-1), right: buildBottomUp(s, depth-1)})
}

func measureHeight(s *gc.Scope, r gc.Ref[treeNode]) (n uint64) {
	for ; !r.IsNil(); r = r.Peek(s).left {
		n++
	}
	return n
}

func (b gcBench) runInScope(s *gc.Scope, _ timer) (sum uint64) {
	sum = measureHeight(s, buildBottomUp(s, b.depth+2))
	s.Safepoint()
	longLived := gc.Hold(s, populateTree(s, gc.New(s, treeNode{}), b.depth))
	array := gc.Hold(s, gc.MakeSlice[float64](s, floatCount))
	half := array.Load(s).Edit(s)[:floatCount/2]
	for i := range half {
		half[i] = float64(i)
	}
	for depth := 4; depth <= b.depth; depth += 2 {
		for range b.countIterations(depth) {
			s.Safepoint()
			sum += measureHeight(s, populateTree(s, gc.New(s, treeNode{}), depth))
			s.Safepoint()
			sum += measureHeight(s, buildBottomUp(s, depth))
		}
	}
	return sum + uint64(array.Take(s).At(s, 1000)) + measureHeight(s, longLived.Take(s))
}

type goTreeNode struct {
	left, right *goTreeNode
	_           [2]int32
}

func (node *goTreeNode) populate(depth int) *goTreeNode {
	if depth > 0 {
		node.left, node.right = &goTreeNode{}, &goTreeNode{}
		node.left.populate(depth - 1)
		node.right.populate(depth - 1)
	}
	return node
}

func buildGoBottomUp(depth int) *goTreeNode {
	if depth == 0 {
		return &goTreeNode{}
	}
	return &goTreeNode{left: buildGoBottomUp(depth - 1), right: buildGoBottomUp(depth - 1)}
}

func (node *goTreeNode) measureHeight() (n uint64) {
	for ; node != nil; node = node.left {
		n++
	}
	return n
}

func (b gcBench) runInGo(timer) uint64 {
	sum := buildGoBottomUp(b.depth + 2).measureHeight()
	longLived := new(goTreeNode).populate(b.depth)
	array := make([]float64, floatCount)
	for i := range array[:floatCount/2] {
		array[i] = float64(i)
	}
	for depth := 4; depth <= b.depth; depth += 2 {
		for range b.countIterations(depth) {
			sum += new(goTreeNode).populate(depth).measureHeight() + buildGoBottomUp(depth).measureHeight()
		}
	}
	return sum + uint64(array[1000]) + longLived.measureHeight()
}
