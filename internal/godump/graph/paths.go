package graph

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/offheap/offheap/internal/godump/column"
	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/heapfmt"
)

// A PathFinder has the shortest path to each object of a graph. It is valid until the graph is closed.
type PathFinder struct {
	*Graph
	parentEdges []Edge        // by node: 1 plus the last edge of its path, or 0
	owners      map[Node]Node // of the members; filled on demand
}

// NewPathFinder searches the graph breadth first, from the program's roots and then the runtime's.
func (g *Graph) NewPathFinder() (_ *PathFinder, err error) {
	defer column.Recover(&err)
	f := &PathFinder{Graph: g, parentEdges: column.Make[Edge](g.pool, len(g.EdgeEnds))}
	queue := column.Make[Node](g.pool, len(g.EdgeEnds))[:0]
	visitEdges := func(first, end Edge) {
		for e := first; e < end; e++ {
			if target := g.Targets[e]; f.parentEdges[target] == 0 {
				f.parentEdges[target], queue = e+1, append(queue, target)
			}
		}
	}
	next := 0
	for _, rootEnd := range []Edge{g.ProgramRootCount, g.EdgeEnds[Root]} {
		for visitEdges(0, rootEnd); next < len(queue); next++ {
			visitEdges(g.ListEdges(queue[next]))
		}
	}
	column.Free(g.pool, &queue)
	return f, nil
}

// DescribeObject returns the path to n, such as `main.sessions["k"].conn`, or "" if it is unreachable.
func (f *PathFinder) DescribeObject(n Node) string { return f.describePath(f.listPath(n), nil) }

func (f *PathFinder) describePath(path []Edge, lastLabel []byte) string {
	return heapfmt.JoinPath(len(path)+1, func(i int) []byte {
		if i == len(path) {
			return lastLabel
		}
		return f.AppendLabel(nil, f.findSource(path[i]), path[i], ExactKeys)
	})
}

func (g *Graph) findSource(e Edge) Node {
	from, _ := slices.BinarySearch(g.EdgeEnds, e+1)
	return Node(from)
}

func (f *PathFinder) listPath(n Node) (path []Edge) {
	if f.nodeFlags[n]&memberFlag != 0 {
		if f.owners == nil {
			f.owners = make(map[Node]Node, len(f.members))
			for _, m := range f.members {
				f.owners[m.member()] = m.owner()
			}
		}
		n = f.owners[n]
	}
	for ; f.parentEdges[n] != 0; n = f.findSource(f.parentEdges[n] - 1) {
		path = append(path, f.parentEdges[n]-1)
	}
	slices.Reverse(path)
	return path
}

// DescribeValue returns the path to the size bytes at address, which are in an object.
func (f *PathFinder) DescribeValue(address, size uint64) string {
	n, offset := f.index.find(address)
	v := f.views[f.nodeViews.At(n)]
	if v.form == valueForm && v.typ.Size <= size || v.form == mapForm || v.form == channelForm {
		return f.DescribeObject(n)
	}
	// The label leads to the value's first scalar, so the selectors within the value are removed.
	label := f.appendObjectLabel(nil, n, offset, ExactKeys)
	t, typeOffset := v.typ, offset-uint64(v.start)
	if element := v.findElementType(); element != nil {
		t, typeOffset = element, element.FindElement(typeOffset, nil)
	}
	var selectors []byte
	t.FindPart(typeOffset, size).FindLeaf(0, &selectors)
	return f.describePath(f.listPath(n), bytes.TrimSuffix(label, selectors))
}

// DescribeAddress returns the path to the value at address, such as
// `main.sessions["k"].conn.handle`. It returns "" unless address is in a reachable object or in
// a global variable.
func (f *PathFinder) DescribeAddress(address uint64) string {
	if n, offset := f.index.find(address); n != Root {
		if f.Retention(n) == Unreachable {
			return ""
		}
		return f.describePath(f.listPath(n), f.appendObjectLabel(nil, n, offset, ExactKeys))
	}
	address -= f.loadOffset
	globals := f.debugInfo.Globals
	i, _ := slices.BinarySearchFunc(globals, address+1, func(g gotype.Global, address uint64) int { return cmp.Compare(g.Address, address) })
	for _, global := range slices.Backward(globals[:i]) {
		t := f.debugInfo.FindGlobalType(global)
		if offset := address - global.Address; offset < t.Size {
			return string(f.appendRegionLabel(nil, &region{name: global.Name, view: newValueView(t)}, offset, ExactKeys))
		}
		if t.Size > 0 {
			break
		}
	}
	if f.file.Data.Contains(address) || f.file.BSS.Contains(address) {
		return string(f.appendSegmentLabel(nil, address))
	}
	return ""
}

// String returns the name of r.
func (r Retention) String() string {
	names := []string{"unreachable", "reachable", "held for a finalizer", "held for a cleanup", "unattributed"}
	if int(r) >= len(names) {
		return fmt.Sprintf("Retention(%d)", r)
	}
	return names[r]
}
