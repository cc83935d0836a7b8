// Package heapfmt writes V8's .heapsnapshot format, which Chrome DevTools opens.
//
// A snapshot is one JSON object. Its "nodes" and "edges" are flat arrays of
// numbers, a fixed count for each record, and names are indexes into a closing
// "strings" array. An edge does not record where it starts: each node gives the
// count of its edges, and they follow in the order of the nodes. So a heap is
// written in three passes, all in the same order:
//
//  1. Count the nodes and edges for [NewWriter], and number the nodes.
//  2. Call [Writer.WriteNode] for each. Node 0 is a [Root], whose edges are the roots.
//  3. For each node in turn, write its edges.
//
// Only the names stay in memory until [Writer.Close]. In addition to V8's fields each
// node has an "address" and a "generation", and the header names the
// "string_type" and may have a [GoHeap]. Other readers ignore those.
package heapfmt

import (
	"fmt"
	"io"
	"math"
	"strconv"
)

// Kind is the type of a node in the file. The values index "node_types" in the header.
type Kind uint8

// The kinds of node.
const (
	Object Kind = 3 // its name is its type
	String Kind = 2 // its name is a preview from [Writer.AddPreview], or the zero Name
	Root   Kind = 9 // not an object: node 0, or a group of roots below it
)

// The types of edge. The values index "edge_types" in the header.
const (
	elementEdge  = 1
	propertyEdge = 2
	internalEdge = 3
	weakEdge     = 6
)

// header declares V8's own lists of types in V8's order, since some readers
// hard-code them.
const header = `{"snapshot":{"meta":{` +
	`"node_fields":["type","name","id","self_size","edge_count","trace_node_id","detachedness","address","generation"],` +
	`"node_types":[["hidden","array","string","object","code","closure","regexp","number","native","synthetic",` +
	`"concatenated string","sliced string","symbol","bigint","object shape"],` +
	`"string","number","number","number","number","number","number","number"],` +
	`%s,` +
	`"edge_fields":["type","name_or_index","to_node"],` +
	`"edge_types":[["context","element","property","internal","hidden","shortcut","weak"],"string_or_number","node"],` +
	`"trace_function_info_fields":["function_id","name","script_name","script_id","line","column"],` +
	`"trace_node_fields":["id","function_info_index","count","size","children"],` +
	`"sample_fields":["timestamp_us","last_assigned_id"],` +
	`"location_fields":["object_index","script_id","line","column"]},` +
	`"node_count":%d,"edge_count":%d,"trace_function_count":0},` + "\n" + `"nodes":[`

const (
	nodeFieldCount = 9
	flushThreshold = 64 << 10
)

// A Node is one object.
type Node struct {
	Kind       Kind
	Generation uint8
	Name       Name
	ID         uint64 // unique, and the same in every snapshot; DevTools keeps 32 bits
	Address    uint64
	Size       int64
	EdgeCount  int // how many edges the third pass will write for it
}

// A Writer streams one snapshot. It saves the first error for [Writer.Close].
type Writer struct {
	out io.Writer
	buf []byte
	err error

	declared, written struct{ nodes, edges int }
	edgeCountSum      int // the sum of Node.EdgeCount
	strings           stringTable
}

// NewWriter starts a snapshot of nodeCount nodes, including the root, and
// edgeCount edges.
func NewWriter(out io.Writer, nodeCount, edgeCount int) *Writer {
	return newWriter(out, nodeCount, edgeCount, `"string_type":"gc.String"`)
}

func newWriter(out io.Writer, nodeCount, edgeCount int, extraMembers string) *Writer {
	w := &Writer{out: out, buf: make([]byte, 0, 2*flushThreshold), strings: newStringTable()}
	w.declared.nodes, w.declared.edges = nodeCount, edgeCount
	w.buf = fmt.Appendf(w.buf, header, extraMembers, nodeCount, edgeCount)
	return w
}

// Err returns the first error so far, so that a long pass can stop early.
func (w *Writer) Err() error { return w.err }

