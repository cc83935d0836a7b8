// Package trees is the binary-trees program. It builds and counts many perfect
// trees of each depth, while one long-lived tree stays reachable.
package trees

import "github.com/offheap/offheap/gc"

type tree struct{ left, right gc.Ref[tree] }

func newTree(s *gc.Scope, depth int) gc.Ref[tree] {
	if depth == 0 {
		return gc.New(s, tree{})
	}
	return gc.New(s, tree{newTree(s, depth-1), newTree(s, depth-1)})
}

func countNodes(s *gc.Scope, r gc.Ref[tree]) uint64 {
	t := r.Load(s)
	if t.left.IsNil() {
		return 1
	}
	return 1 + countNodes(s, t.left) + countNodes(s, t.right)
}

// RunInHeap runs the program in a collected heap, and returns the total node count.
func RunInHeap(s *gc.Scope, maxDepth int) (sum uint64) {
	sum = countNodes(s, newTree(s, maxDepth+1))
	s.Safepoint()
	longLived := gc.Hold(s, newTree(s, maxDepth))
	for depth := 4; depth <= maxDepth; depth += 4 {
		for range 1 << (maxDepth - depth + 4) {
			s.Safepoint()
			sum += countNodes(s, newTree(s, depth))
		}
	}
	return sum + countNodes(s, longLived.Take(s))
}

type goTree struct{ left, right *goTree }

func newGoTree(depth int) *goTree {
	if depth == 0 {
		return &goTree{}
	}
	return &goTree{newGoTree(depth - 1), newGoTree(depth - 1)}
}

func (t *goTree) countNodes() uint64 {
	if t.left == nil {
		return 1
	}
	return 1 + t.left.countNodes() + t.right.countNodes()
}

// RunInGo is [RunInHeap] on Go's heap.
func RunInGo(maxDepth int) uint64 {
	sum := newGoTree(maxDepth + 1).countNodes()
	longLived := newGoTree(maxDepth)
	for depth := 4; depth <= maxDepth; depth += 4 {
		for range 1 << (maxDepth - depth + 4) {
			sum += newGoTree(depth).countNodes()
		}
	}
	return sum + longLived.countNodes()
}
