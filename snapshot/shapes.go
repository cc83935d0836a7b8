package snapshot

// A shape is a path with its indexes and keys replaced by wildcards and its cycles
// removed, so many objects share one. Shapes form a trie. A node's shape follows
// from its parent's shape and one edge, so one pass finds them all, however long
// the paths are.

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/offheap/offheap/internal/heapfmt"
)

const (
	maxCycleLength  = 16 // the longest cycle of steps that is folded
	maxSteps        = 24 // the middle of a longer path is folded even if it does not repeat
	maxThroughEdges = 4
)

type (
	shapeID = uint32
	labelID = uint32
)

// emptyShape is the shape of the root, and of nodes that are on no path.
const emptyShape shapeID = 0

// A transition extends a shape by one edge.
type transition struct {
	from  shapeID
	label labelID
	to    typeID
}

type shape struct {
	transition        // the last one
	hash       uint64 // of its labels and type names, so it is comparable between snapshots
}

var shapeSeed = maphash.MakeSeed()

// A shapeTrie holds the shapes of the paths to the objects of one type.
type shapeTrie struct {
	snapshot   *Snapshot
	tree       *pathTree
	targetType typeID // rootGroup if the snapshot has no such type

	shapes      []shape   // by shapeID
	shapeOf     []shapeID // by node
	transitions map[transition]shapeID

	labels    []string // by labelID
	labelIDs  map[string]labelID
	lastLabel labelID
}

func (sh *shapeTrie) isTarget(n node) bool {
	return sh.snapshot.nodes.typ[n] == sh.targetType && sh.targetType != rootGroup
}

func (sh *shapeTrie) getShapeHash(n node) uint64 { return sh.shapes[sh.shapeOf[n]].hash }

func (sh *shapeTrie) internLabel(label []byte) labelID {
	if sh.labels[sh.lastLabel] != string(label) {
		id, known := sh.labelIDs[string(label)]
		if !known {
			id, sh.labels = labelID(len(sh.labels)), append(sh.labels, string(label))
			sh.labelIDs[sh.labels[id]] = id
		}
		sh.lastLabel = id
	}
	return sh.lastLabel
}

// findShapes assigns a shape to each node on tree's paths to the named type.
func (s *Snapshot) findShapes(typeName string, tree *pathTree) *shapeTrie {
	sh := &shapeTrie{
		snapshot: s, tree: tree, targetType: typeID(max(slices.Index(s.typeNames, typeName), int(rootGroup))),
		shapes: make([]shape, 1), shapeOf: make([]shapeID, s.nodeCount()), transitions: map[transition]shapeID{},
		labels: []string{""}, labelIDs: map[string]labelID{"": 0},
	}
	onPath := make([]bool, s.nodeCount())
	for _, n := range slices.Backward(tree.order) {
		if onPath[n] || sh.isTarget(n) {
			onPath[n], onPath[tree.parent[n]] = true, true
		}
	}

	var label []byte
	for _, n := range tree.order[1:] {
		if !onPath[n] {
			continue
		}
		label = s.appendLabel(label[:0], tree.parent[n], tree.parentEdge[n], wildcardKeys)
		t := transition{sh.shapeOf[tree.parent[n]], sh.internLabel(label), s.nodes.typ[n]}
		id, known := sh.transitions[t]
		if !known {
			id = sh.resolveTransition(t)
			sh.transitions[t] = id
		}
		sh.shapeOf[n] = id
	}
	return sh
}

// resolveTransition returns the shape that t leads to: an earlier one if t closes
// a cycle, and otherwise a new one.
func (sh *shapeTrie) resolveTransition(t transition) shapeID {
	from, name := sh.shapes[t.from], sh.snapshot.typeNames[t.to]
	// A type that refers to itself is one list or tree, whichever field is used.
	// JavaScript's Object is exempt, since unrelated structures share that type.
	if from.to == t.to && t.to != rootGroup && name != plainObject {
		return t.from
	}
	for id, n := t.from, 0; id != emptyShape && n < maxCycleLength; id, n = sh.shapes[id].from, n+1 {
		if earlier := sh.shapes[id]; earlier.label == t.label && earlier.to == t.to && sh.shapes[earlier.from].to == from.to {
			return id
		}
	}
	type hashInput struct {
		from      uint64
		label, to string
	}
	sh.shapes = append(sh.shapes, shape{t, maphash.Comparable(shapeSeed, hashInput{from.hash, sh.labels[t.label], name})})
	return shapeID(len(sh.shapes) - 1)
}

// listPath returns the nodes from n back to the root, which it omits.
func (sh *shapeTrie) listPath(n node) (path []node) {
	for ; sh.shapeOf[n] != emptyShape; n = sh.tree.parent[n] {
		path = append(growByDoubling(path, 1), n)
	}
	return path
}

// buildExpression returns the path to n as one Go expression.
func (sh *shapeTrie) buildExpression(n node) string {
	path := sh.listPath(n)
	return heapfmt.JoinPath(len(path), func(i int) []byte {
		n := path[len(path)-1-i]
		return sh.snapshot.appendLabel(nil, sh.tree.parent[n], sh.tree.parentEdge[n], exactKeys)
	})
}

// buildSteps returns the steps of the path to n.
func (sh *shapeTrie) buildSteps(n node) (steps []Step) {
	s, tree, path := sh.snapshot, sh.tree, sh.listPath(n)
	stack := []shapeID{emptyShape} // stack[i+1] is the shape of steps[i]
	var label []byte
	for _, n := range slices.Backward(path) {
		label = s.appendLabel(label[:0], tree.parent[n], tree.parentEdge[n], wildcardKeys)
		steps = append(steps, Step{Edge: sh.labels[sh.internLabel(label)], Type: s.typeNames[s.nodes.typ[n]]})
		if id := sh.shapeOf[n]; sh.shapes[id].from == stack[len(stack)-1] {
			if key := s.appendLabel(nil, tree.parent[n], tree.parentEdge[n], exactKeys); !bytes.Equal(key, label) {
				steps[len(steps)-1].Key = string(key)
			}
			stack = append(stack, id)
			continue
		}
		for stack[len(stack)-1] != sh.shapeOf[n] {
			stack = stack[:len(stack)-1]
		}
		steps = foldSteps(steps, len(stack)-1, len(steps))
	}
	if len(steps) > maxSteps {
		steps = foldSteps(steps, maxSteps/2, len(steps)-maxSteps/2)
	}
	return steps
}

// foldSteps removes steps[i:j], and summarizes them in the previous step.
func foldSteps(steps []Step, i, j int) []Step {
	previous := &steps[i-1]
	addEdge := func(edge string) {
		if len(previous.Through) < maxThroughEdges && !slices.Contains(previous.Through, edge) {
			previous.Through = append(previous.Through, edge)
		}
	}
	for _, step := range steps[i:j] {
		previous.Folded += 1 + step.Folded
		addEdge(step.Edge)
		for _, edge := range step.Through {
			addEdge(edge)
		}
	}
	return slices.Delete(steps, i, j)
}