// WriteNode writes the next node.
func (w *Writer) WriteNode(n Node) {
	b := w.buf
	if w.written.nodes > 0 {
		b = append(b, ',')
	}
	b = append(b, '0'+byte(n.Kind))
	b = appendNumber(b, uint64(n.Name))
	b = appendNumber(b, n.ID)
	b = appendNumber(b, uint64(n.Size))
	b = appendNumber(b, uint64(n.EdgeCount))
	b = append(b, ",0,0"...)
	b = appendNumber(b, n.Address)
	b = appendNumber(b, uint64(n.Generation))
	w.written.nodes++
	w.edgeCountSum += n.EdgeCount
	w.endRecord(b)
}

// WriteFieldEdge writes an edge to node number to, named by a field or a root.
func (w *Writer) WriteFieldEdge(name Name, to int) { w.writeEdge(propertyEdge, uint32(name), to) }

// WriteWeakEdge writes an edge that does not keep its target alive.
func (w *Writer) WriteWeakEdge(name Name, to int) { w.writeEdge(weakEdge, uint32(name), to) }

// WriteElementEdge writes an edge named by an index or an integer key. If the reference
// is only a part of the element, path leads to it, as in ".owner.name".
func (w *Writer) WriteElementEdge(index int64, path string, to int) {
	if path == "" && 0 <= index && index <= math.MaxUint32 {
		w.writeEdge(elementEdge, uint32(index), to)
		return
	}
	w.WriteFieldEdge(w.strings.addElementName(index, path), to)
}

// WriteKeyEdge writes an edge named by a map's key, which is truncated as by
// [Writer.AddPreview].
// The path is as for [Writer.WriteElementEdge].
func (w *Writer) WriteKeyEdge(key []byte, path string, to int) {
	w.WriteFieldEdge(w.strings.addKeyName(key, path), to)
}

func (w *Writer) writeEdge(edgeType byte, name uint32, to int) {
	if uint(to) >= uint(w.declared.nodes) || w.written.nodes != w.declared.nodes {
		w.setError(fmt.Errorf("heapfmt: an edge to node %d, after %d of %d nodes", to, w.written.nodes, w.declared.nodes))
		return
	}
	b := w.buf
	if w.written.edges > 0 {
		b = append(b, ',')
	} else {
		b = append(b, startEdges...)
	}
	b = append(b, '0'+edgeType)
	b = appendNumber(b, uint64(name))
	b = appendNumber(b, uint64(to)*nodeFieldCount)
	w.written.edges++
	w.endRecord(b)
}

const (
	startEdges   = "],\n\"edges\":["
	startStrings = "],\n\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n\"locations\":[],\n\"strings\":["
)

// Close finishes the snapshot. It fails if the counts of the passes differ.
func (w *Writer) Close() error {
	if w.written != w.declared || w.edgeCountSum != w.declared.edges {
		w.setError(fmt.Errorf("heapfmt: counted %d nodes and %d edges, then wrote %d nodes that have %d edges, and %d edges",
			w.declared.nodes, w.declared.edges, w.written.nodes, w.edgeCountSum, w.written.edges))
	}
	if w.written.edges == 0 {
		w.buf = append(w.buf, startEdges...)
	}
	w.write(append(w.buf, startStrings...))
	if w.err == nil {
		w.setError(w.strings.writeFullChunks(w.out))
	}
	w.write(append(w.strings.buf, "]}\n"...))
	return w.err
}

func (w *Writer) endRecord(b []byte) {
	b = append(b, '\n')
	if len(b) >= flushThreshold {
		w.write(b)
		b = b[:0]
	}
	w.buf = b
}

func (w *Writer) write(b []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(b)
	}
}

func (w *Writer) setError(err error) {
	if w.err == nil {
		w.err = err
	}
}

func appendNumber(b []byte, n uint64) []byte {
	if n < 10 {
		return append(b, ',', '0'+byte(n))
	}
	return strconv.AppendUint(append(b, ','), n, 10)
}
