package snapshot

import (
	"io"
	"sync"

	"github.com/offheap/offheap/internal/godump/column"
	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/graph"
	"github.com/offheap/offheap/internal/godump/release"
)

// ReadGoDump reads size bytes that runtime/debug.WriteHeapDump wrote. binary is the executable
// that wrote them. The snapshot has only the objects that Go's collector would keep.
//
// The contents of objects stay in the dump. Both readers must stay open for as long as the
// snapshot is queried for paths, which show the keys of maps.
func ReadGoDump(dump io.ReaderAt, size int64, binary io.ReaderAt) (*Snapshot, error) {
	file, err := executable.NewFile(binary)
	if err != nil {
		return nil, &BinaryError{err}
	}
	g, err := graph.Load(dump, size, file, graph.Options{OnGoHeap: true})
	if err != nil {
		return nil, err
	}
	s := newSnapshot()
	s.goDump, s.isGoHeap, s.notes = &goDump{graph: g}, true, g.Notes
	s.userRootCount = g.ProgramRootCount
	s.nodes.edgeEnd, s.edges.target, s.edges.kind = g.EdgeEnds, g.Targets, column.Make[edgeKind](nil, len(g.Targets))

	// The other nodes keep the type rootGroup, so they are not objects.
	nodeCount := len(g.EdgeEnds)
	s.nodes.typ, s.goDump.wordCounts = column.Make[typeID](nil, nodeCount), column.MakeCompact[uint8, uint64](nil, nodeCount)
	intern, typesByView := s.newTypeInterner(), make([]typeID, g.ViewCount())
	for o := range g.VisibleObjects() {
		view := g.View(o.Node)
		if typesByView[view] == rootGroup {
			typesByView[view] = intern(g.TypeName(o.Node))
		}
		s.nodes.typ[o.Node] = typesByView[view]
		s.goDump.wordCounts.Set(o.Node, o.Size/release.WordSize)
	}
	return s, nil
}

// A BinaryError reports that the executable given to [ReadGoDump] cannot be read.
type BinaryError struct{ Err error }

func (e *BinaryError) Error() string { return e.Err.Error() }

func (e *BinaryError) Unwrap() error { return e.Err }

// A goDump computes what a snapshot of a Go heap dump has no columns for.
type goDump struct {
	mu    sync.Mutex // for the labels; addresses need no lock
	graph *graph.Graph

	wordCounts column.Compact[uint8, uint64] // the size of each node
}

func (d *goDump) appendLabel(b []byte, from node, e edge, style labelStyle) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.graph.AppendLabel(b, from, e, graph.LabelStyle(style))
}

// findID returns the id that n has in every snapshot of its heap.
func (s *Snapshot) findID(n node) uint64 {
	if s.goDump != nil {
		return graph.ComputeID(s.goDump.graph.Address(n))
	}
	return s.nodes.id.at(n)
}

// Notes returns sentences that describe what the snapshot lacks, such as the types of a Go program
// that has no debug information.
func (s *Snapshot) Notes() []string { return append([]string(nil), s.notes...) }
