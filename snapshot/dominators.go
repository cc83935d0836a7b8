package snapshot

// Dominators are found as in Lengauer and Tarjan, "A Fast Algorithm for Finding
// Dominators in a Flowgraph" (1979), in the simple form that takes O(m log n). The
// Semi-NCA variant is shorter, but is quadratic on a long list whose last node has
// an array of shared objects.
//
// The implementation differs from the paper in three ways. It does not recurse,
// since a heap may be one chain. Every array is indexed by depth-first number, for
// locality. And an edge from a lower number to a higher is processed during the
// search, so only the other edges need a list by target.

import "github.com/offheap/offheap/internal/godump/column"

// A vertex is a reachable node's depth-first number, counted from 1.
type vertex = uint32

const (
	none       vertex = 0
	rootVertex vertex = 1
)

type vertexEdge struct{ source, target vertex }

// A dominatorTree is indexed by vertex. A dominator has a lower number than every
// vertex that it dominates.
type dominatorTree struct {
	vertex   []vertex // by node; none if it is unreachable
	node     []node
	idom     []vertex // the immediate dominator
	retained []int64

	// lastUserVertex is the last vertex that the user roots reach, or none until
	// the search has left them.
	lastUserVertex vertex
}

// isSystemToUser reports whether an edge from v to w is a reference from the engine
// or a debugger to one of the program's objects. Dominators ignore such edges.
func (t *dominatorTree) isSystemToUser(v, w vertex) bool {
	return w <= t.lastUserVertex && t.lastUserVertex < v
}

// A forestEntry is a vertex's state in the forest of processed vertices. Scratch
// space determines peak memory, so the fields have other uses until the vertex is
// processed.
type forestEntry struct {
	// ancestor starts as the parent in the search.
	ancestor vertex
	// minSemi is the lowest semidominator from this vertex up to, but excluding,
	// ancestor. Earlier it is the lowest predecessor.
	minSemi vertex
	// label is the vertex whose semidominator is minSemi. Earlier it is the search's
	// next edge, and then the head of this vertex's bucket: the list of vertices
	// whose semidominator it is.
	label vertex
}

// sameDominatorFlag marks an idom entry that is not the dominator, but a vertex
// with the same dominator.
const sameDominatorFlag vertex = 1 << 31

func markSameDominator(v vertex) vertex { return v | sameDominatorFlag }

func parseSameDominator(entry vertex) (v vertex, marked bool) {
	return entry &^ sameDominatorFlag, entry&sameDominatorFlag != 0
}

func (s *Snapshot) findDominators() *dominatorTree {
	n := s.nodeCount()
	t := &dominatorTree{vertex: column.Make[vertex](nil, n), node: column.Make[node](nil, n+1)[:1]}
	// Scratch space determines peak memory, so it does not wait for Go's collector.
	var scratch column.Pool
	forest, higherCounts := column.Make[forestEntry](&scratch, n+1), column.Make[uint32](nil, n+2)
	s.numberDepthFirst(t, forest, higherCounts)
	forest, higherCounts = forest[:len(t.node)], higherCounts[:len(t.node)+1]
	t.idom = computeImmediateDominators(forest, higherCounts, s.listHigherPredecessors(t, higherCounts, &scratch), t.lastUserVertex)
	scratch.Close()

	t.retained = column.Make[int64](nil, len(t.node))
	for v := len(t.node) - 1; v >= int(rootVertex); v-- {
		t.retained[v] += s.getSize(t.node[v])
		t.retained[t.idom[v]] += t.retained[v]
	}
	return t
}

// On a large graph nearly every access misses the CPU cache, so the loops overlap the misses.
const (
	maxPrefetchedEdges = 4
	prefetchDistance   = 16
	edgeBatchLength    = 256
)

// numberDepthFirst numbers the reachable nodes, and counts in higherCounts the
// edges that reach each from a higher number.
func (s *Snapshot) numberDepthFirst(t *dominatorTree, forest []forestEntry, higherCounts []uint32) {
	t.vertex[root], t.node = rootVertex, append(t.node, root)
	kinds, targets, vertices := s.edges.kind, s.edges.target, t.vertex
	batch := make([]vertexEdge, 0, edgeBatchLength)
	for v := rootVertex; v != none; {
		from := t.node[v]
		next, e := forest[v].ancestor, forest[v].label
		forest[v].label = none
		for end := s.nodes.edgeEnd[from]; e < end; e++ {
			to := targets[e]
			w := vertices[to]
			if !kinds[e].retains() {
				continue
			}
			if w == none {
				if v == rootVertex && e >= s.userRootCount && t.lastUserVertex == none {
					t.lastUserVertex = vertex(len(t.node) - 1)
				}
				next = vertex(len(t.node))
				vertices[to], t.node = next, append(t.node, to)
				first, end := s.getEdges(to)
				column.Prefetch(kinds, first)
				for _, target := range targets[first:min(end, first+maxPrefetchedEdges)] {
					column.Prefetch(vertices, target)
					column.Prefetch(s.nodes.edgeEnd, target)
				}
				forest[next] = forestEntry{ancestor: v, minSemi: v, label: first}
				forest[v].label = e + 1
				break
			}
			if batch = append(batch, vertexEdge{v, w}); len(batch) == edgeBatchLength {
				t.recordEdges(batch, forest, higherCounts)
				batch = batch[:0]
			}
		}
		v = next
	}
	t.recordEdges(batch, forest, higherCounts)
}

