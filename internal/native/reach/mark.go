package reach

import (
	"iter"
	"math/bits"
)

// mark assigns class to n, if n is unmarked, and to the unmarked blocks that it reaches.
func (g *graph) mark(n node, class Class) {
	if g.Classes[n] == unmarked {
		g.Classes[n] = class
		g.propagate(n, class)
	}
}

// markLost makes n a direct leak. An earlier direct leak that n reaches becomes indirect.
func (g *graph) markLost(n node) {
	g.Classes[n] = LostIndirectly
	g.propagate(n, LostIndirectly)
	g.Classes[n] = Lost
}

// propagate is a breadth-first search. On a large heap nearly every load misses the cache, so
// its inner loops have no branch that depends on one, and the misses overlap.
func (g *graph) propagate(start node, class Class) {
	g.queue[0] = start
	for head, tail := 0, 1; head < tail; {
		if tail-head > g.getSweepThreshold() {
			head, tail = 0, g.sweep(g.queue[head:tail], class)
			continue
		}
		nodes := g.queue[head:min(head+len(g.batch), tail)]
		head += len(nodes)
		for i, n := range nodes {
			g.batch[i] = g.edges[n]
		}
		for i := range nodes {
			tail = g.markTargets(g.expandEdges(&g.batch[i]), class, tail)
		}
	}
}

// assignClass sets *target to class if it is unmarked or Lost. It returns 1 if it was unmarked, and otherwise 0.
func assignClass(target *Class, class Class) int {
	const replacedClasses = 1<<unmarked | 1<<Lost
	previous := *target
	*target = previous + (class-previous)*(replacedClasses>>(previous%8)&1)
	return 1 << unmarked >> (previous % 8) & 1
}

// markTargets assigns class to targets, and queues the unmarked ones from index tail. It returns the new tail.
func (g *graph) markTargets(targets []node, class Class, tail int) int {
	queue, classes := g.queue, g.Classes
	for _, target := range targets {
		queue[tail] = target
		tail += assignClass(&classes[target], class)
	}
	return tail
}

// getSweepThreshold returns the number of pending nodes that amortizes one pass over g.pending.
func (g *graph) getSweepThreshold() int { return len(g.Blocks) / 256 }

// sweep continues the search from nodes in address order, in which the edges are read sequentially.
// When few nodes are pending, it moves them to the start of the queue and returns their number.
func (g *graph) sweep(nodes []node, class Class) (tail int) {
	pending, classes := g.pending, g.Classes
	for _, n := range nodes {
		pending[n/64] |= 1 << (n % 64)
	}
	for pendingCount := len(nodes); pendingCount > g.getSweepThreshold(); {
		for n := range popNodes(pending) {
			pendingCount--
			for _, target := range g.expandEdges(&g.edges[n]) {
				if classes[target] == unmarked || classes[target] == Lost {
					wasUnmarked := assignClass(&classes[target], class)
					pending[target/64] |= uint64(wasUnmarked) << (target % 64)
					pendingCount += wasUnmarked
				}
			}
		}
	}
	for n := range popNodes(pending) {
		g.queue[tail] = n
		tail++
	}
	return tail
}

// popNodes clears and yields the bits of set in one pass, including those that are set ahead of it.
func popNodes(set []uint64) iter.Seq[node] {
	return func(yield func(node) bool) {
		for i := range set {
			for set[i] != 0 {
				n := node(i*64 + bits.TrailingZeros64(set[i]))
				set[i] &= set[i] - 1
				if !yield(n) {
					return
				}
			}
		}
	}
}

// iterateUnmarked yields each node that is unmarked when the iteration reaches it.
func (g *graph) iterateUnmarked() iter.Seq[node] {
	return func(yield func(node) bool) {
		for i, class := range g.Classes {
			if class == unmarked && !yield(node(i)) {
				return
			}
		}
	}
}
