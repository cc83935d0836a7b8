package inspect

import (
	"fmt"
	"strconv"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
)

// A Walk is the reachable objects of a heap that is locked.
type Walk struct {
	OmitContents bool // name no edge by its map key, and preview no string

	space       *region.Space
	roots       *roots.Set
	ids         *SnapshotIDs
	reached     objectSet                   // without the parts of containers
	valuesByKey map[object.Ref][]object.Ref // of weak maps
	classes     map[object.Header]*class
	lastClass   *class // a cache of classes
	lastHeader  object.Header
}

// NewWalk traces a heap. The allocators must have been flushed.
func NewWalk(space *region.Space, set *roots.Set, ids *SnapshotIDs) (*Walk, error) {
	w := &Walk{space: space, roots: set, ids: ids, classes: map[object.Header]*class{}}
	var err error
	w.reached, w.valuesByKey, err = traceReachable(space, set, func(edge reference) error {
		if r := edge.target; !space.Entry(r).Contains(r) || !space.Region(r).IsAllocated(r) || !space.Address(r).Header().Matches(r) {
			return ErrDeadReference
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for r := range w.reached.all {
		if w.findClass(r).Role > ContainerRole {
			w.reached.remove(r)
		}
	}
	ids.removeUnreachable(&w.reached)
	return w, nil
}

// A Node is a reachable object, or the roots if Address is 0.
type Node struct {
	Type       string
	Address    object.Address
	Size       int64
	Generation region.Generation

	ref   object.Ref
	class *class
}

// An Edge is a reference from one Node to another.
type Edge struct {
	To     object.Address
	IsWeak bool

	target object.Ref
	form   edgeForm
	path   string // a field's or a root's name, or what follows an index or a key
	index  int64
	key    []byte
}

type edgeForm uint8

const (
	fieldEdge edgeForm = iota
	indexEdge
	keyEdge
)

// Name returns a root's name, a field's, or an index or key with a path.
func (e Edge) Name() string {
	switch e.form {
	case indexEdge:
		return fmt.Sprintf("[%d]%s", e.index, e.path)
	case keyEdge:
		return "[" + strconv.Quote(string(e.key)) + "]" + e.path
	default:
		return e.path
	}
}

func (w *Walk) findClass(r object.Ref) *class {
	header := w.space.Address(r).Header().Class()
	if header != w.lastHeader || w.lastClass == nil {
		if w.classes[header] == nil {
			w.classes[header] = lookUpClass(header)
		}
		w.lastHeader, w.lastClass = header, w.classes[header]
	}
	return w.lastClass
}

// Nodes yields the node of the roots, and then each reachable object.
func (w *Walk) Nodes(yield func(Node) bool) {
	if !yield(Node{Type: "(roots)"}) {
		return
	}
	for r := range w.reached.all {
		address, objectClass := w.space.Address(r), w.findClass(r)
		node := Node{objectClass.Name, address, int64(address.Shape().Size()), w.space.Region(r).Generation, r, objectClass}
		if objectClass.Role == ContainerRole {
			node.Size = MeasureObject(r, w.space.Address)
		} else if w.isTransparentBox(node) {
			node.Type = "gc.Root[" + FormatType(address.Header().Type().GoType) + "]"
		}
		if !yield(node) {
			return
		}
	}
}

// isTransparentBox reports whether node is a root's box that holds just one reference,
// such as a map. Under its value's name it would appear to be a second map.
func (w *Walk) isTransparentBox(node Node) bool {
	return *node.Address.Header()&object.Fixed != 0 && w.roots.Boxes.Find(node.ref) != nil && node.class.isSingleReference
}

// VisitEdges yields the references of node.
func (w *Walk) VisitEdges(node Node, yield func(Edge) bool) {
	// A weak map's value is shown under its key, which is what the program must drop to free it.
	for _, value := range w.valuesByKey[node.ref] {
		if !yield(w.newEdge(value, fieldEdge, "(in a WeakMap)")) {
			return
		}
	}
	switch {
	case node.ref == 0:
		visitRoots(w.space, w.roots, func(r object.Ref, name string) bool {
			if box := w.roots.Boxes.Find(r); box != nil {
				name = box.DisplayName()
			}
			return yield(w.newEdge(r, fieldEdge, name))
		})
	case node.class.Role == ContainerRole:
		w.visitEntries(node, yield)
	case node.Address.Header().IsWeakBox():
		if target := *(node.Address + object.WordSize).Slot(); w.reached.has(target) {
			edge := w.newEdge(target, fieldEdge, "target")
			edge.IsWeak = true
			yield(edge)
		}
	default:
		w.visitFields(node, yield)
	}
}

func (w *Walk) newEdge(target object.Ref, form edgeForm, path string) Edge {
	return Edge{To: w.space.Address(target), target: target, form: form, path: path}
}

func (w *Walk) visitFields(node Node, yield func(Edge) bool) {
	references, form := node.Address.ScanRange(), fieldEdge
	if *node.Address.Header()&object.Array != 0 {
		form = indexEdge
	}
	for value, index := references.Start, int64(0); value < references.End; value, index = value+references.Stride, index+1 {
		for i, offset := range references.Offsets {
			target := *(value + offset).Slot()
			if !target.IsObject() {
				continue
			}
			edge := w.newEdge(target, form, node.class.paths[i])
			edge.index = index
			if !yield(edge) {
				return
			}
		}
	}
}

// visitEntries yields the references of a container, each named by the key of its entry.
func (w *Walk) visitEntries(node Node, yield func(Edge) bool) {
	if node.class.VisitEntries == nil {
		return
	}
	position, shouldContinue := int64(0), true
	node.class.VisitEntries(&w.space.Table, node.ref, func(entry Entry) {
		visit := func(target object.Ref, path string) {
			if !shouldContinue || !target.IsObject() || entry.IsKeyWeak && !w.reached.has(target) {
				return
			}
			edge := w.newEdge(target, indexEdge, path)
			switch {
			case entry.IsKeyList:
				edge.form, edge.path = fieldEdge, "(keys)"
			case entry.IsKeyWeak:
				edge.form, edge.path, edge.IsWeak = fieldEdge, "key", true
			case w.OmitContents:
				edge.index = position
			case entry.HasText:
				edge.form, edge.key = keyEdge, entry.Text
			default:
				edge.index = entry.Index
			}
			shouldContinue = yield(edge)
		}
		if entry.Value != 0 {
			for i, offset := range node.class.offsets {
				visit(*(entry.Value + offset).Slot(), node.class.paths[i])
			}
		}
		visit(entry.Key, " (key)")
		if !entry.IsKeyList {
			position++
		}
	})
}