// recordEdges processes edges that are not in the search's tree.
func (t *dominatorTree) recordEdges(edges []vertexEdge, forest []forestEntry, higherCounts []uint32) {
	for _, e := range edges {
		if e.target > e.source {
			column.Prefetch(forest, e.target)
		} else {
			column.Prefetch(higherCounts, e.target)
		}
	}
	for _, e := range edges {
		if v, w := e.source, e.target; w > v {
			forest[w].minSemi = min(forest[w].minSemi, v)
		} else if w < v && !t.isSystemToUser(v, w) {
			higherCounts[w]++
		}
	}
}

// listHigherPredecessors lists the sources of the edges that numberDepthFirst
// counted, and turns the counts into offsets: those of w are
// predecessors[offsets[w]:offsets[w+1]].
func (s *Snapshot) listHigherPredecessors(t *dominatorTree, offsets []uint32, scratch *column.Pool) (predecessors []vertex) {
	for w := 1; w < len(offsets); w++ {
		offsets[w] += offsets[w-1]
	}
	predecessors = column.Make[vertex](scratch, int(offsets[len(offsets)-1]))
	var batch [edgeBatchLength]vertexEdge
	sourceNode := root
	for first := 0; first < len(s.edges.target); first += len(batch) {
		edgeCount := min(len(batch), len(s.edges.target)-first)
		for i, target := range s.edges.target[first:][:edgeCount] {
			batch[i].target = t.vertex[target]
		}
		count := 0
		for i := range edgeCount {
			for edge(first+i) >= s.nodes.edgeEnd[sourceNode] {
				sourceNode++
			}
			if v, w := t.vertex[sourceNode], batch[i].target; w < v && s.edges.kind[first+i].retains() && !t.isSystemToUser(v, w) {
				batch[count] = vertexEdge{v, w}
				count++
			}
		}
		for _, e := range batch[:count] {
			offsets[e.target]--
			predecessors[offsets[e.target]] = e.source
		}
	}
	return predecessors
}

// computeImmediateDominators processes the vertices from the highest down. The
// result shares memory with offsets: idom[w] overwrites offsets[w+1] after its
// last use.
func computeImmediateDominators(forest []forestEntry, offsets []uint32, predecessors []vertex, lastUserVertex vertex) (idom []vertex) {
	idom = offsets[1:]
	// lowestSemi is a lower bound on what eval can return. It ends the scan of a
	// vertex with many predecessors early.
	lowestSemi := vertex(len(forest))
	for w := vertex(len(forest) - 1); w >= rootVertex; w-- {
		if w == lastUserVertex {
			lowestSemi = w // the remaining vertices have no predecessor above it
		}
		// While a vertex is in a bucket, its idom entry links to the next one.
		for v := forest[w].label; v != none; {
			next := idom[v]
			if entry := eval(forest, v, w); entry.minSemi < w {
				idom[v] = markSameDominator(entry.label)
			} else {
				idom[v] = w
			}
			v = next
		}
		semi := forest[w].minSemi
		for i := offsets[w+1]; i > offsets[w] && semi > lowestSemi; i-- {
			column.Prefetch(forest, predecessors[max(i, prefetchDistance)-prefetchDistance])
			column.Prefetch(forest, forest[predecessors[max(i, prefetchDistance/2)-prefetchDistance/2]].ancestor)
			semi = min(semi, eval(forest, predecessors[i-1], w).minSemi)
		}
		forest[w].minSemi, forest[w].label, lowestSemi = semi, w, min(lowestSemi, semi)
		if semi == forest[w].ancestor {
			idom[w] = semi // the common case: no vertex lies between them
		} else {
			idom[w], forest[semi].label = forest[semi].label, w
		}
	}
	for w, d := range idom {
		if v, marked := parseSameDominator(d); marked {
			idom[w] = idom[v]
		}
	}
	return idom
}

// eval compresses the path from v through the processed vertices, which are those
// above w, and returns v's entry. It reverses the links on the way up, so the way
// down needs no stack.
func eval(forest []forestEntry, v, w vertex) *forestEntry {
	child := none
	for forest[v].ancestor > w {
		forest[v].ancestor, child, v = child, v, forest[v].ancestor
	}
	parent := &forest[v]
	for child != none {
		entry := &forest[child]
		child, entry.ancestor = entry.ancestor, parent.ancestor
		if parent.minSemi < entry.minSemi {
			entry.minSemi, entry.label = parent.minSemi, parent.label
		}
		parent = entry
	}
	return parent
}
