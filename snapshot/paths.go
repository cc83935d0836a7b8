package snapshot

// A pathTree holds one path from the root to each reachable node.
type pathTree struct {
	order      []node // every node follows its parent
	parent     []node // by node
	parentEdge []edge // by node
}

// A pathSearch builds a pathTree breadth first.
type pathSearch struct {
	*pathTree
	snapshot *Snapshot
	visited  []bool // by node
}

// An edgeFilter reports whether a search follows e from the node from. It is called
// only for edges to nodes that have no path yet.
type edgeFilter func(from node, e edge) bool

func (s *Snapshot) newPathSearch() *pathSearch {
	n := s.nodeCount()
	tree := &pathTree{order: make([]node, 1, n), parent: make([]node, n), parentEdge: make([]edge, n)}
	search := &pathSearch{tree, s, make([]bool, n)}
	search.visited[root] = true
	return search
}

// findShortestPaths returns the shortest paths from the user roots, and for the
// remaining nodes the shortest paths from the other roots.
func (s *Snapshot) findShortestPaths() *pathTree {
	search := s.newPathSearch()
	search.extend(nil)
	return search.pathTree
}

// findPathsPreferring returns paths that have a shape of preferred, which is from
// another snapshot, wherever a node has such a path.
func (s *Snapshot) findPathsPreferring(preferred *shapeTrie) *pathTree {
	otherTypeIDs := preferred.snapshot.indexTypeNames()
	shapeOf := make([]shapeID, s.nodeCount())
	var label []byte

	search := s.newPathSearch()
	search.extend(func(from node, e edge) bool {
		target := s.edges.target[e]
		label = s.appendLabel(label[:0], from, e, wildcardKeys)
		labelID, labelKnown := preferred.labelIDs[string(label)]
		typ, typeKnown := otherTypeIDs[s.typeNames[s.nodes.typ[target]]]
		if labelKnown && typeKnown {
			shapeOf[target] = preferred.transitions[transition{shapeOf[from], labelID, typ}]
		}
		return shapeOf[target] != emptyShape
	})
	search.extend(nil)
	return search.pathTree
}

// extend adds the nodes that the tree reaches through edges that filter accepts. A
// nil filter accepts all.
func (p *pathSearch) extend(filter edgeFilter) {
	s, next := p.snapshot, 1
	for _, rootEdgeEnd := range []edge{s.userRootCount, s.nodes.edgeEnd[root]} {
		p.visitEdges(root, 0, rootEdgeEnd, filter)
		for ; next < len(p.order); next++ {
			first, end := s.getEdges(p.order[next])
			p.visitEdges(p.order[next], first, end, filter)
		}
	}
}

func (p *pathSearch) visitEdges(from node, first, end edge, filter edgeFilter) {
	edges := &p.snapshot.edges
	for e := first; e < end; e++ {
		target := edges.target[e]
		if !p.visited[target] && edges.kind[e].retains() && (filter == nil || filter(from, e)) {
			p.visited[target], p.parent[target], p.parentEdge[target] = true, from, e
			p.order = append(p.order, target)
		}
	}
}
