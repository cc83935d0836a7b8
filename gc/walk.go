package gc

import (
	"fmt"
	"io"
	"iter"

	"github.com/offheap/offheap/gc/internal/inspect"
)

// Verify checks the heap with an independent trace that shares nothing with the collector's,
// and returns the first violation. It finds dead references in live objects, writes
// through Peek that the barrier missed and, during a Gen2 collection, reachable objects
// that are not marked. It locks the heap for time in proportion to its size.
func (h *Heap) Verify() error {
	return h.runInspection(func() error {
		if err := inspect.Verify(&h.collector); err != nil {
			return h.wrapViolation(err)
		}
		return nil
	})
}

func (h *Heap) wrapViolation(err error) error {
	return fmt.Errorf("gc: heap %q is corrupt: %w", h.name, err)
}

// runInspection runs fn as the writer, with the usage totals up to date, and no safepoint after it.
func (h *Heap) runInspection(fn func() error) error {
	if !h.lockIfOpen() {
		return ErrClosed
	}
	defer h.lock.Unlock()
	defer h.endWrite(h.beginWrite())
	h.withMetadataLock(h.removeReleasedRoots)
	return fn()
}

func (h *Heap) runWalk(fn func(*inspect.Walk) error) error {
	return h.runInspection(func() error {
		walk, err := inspect.NewWalk(h.space, &h.roots, &h.snapshotIDs)
		if err != nil {
			return fmt.Errorf("gc: cannot walk heap %q, and Verify reports the location: %w", h.name, err)
		}
		return fn(walk)
	})
}

// SnapshotOptions configure [Heap.WriteSnapshotWith].
type SnapshotOptions struct {
	// OmitContents leaves out map keys and the previews of strings, so that the
	// snapshot shows only types, sizes and the names in the program.
	OmitContents bool
}

// WriteSnapshot writes every reachable object as a .heapsnapshot file, for Chrome
// DevTools and for "offheap top", "why" and "diff". It shows the first 64 bytes
// of each string and map key.
//
// It locks the heap until the whole snapshot is written, and changes neither an object's address
// nor the heap's size. An object keeps its ID from one snapshot to the next.
func (h *Heap) WriteSnapshot(out io.Writer) error { return h.WriteSnapshotWith(out, SnapshotOptions{}) }

// WriteSnapshotWith is [Heap.WriteSnapshot] with options.
func (h *Heap) WriteSnapshotWith(out io.Writer, opts SnapshotOptions) error {
	return h.runWalk(func(walk *inspect.Walk) error {
		walk.OmitContents = opts.OmitContents
		return walk.WriteSnapshot(out)
	})
}

// Walk yields a node that represents the roots, and then each reachable object.
// [Heap.WriteSnapshot] writes the same nodes. The iteration stops after an error.
//
// The heap is locked until the loop ends, so its body must not open a scope.
func (h *Heap) Walk() iter.Seq2[Node, error] {
	return func(yield func(Node, error) bool) {
		err := h.runWalk(func(walk *inspect.Walk) error {
			openWalk := walk
			defer func() { openWalk = nil }()
			for node := range walk.Nodes {
				if !yield(Node{node.Type, uintptr(node.Address), node.Size, Generation(node.Generation), node, &openWalk}, nil) {
					break
				}
			}
			return nil
		})
		if err != nil {
			yield(Node{}, err)
		}
	}
}

// A Node is an object that [Heap.Walk] has reached. Its methods work only until
// the walk ends.
type Node struct {
	Type       string  // "(roots)" for the first node
	Address    uintptr // 0 for the first node
	Size       int64   // with its header; a map's includes all of its table
	Generation Generation

	node inspect.Node
	walk **inspect.Walk // points to nil once the walk has ended
}

func (n Node) requireWalk() *inspect.Walk {
	if n.walk == nil || *n.walk == nil {
		panic(newUsageError("gc: a Node is used after its Walk has ended"))
	}
	return *n.walk
}

// ID returns the object's ID in this heap's snapshots, which differs from that of [ID].
func (n Node) ID() uint64 { return n.requireWalk().AssignID(n.node) }

// Edges yields the node's references, or for the first node the roots.
func (n Node) Edges() iter.Seq[Edge] {
	return func(yield func(Edge) bool) {
		n.requireWalk().VisitEdges(n.node, func(edge inspect.Edge) bool { return yield(Edge{uintptr(edge.To), edge.IsWeak, edge}) })
	}
}

// An Edge is a reference from one [Node] to another.
type Edge struct {
	To   uintptr // the Address of its target
	Weak bool

	edge inspect.Edge
}

// Name returns a root's name, a field's, or an index or key such as `[3].next`.
// It works only until the next edge is yielded.
func (e Edge) Name() string { return e.edge.Name() }
