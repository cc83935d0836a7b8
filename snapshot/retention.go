package snapshot

// V8 records references that do not simply keep their targets alive. This file
// classifies them by the rules of Chrome DevTools (HeapSnapshot.ts in
// devtools-frontend), once, so that the analyses only call [edgeKind.retains].

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
)

// An edgeKind specifies how an edge is named, and whether it retains its target.
type edgeKind uint8

const (
	internalEdge     edgeKind = iota // named by the engine
	propertyEdge                     // named by the program
	elementEdge                      // named by an index
	hiddenEdge                       // numbered by the engine
	userRootEdge                     // from the root to the program's global state
	weakMapValueEdge                 // from a WeakMap's key to its value
	shortcutEdge                     // duplicates a longer path
	weakEdge
)

// edgeKindsByName has the file's edge types. Any other is an internalEdge.
var edgeKindsByName = map[string]edgeKind{
	"property": propertyEdge, "element": elementEdge, "hidden": hiddenEdge, "shortcut": shortcutEdge, "weak": weakEdge,
}

// retains reports whether an edge of this kind keeps its target alive.
func (k edgeKind) retains() bool { return k != weakEdge && k != shortcutEdge }

// isIndexed reports whether the edge's name is a number instead of a string index.
func (k edgeKind) isIndexed() bool { return k == elementEdge || k == hiddenEdge }

// markUserRoots finds the root's edges to the program's global state, and moves
// them before its other edges. The analyses traverse those first and then ignore
// the references that the engine or a debugger has to the objects they reached.
func (s *Snapshot) markUserRoots() {
	edges := &s.edges
	var user, system []edge
	for e := range s.nodes.edgeEnd[root] {
		target := edges.target[e]
		isDOMRoot := s.nodes.typ[target] == rootGroup && string(s.strings.at(s.groupNames[target])) == "(Document DOM trees)"
		if edges.kind[e] == shortcutEdge || edges.kind[e] == elementEdge && isDOMRoot {
			edges.kind[e] = userRootEdge
			user = append(user, e)
		} else {
			system = append(system, e)
		}
	}
	s.userRootCount = edge(len(user))
	order := slices.Concat(user, system)
	permuteColumn(edges.kind, order)
	permuteColumn(edges.name, order)
	permuteColumn(edges.target, order)
}

// permuteColumn reorders the first len(order) elements of column.
func permuteColumn[T any](column []T, order []edge) {
	original := slices.Clone(column[:len(order)])
	for i, e := range order {
		column[i] = original[e]
	}
}

// weakMapEdgeName matches the name of both edges to a WeakMap's value, one from the
// key and one from the map's table. It captures the id of the table.
var weakMapEdgeName = regexp.MustCompile(`^\d+ / part of key \(.* @\d+\) -> value \(.* @\d+\) pair in WeakMap \(table @(\d+)\)$`)

// markWeakMapEdges makes the key of each WeakMap entry the only retainer of its
// value. The value needs both the key and the map, which dominators cannot express,
// and a map usually outlives its keys.
func (s *Snapshot) markWeakMapEdges() {
	tableIDs := map[uint32]uint64{} // by string index
	isWeakMapName := make([]bool, len(s.strings.end))
	for i := range uint32(len(s.strings.end)) {
		if id, ok := parseWeakMapTableID(s.strings.at(i)); ok {
			tableIDs[i], isWeakMapName[i] = id, true
		}
	}
	if len(tableIDs) == 0 {
		return
	}
	for e, kind := range s.edges.kind {
		if kind != internalEdge || !isWeakMapName[s.edges.name[e]] {
			continue
		}
		source, _ := slices.BinarySearch(s.nodes.edgeEnd, edge(e+1))
		if s.nodes.id.at(node(source)) == tableIDs[s.edges.name[e]] {
			s.edges.kind[e] = weakEdge
		} else {
			s.edges.kind[e] = weakMapValueEdge
		}
	}
}

func parseWeakMapTableID(name []byte) (id uint64, ok bool) {
	if !bytes.HasSuffix(name, []byte(")")) { // rejects nearly all strings faster than the pattern
		return 0, false
	}
	match := weakMapEdgeName.FindSubmatch(name)
	if match == nil {
		return 0, false
	}
	id, err := strconv.ParseUint(string(match[1]), 10, 64)
	return id, err == nil
}
