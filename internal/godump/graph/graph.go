// Package graph turns a Go heap dump and its executable into a graph of typed objects.
//
// The dump records which words are pointers, but has no types. So the edges come from the dump
// alone, and types only name them: a missing or wrong type never changes what is reachable.
// [Load] takes five steps, and keeps no object's contents in memory.
//
//  1. Stream the objects, and number them (index.go).
//  2. Find the roots: global variables (globals.go), and the stack slots that the collector
//     would scan (stacks.go). DWARF gives them names and types.
//  3. Stream the objects again, for their edges (loader.go). An edge records the word before
//     it if that is a type, and an object records its first word if that is a type or code.
//  4. Traverse from the roots (infer.go). The type of a pointer's slot implies a view of its
//     target (views.go), and the view that covers most of the object is kept.
//  5. Merge the internal objects of each map and channel into it (merge.go).
//
// The name of an edge is computed on demand (labels.go), and reads a map's key from the dump.
package graph

import (
	"cmp"
	"io"
	"iter"

	"github.com/offheap/offheap/internal/godump/column"
	"github.com/offheap/offheap/internal/godump/dumpfile"
	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/release"
)

type (
	// A Node is [Root], or an object's number in the dump, counted from 1.
	Node = uint32

	// An Edge indexes Graph.Targets.
	Edge = uint32
)

// Root is the node whose edges are the roots.
const Root Node = 0

const wordSize = release.WordSize

// A Retention is the reason why the collector keeps an object.
type Retention uint8

// An object has the first of these that applies, after Unreachable.
const (
	Unreachable      Retention = iota
	Reachable                  // from a global variable or a goroutine
	HeldForFinalizer           // by a finalizer's function, or until a finalizer has run
	HeldForCleanup             // by the function or the argument of a cleanup, which only [Capture] finds

	// Unattributed is an object that no root in the dump reaches, although it has just
	// survived a collection. A cleanup holds it, or it became unreachable since.
	Unattributed
)

// A Graph is the heap of a Go process. It is not safe for concurrent use.
type Graph struct {
	// The edges of node n are Targets[EdgeEnds[n-1]:EdgeEnds[n]]. Those of Root start at 0,
	// and the first ProgramRootCount of them lead to the objects that are [Reachable].
	EdgeEnds         []Edge
	Targets          []Node
	ProgramRootCount Edge

	// Notes describes what the graph lacks, in sentences for the user.
	Notes []string

	*program
	index objectIndex
	pool  *column.Pool

	views      []view                         // by viewID
	nodeViews  column.Compact[uint16, viewID] // by node
	nodeFlags  []nodeFlags
	members    []membership                  // sorted
	offsets    column.Compact[uint8, uint32] // by edge: the word of its source that holds it
	sources    []edgeSource                  // sorted; only of the edges of composite nodes
	regions    []region
	goroutines []goroutine
	states     []string // of goroutines

	segments [2]dumpfile.Segment
	seeker   objectSeeker
	files    []io.Closer
}

// nodeFlags is a Retention and these bits.
type nodeFlags uint8

const (
	retentionMask nodeFlags = 7
	memberFlag    nodeFlags = 8  // it is merged into another node
	compositeFlag nodeFlags = 16 // it has edges that are not in its own object
)

// Options configure [Load].
type Options struct {
	// OnGoHeap leaves the graph to Go's collector, so that it needs no Close.
	OnGoHeap bool

	isOwnProcess bool // this process wrote the dump
}

// Load reads a dump of size bytes, which the program in file wrote. The graph reads from both
// for as long as it is used.
func Load(dump io.ReaderAt, size int64, file *executable.File, options Options) (_ *Graph, err error) {
	g := new(Graph)
	if !options.OnGoHeap {
		g.pool = new(column.Pool)
	}
	l := newLoader(g, options)
	defer func() {
		l.scratch.Close()
		if err != nil {
			g.pool.Close()
		}
	}()
	defer column.Recover(&err)

	if l.dump, err = dumpfile.Open(dump, size); err != nil {
		return nil, err
	}
	if err := l.load(file); err != nil {
		return nil, err
	}
	return g, nil
}

// Close releases the graph's memory, and the files that [Capture] opened.
func (g *Graph) Close() (err error) {
	g.pool.Close()
	for _, file := range g.files {
		err = cmp.Or(err, file.Close())
	}
	*g = Graph{}
	return err
}

// Err returns the first error from reading the dump after [Load].
func (g *Graph) Err() error {
	return cmp.Or(g.seeker.objects.scanner.Err(), g.seeker.keys.scanner.Err(), g.seeker.segments.Err())
}

// HasDebugInfo reports whether the executable has DWARF.
func (g *Graph) HasDebugInfo() bool { return g.debugInfo.IsPresent() }

// ListEdges returns the range of n's edges.
func (g *Graph) ListEdges(n Node) (first, end Edge) {
	if n == Root {
		return 0, g.EdgeEnds[Root]
	}
	return g.EdgeEnds[n-1], g.EdgeEnds[n]
}

// An Object is one allocation.
type Object struct {
	Node          Node
	Address, Size uint64
	Retention     Retention
}

// Objects returns every object in the dump.
func (g *Graph) Objects() iter.Seq[Object] {
	return func(yield func(Object) bool) {
		g.index.visitObjects(func(n Node, address uint64, r *run) bool {
			return yield(Object{n, address, r.size, g.Retention(n)})
		})
	}
}

// VisibleObjects returns the objects that edges can lead to. It omits the unreachable ones,
// and adds the sizes of the internal objects of a map or a channel to its own.
func (g *Graph) VisibleObjects() iter.Seq[Object] {
	return func(yield func(Object) bool) {
		members := g.members
		for o := range g.Objects() {
			if o.Retention == Unreachable || g.nodeFlags[o.Node]&memberFlag != 0 {
				continue
			}
			for ; len(members) > 0 && members[0].owner() == o.Node; members = members[1:] {
				o.Size += g.index.findRun(members[0].member()).size
			}
			if !yield(o) {
				return
			}
		}
	}
}

// FindObject returns the object that contains address.
func (g *Graph) FindObject(address uint64) (n Node, isFound bool) {
	n, _ = g.index.find(address)
	return n, n != Root
}

// Address returns the address of the object n.
func (g *Graph) Address(n Node) uint64 { return g.index.findAddress(n) }

// Retention returns why n is kept.
func (g *Graph) Retention(n Node) Retention { return Retention(g.nodeFlags[n] & retentionMask) }

// ViewCount returns the number of values that [Graph.View] can return.
func (g *Graph) ViewCount() int { return len(g.views) }

// View returns a small number that determines the type of n.
func (g *Graph) View(n Node) int { return int(g.nodeViews.At(n)) }

// TypeName returns the name of the type of the object n. If the type is unknown, the name
// starts with [UntypedPrefix].
func (g *Graph) TypeName(n Node) string { return g.views[g.nodeViews.At(n)].formatName() }

// ComputeID returns the id of the object at address. Go never moves an object in its heap.
func ComputeID(address uint64) uint64 { return address / wordSize }
