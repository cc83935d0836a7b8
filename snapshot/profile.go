package snapshot

import (
	"cmp"
	"io"
	"slices"

	"github.com/offheap/offheap/internal/heapprofile"
)

const (
	maxProfileDepth = 128

	// A frame that retains less than this fraction of the heap is merged with its small siblings.
	minFrameFraction = 1e-5

	unreachableFrame = "(unreachable)"
	smallFrame       = "(small objects)"
)

// WriteProfile writes the dominator tree as a pprof profile, for a flame graph of retained size:
//
//	go tool pprof -http=localhost:8080 FILE
//
// An object's stack is the name of a root, unless it is shared by several, and the types of its
// dominators. A type that recurs, as in a list or a tree, is one frame. So a type's flat value is
// its own size, and its cumulative value is its retained size.
func (s *Snapshot) WriteProfile(w io.Writer) error {
	t := s.buildFrameTree()
	retained := make([]int64, len(t.frames))
	for id := len(t.frames) - 1; id > 0; id-- {
		retained[id] += t.frames[id].Size
		retained[t.frames[id].parent] += retained[id]
	}
	// A frame follows its parent, so one pass moves each small subtree's totals to one frame.
	minSize := int64(float64(retained[0]) * minFrameFraction)
	destinations := make([]frameID, len(t.frames))
	for id := frameID(1); int(id) < len(destinations); id++ {
		if f := t.frames[id]; retained[id] < minSize {
			if destinations[id] = destinations[f.parent]; destinations[id] == 0 {
				destinations[id] = t.findChild(f.parent, t.internName(smallFrame))
			}
			t.frames[destinations[id]].Count += f.Count
			t.frames[destinations[id]].Size += f.Size
			t.frames[id].Total = Total{}
		}
	}
	return heapprofile.WriteRetained(w, func(yield func(heapprofile.RetainedSample) bool) {
		for id, f := range t.frames {
			if f.Count > 0 && !yield(heapprofile.RetainedSample{Names: t.listNames(frameID(id)), Count: f.Count, Size: f.Size}) {
				return
			}
		}
	})
}

type frameID = uint32

// A frameTree is the dominator tree, with the siblings of one type merged. Frame 0 is its root.
type frameTree struct {
	frames   []frame
	children map[frameKey]frameID
	names    []string // the snapshot's type names, and then the names of roots
	nameIDs  map[string]uint32
}

type frameKey struct {
	parent frameID
	name   uint32
}

type frame struct {
	frameKey
	Total

	// base is the frame under which the objects that these dominate go: this one, or its
	// parent if this one repeats an ancestor.
	base frameID
}

func (s *Snapshot) buildFrameTree() *frameTree {
	t := &frameTree{frames: make([]frame, 1), children: map[frameKey]frameID{}, names: slices.Clone(s.typeNames), nameIDs: map[string]uint32{}}
	tree := s.dominators()
	frameOf := make([]frameID, len(tree.node)) // by vertex
	var label []byte
	// nameRoots gives a frame for its name to each object that only a group of roots dominates.
	nameRoots := func(v vertex) {
		for e, end := s.getEdges(tree.node[v]); e < end; e++ {
			if w := tree.vertex[s.edges.target[e]]; w > v && tree.idom[w] == v && frameOf[w] == 0 && s.edges.kind[e].retains() {
				label = s.appendLabel(label[:0], tree.node[v], e, wildcardKeys)
				frameOf[w] = t.findChild(frameOf[v], t.internName(string(label)))
			}
		}
	}
	nameRoots(rootVertex)
	for v := rootVertex + 1; int(v) < len(frameOf); v++ {
		n := tree.node[v]
		if frameOf[v] == 0 {
			frameOf[v] = frameOf[tree.idom[v]]
		}
		if s.nodes.typ[n] == rootGroup {
			nameRoots(v)
		} else {
			frameOf[v] = t.findChild(frameOf[v], s.nodes.typ[n])
			t.frames[frameOf[v]].add(s.getSize(n))
		}
	}
	for n, v := range tree.vertex {
		if typ := s.nodes.typ[n]; v == none && typ != rootGroup {
			id := t.findChild(t.findChild(0, t.internName(unreachableFrame)), typ)
			t.frames[id].add(s.getSize(node(n)))
		}
	}
	return t
}

func (t *frameTree) internName(name string) uint32 {
	if t.nameIDs[name] == 0 {
		t.nameIDs[name], t.names = uint32(len(t.names)), append(t.names, name)
	}
	return t.nameIDs[name]
}

// findChild returns the frame of the objects that have a name, and a dominator in parent.
func (t *frameTree) findChild(parent frameID, name uint32) frameID {
	key := frameKey{t.frames[parent].base, name}
	if key.parent != 0 && t.frames[key.parent].name == name {
		return key.parent
	}
	id, isKnown := t.children[key]
	if !isKnown {
		id = frameID(len(t.frames))
		base, depth := id, 0
		for ancestor := key.parent; ancestor != 0; ancestor = t.frames[ancestor].parent {
			if depth++; t.frames[ancestor].name == name || depth == maxProfileDepth {
				base = key.parent
			}
		}
		t.children[key], t.frames = id, append(t.frames, frame{frameKey: key, base: base})
	}
	return id
}

func (t *frameTree) listNames(id frameID) (names []string) {
	for ; id != 0; id = t.frames[id].parent {
		names = append(names, cmp.Or(t.names[t.frames[id].name], "(root)"))
	}
	return names
}
