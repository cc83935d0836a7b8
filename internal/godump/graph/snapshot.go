package graph

import (
	"bytes"
	"cmp"
	"io"

	"github.com/offheap/offheap/internal/godump/column"
	"github.com/offheap/offheap/internal/heapfmt"
	"github.com/offheap/offheap/internal/tempfile"
)

// WriteSnapshot writes the visible objects as a .heapsnapshot file.
func (g *Graph) WriteSnapshot(output io.Writer) (err error) {
	defer column.Recover(&err)
	spool, err := tempfile.Create()
	if err != nil {
		return err
	}
	defer spool.Close()

	indexes, nodeCount := column.Make[uint32](g.pool, len(g.EdgeEnds)), 1
	defer column.Free(g.pool, &indexes)
	for o := range g.VisibleObjects() {
		indexes[o.Node] = uint32(nodeCount)
		nodeCount++
	}
	isRepeated, programRootCount := g.findRepeatedRoots()
	file := heapfmt.NewGoWriter(output, nodeCount, len(g.Targets)-len(isRepeated), heapfmt.GoHeap{ProgramRootCount: programRootCount, Notes: g.Notes}, spool)
	file.WriteNode(heapfmt.Node{Kind: heapfmt.Root, ID: 1, EdgeCount: int(g.EdgeEnds[Root]) - len(isRepeated)})
	g.writeNodes(file)
	var label []byte
	for n := Root; int(n) < len(g.EdgeEnds) && file.Err() == nil; n++ {
		for e, end := g.ListEdges(n); e < end; e++ {
			if n == Root && isRepeated[e] {
				continue
			}
			label = g.AppendLabel(label[:0], n, e, ExactKeys)
			file.WriteGoEdge(label, int(indexes[g.Targets[e]]))
		}
	}
	return cmp.Or(file.Close(), g.Err())
}

// findRepeatedRoots returns the root's edges whose target an earlier one has, which make
// DevTools reject the file, and the number of the program's roots without them.
func (g *Graph) findRepeatedRoots() (isRepeated map[Edge]bool, programRootCount uint32) {
	isRepeated, isTarget := map[Edge]bool{}, map[Node]bool{}
	for e := range g.EdgeEnds[Root] {
		if isTarget[g.Targets[e]] {
			isRepeated[e] = true
		} else if e < g.ProgramRootCount {
			programRootCount++
		}
		isTarget[g.Targets[e]] = true
	}
	return isRepeated, programRootCount
}

func (g *Graph) writeNodes(file *heapfmt.Writer) {
	names := make([]heapfmt.Name, len(g.views))
	buffer := make([]byte, heapfmt.MaxPreviewBytes+1)
	for o := range g.VisibleObjects() {
		first, end := g.ListEdges(o.Node)
		record := heapfmt.Node{Kind: heapfmt.Object, ID: ComputeID(o.Address), Address: o.Address, Size: int64(o.Size), EdgeCount: int(end - first)}
		if id := g.nodeViews.At(o.Node); g.views[id].form == stringForm {
			// Only its headers have a string's length.
			text, _, _ := bytes.Cut(buffer[:g.readObject(buffer, o.Node, 0)], []byte{0})
			record.Kind, record.Name = heapfmt.String, file.AddPreview(text)
		} else {
			if names[id] == 0 {
				names[id] = file.Intern(g.TypeName(o.Node))
			}
			record.Name = names[id]
		}
		file.WriteNode(record)
		if file.Err() != nil {
			return
		}
	}
}
