package snapshot

import (
	"cmp"
	"slices"
	"strings"

	"github.com/offheap/offheap/internal/godump/column"
)

// A Type sums the objects of one type. Objects without a type in the program are
// listed by their kind, such as "(string)" or "(closure)". DOM nodes outside a
// document have a type of their own, such as "Detached <div>".
type Type struct {
	Name string `json:"name"`
	Total

	// Retained is the size of these objects and of all objects that one of them
	// dominates. Each byte counts once, even if they dominate one another.
	Retained int64 `json:"retained"`
}

// Types returns every type, the largest retained size first.
func (s *Snapshot) Types() []Type {
	types := slices.Clone(s.types()[rootGroup+1:])
	slices.SortFunc(types, func(a, b Type) int {
		return cmp.Or(cmp.Compare(b.Retained, a.Retained), cmp.Compare(b.Size, a.Size), cmp.Compare(a.Name, b.Name))
	})
	return types
}

// sumTypes returns the types by typeID.
func (s *Snapshot) sumTypes() []Type {
	tree := s.dominators()
	types := make([]Type, len(s.typeNames))
	for id, name := range s.typeNames {
		types[id].Name = name
	}
	for n, typ := range s.nodes.typ {
		types[typ].add(s.getSize(node(n)))
		if tree.vertex[n] == none {
			types[typ].Retained += s.getSize(node(n))
		}
	}

	// Inserting each vertex after its dominator gives a preorder of the dominator tree.
	next := column.Make[vertex](nil, len(tree.idom))
	for v := rootVertex + 1; int(v) < len(next); v++ {
		next[v], next[tree.idom[v]] = next[tree.idom[v]], v
	}
	// An object counts only if no ancestor has its type.
	ancestorCount := make([]int, len(types))
	for previous, v := rootVertex, next[rootVertex]; v != none; previous, v = v, next[v] {
		column.Prefetch(s.nodes.typ, tree.node[max(v, prefetchDistance)-prefetchDistance]) // siblings are in decreasing order
		for ; previous != tree.idom[v]; previous = tree.idom[previous] {
			ancestorCount[s.nodes.typ[tree.node[previous]]]--
		}
		typ := s.nodes.typ[tree.node[v]]
		ancestorCount[typ]++
		if ancestorCount[typ] == 1 {
			types[typ].Retained += tree.retained[v]
		}
	}
	return types
}

// assignTypes replaces each node's kind, an index into kinds, with its type.
func (s *Snapshot) assignTypes(kinds []string, stringType string, recordedStates map[domState][]node) {
	domStates := s.propagateDOMStates(recordedStates, func(n node) bool { return kinds[s.nodes.typ[n]] == "native" })
	s.groupNames = map[node]uint32{}
	intern := s.newTypeInterner()

	byKind, byName := make([]typeID, len(kinds)), make([]typeID, len(s.strings.end))
	for n, k := range s.nodes.typ {
		kind, name := kinds[k], s.nodes.name[n]
		switch {
		case node(n) == root || kind == "synthetic" && s.getSize(node(n)) == 0:
			s.nodes.typ[n], s.groupNames[node(n)] = rootGroup, name
		case kind == "native" && domStates[node(n)] == domDetached:
			// Older versions of Chrome write the prefix into the name.
			s.nodes.typ[n] = intern(detachedPrefix + trimInstanceSuffix(strings.TrimPrefix(string(s.strings.at(name)), detachedPrefix)))
		case kind == "object" || kind == "native" || kind == "synthetic":
			if byName[name] == rootGroup {
				typeName := string(s.strings.at(name))
				if !s.isGoHeap {
					typeName = trimInstanceSuffix(typeName)
				}
				byName[name] = intern(typeName)
			}
			s.nodes.typ[n] = byName[name]
		case byKind[k] != rootGroup:
			s.nodes.typ[n] = byKind[k]
		default:
			typeName := "(" + kind + ")"
			if kind == "string" {
				typeName = cmp.Or(stringType, typeName)
			}
			byKind[k] = intern(typeName)
			s.nodes.typ[n] = byKind[k]
		}
	}
	s.nodes.name = nil
}

// newTypeInterner starts s.typeNames, and returns a function that adds to it.
func (s *Snapshot) newTypeInterner() func(name string) typeID {
	s.typeNames = []string{rootGroup: ""}
	ids := map[string]typeID{}
	return func(name string) typeID {
		if ids[name] == rootGroup {
			ids[name] = typeID(len(s.typeNames))
			s.typeNames = append(s.typeNames, name)
		}
		return ids[name]
	}
}

func (s *Snapshot) indexTypeNames() map[string]typeID {
	ids := make(map[string]typeID, len(s.typeNames))
	for id, name := range s.typeNames {
		ids[name] = typeID(id)
	}
	return ids
}

// trimInstanceSuffix removes the part of a V8 node name that identifies the instance:
// an element's attributes, or a context's id.
func trimInstanceSuffix(name string) string {
	if name == "" {
		return "(anonymous)"
	}
	if strings.HasPrefix(strings.TrimPrefix(name, detachedPrefix), "<") {
		open := strings.IndexByte(name, '<')
		if space := strings.IndexByte(name[open:], ' '); space >= 0 {
			return name[:open+space] + ">"
		}
	}
	name, _, _ = strings.Cut(name, " / scope @")
	return name
}
