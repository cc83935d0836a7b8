package snapshot

import (
	"cmp"
	"slices"
)

// A Path leads from a root to some objects of one type. Their individual paths
// differ only in indexes, keys and lengths of chains.
type Path struct {
	Total

	// Retained counts each byte for the nearest object of the type that dominates
	// it, so the sum over a type's paths is the type's retained size.
	Retained int64 `json:"retained"`

	// Steps lead to the farthest of the objects, whose id is Example. There are
	// none for unreachable objects.
	Steps   []Step `json:"steps"`
	Example uint64 `json:"example_id"`

	// Expression is the path to that object in a Go heap, as `main.sessions["k"].conn`.
	Expression string `json:"expression,omitzero"`
}

// A Step is one reference of a [Path].
type Step struct {
	// Edge is a root's name, a ".field", "[*]" for any index or key, or
	// "(WeakMap value)" from a key to its value.
	Edge string `json:"edge"`
	Key  string `json:"example_edge,omitzero"` // the example's index or key, if Edge has a "*"
	Type string `json:"type,omitzero"`         // of the target; empty for a group of roots

	// Folded is how many more references the example follows from here before the
	// next step, and Through names the first few that differ.
	Folded  int      `json:"folded,omitzero"`
	Through []string `json:"through,omitzero"`
}

// Why returns the paths that keep objects of a type alive: at most limit of them,
// the largest retained size first. typeName is a complete [Type] name. Each object
// is counted under its shortest path, from the program's global state if it has
// one.
func (s *Snapshot) Why(typeName string, limit int) []Path {
	g := s.groupByPath(typeName, s.shortestPaths())
	slices.SortStableFunc(g.groups, func(a, b pathGroup) int {
		return cmp.Or(cmp.Compare(b.Retained, a.Retained), cmp.Compare(b.Count, a.Count))
	})
	return g.buildPaths(limit)
}

// A pathGroup is a Path whose steps are not built yet.
type pathGroup struct {
	Path
	shapeHash uint64
	example   node
}

// pathGroups partitions the objects of one type by the shapes of their paths.
type pathGroups struct {
	*shapeTrie
	groups []pathGroup
}

func (s *Snapshot) groupByPath(typeName string, tree *pathTree) *pathGroups {
	g := &pathGroups{shapeTrie: s.findShapes(typeName, tree)}

	groupNumbers := make([]uint32, len(g.shapes)) // by shape: 1 + its index in g.groups, or 0
	getGroup := func(n node) *pathGroup {
		id := g.shapeOf[n]
		if groupNumbers[id] == 0 {
			g.groups = append(g.groups, pathGroup{shapeHash: g.shapes[id].hash})
			groupNumbers[id] = uint32(len(g.groups))
		}
		return &g.groups[groupNumbers[id]-1]
	}
	addObject := func(n node) {
		group := getGroup(n)
		group.add(s.getSize(n))
		group.example = n
	}
	for _, n := range tree.order {
		if g.isTarget(n) {
			addObject(n)
		}
	}
	for n, v := range s.dominators().vertex {
		if v == none && g.isTarget(node(n)) {
			addObject(node(n)) // under the empty shape
		}
	}
	g.attributeSizes(func(owner node, size int64) { getGroup(owner).Retained += size })
	return g
}

// attributeSizes calls add for each object that the target type retains, with its
// size and the nearest object of that type that dominates it, which may be itself.
func (g *pathGroups) attributeSizes(add func(owner node, size int64)) {
	s, tree := g.snapshot, g.snapshot.dominators()
	owners := make([]node, len(tree.node)) // by vertex; root if there is none
	for v := rootVertex; int(v) < len(owners); v++ {
		n := tree.node[v]
		owners[v] = owners[tree.idom[v]]
		if g.isTarget(n) {
			owners[v] = n
		}
		if owners[v] != root {
			add(owners[v], s.getSize(n))
		}
	}
	for n, v := range tree.vertex {
		if v == none && g.isTarget(node(n)) {
			add(node(n), s.getSize(node(n)))
		}
	}
}

// buildPaths returns the first limit groups with their steps.
func (g *pathGroups) buildPaths(limit int) []Path {
	paths := make([]Path, max(0, min(limit, len(g.groups))))
	for i := range paths {
		n := g.groups[i].example
		paths[i] = g.groups[i].Path
		paths[i].Steps, paths[i].Example = g.buildSteps(n), g.snapshot.findID(n)
		if g.snapshot.isGoHeap {
			paths[i].Expression = g.buildExpression(n)
		}
	}
	return paths
}
