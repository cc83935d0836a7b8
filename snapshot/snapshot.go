// Package snapshot reports which objects fill a heap, and what retains them.
//
// It reads the .heapsnapshot files that gc.Heap.WriteSnapshot, goheap.WriteSnapshot,
// Node.js and Chrome write, and with [ReadGoDump] the dumps of Go's own heap.
// [Snapshot.Types] ranks the types, [Snapshot.Why] finds the paths
// from the roots to one of them, and [Diff] and [Growth] compare two snapshots.
//
// An object's own size is the bytes it occupies. Its retained size adds the
// objects that it dominates: those that no path from a root reaches except through
// it. As in Chrome DevTools, a weak reference retains nothing, a WeakMap's value
// is retained by its key, and the engine's references do not count for an object
// that the program's global state reaches.
package snapshot

import (
	"iter"
	"sync"

	"github.com/offheap/offheap/internal/godump/release"
)

// A Snapshot is a heap's graph. It is safe for concurrent use.
type Snapshot struct {
	// The graph is stored in columns of numbers, which Go's collector does not scan:
	// a few tens of bytes per node and nine per edge.
	nodes   nodeColumns
	edges   edgeColumns
	strings stringTable

	typeNames  []string        // by typeID
	groupNames map[node]uint32 // of the nodes whose type is rootGroup

	userRootCount edge // see markUserRoots

	isGoHeap bool    // the names of its edges are parts of Go expressions
	goDump   *goDump // if not nil, it replaces the columns of names, ids, sizes and addresses
	notes    []string

	dominators    func() *dominatorTree
	shortestPaths func() *pathTree
	types         func() []Type
}

type (
	node   = uint32 // indexes nodeColumns
	edge   = uint32 // indexes edgeColumns
	typeID = uint32 // indexes Snapshot.typeNames
)

const (
	// root is where every path starts.
	root node = 0

	// rootGroup is the type of the root and of nodes such as "(GC roots)", which
	// group the roots and are not objects.
	rootGroup typeID = 0
)

type nodeColumns struct {
	typ        []typeID // until assignTypes, the node's type in the file
	name       []uint32 // until assignTypes
	id         wideColumn
	size       wideColumn
	edgeEnd    []edge     // a node's edges run from the previous node's end to its own
	address    wideColumn // empty in V8's files
	generation wideColumn // empty in V8's files
}

// A wideColumn holds 64-bit numbers, in half the space while all fit 32 bits.
type wideColumn struct{ low, high []uint32 }

func (c *wideColumn) at(n node) uint64 {
	if c.high == nil {
		return uint64(c.low[n])
	}
	return uint64(c.high[n])<<32 | uint64(c.low[n])
}

type edgeColumns struct {
	kind   []edgeKind
	name   []uint32 // a string index, or a number if the kind isIndexed
	target []node
}

// A stringTable stores all strings in one buffer.
type stringTable struct {
	text []byte
	end  []int
}

func (t *stringTable) at(i uint32) []byte {
	if i == 0 {
		return t.text[:t.end[0]]
	}
	return t.text[t.end[i-1]:t.end[i]]
}

func newSnapshot() *Snapshot {
	s := new(Snapshot)
	s.dominators = sync.OnceValue(s.findDominators)
	s.shortestPaths = sync.OnceValue(s.findShortestPaths)
	s.types = sync.OnceValue(s.sumTypes)
	return s
}

func (s *Snapshot) nodeCount() int { return len(s.nodes.typ) }

func (s *Snapshot) getSize(n node) int64 {
	if s.goDump != nil {
		return int64(s.goDump.wordCounts.At(n)) * release.WordSize
	}
	return int64(s.nodes.size.at(n))
}

func (s *Snapshot) getEdges(n node) (first, end edge) {
	if n == root {
		return 0, s.nodes.edgeEnd[root]
	}
	return s.nodes.edgeEnd[n-1], s.nodes.edgeEnd[n]
}

// An Object is one object of the heap. Sizes are in bytes.
type Object struct {
	ID       uint64 // the same in every snapshot of one heap
	Type     string
	Size     int64
	Retained int64

	// Reachable is false if only weak references, or none, lead to it. Such an
	// object retains only itself.
	Reachable bool

	// Node.js and Chrome record neither of these.
	Address    uint64
	Generation int
}

// Objects returns every object, in the order of the file.
func (s *Snapshot) Objects() iter.Seq[Object] {
	return func(yield func(Object) bool) {
		tree, nodes := s.dominators(), &s.nodes
		for n := range node(s.nodeCount()) {
			if nodes.typ[n] == rootGroup {
				continue
			}
			o := Object{ID: s.findID(n), Type: s.typeNames[nodes.typ[n]], Size: s.getSize(n), Retained: s.getSize(n)}
			if v := tree.vertex[n]; v != none {
				o.Reachable, o.Retained = true, tree.retained[v]
			}
			if s.goDump != nil {
				o.Address = s.goDump.graph.Address(n)
			} else if len(nodes.address.low) > 0 {
				o.Address = nodes.address.at(n)
			}
			if len(nodes.generation.low) > 0 {
				o.Generation = int(nodes.generation.at(n))
			}
			if !yield(o) {
				return
			}
		}
	}
}

// A Total is a number of objects and the sum of their own sizes.
type Total struct {
	Count int64 `json:"count"`
	Size  int64 `json:"size"`
}

func (t *Total) add(size int64) {
	t.Count++
	t.Size += size
}

// Totals counts all objects, and those that are unreachable.
func (s *Snapshot) Totals() (all, unreachable Total) {
	tree := s.dominators()
	for n, typ := range s.nodes.typ {
		if typ == rootGroup {
			continue
		}
		all.add(s.getSize(node(n)))
		if tree.vertex[n] == none {
			unreachable.add(s.getSize(node(n)))
		}
	}
	return all, unreachable
}
