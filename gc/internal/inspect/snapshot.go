package inspect

import (
	"io"
	"maps"
	"math/bits"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/internal/heapfmt"
)

// WriteSnapshot writes the walk as a .heapsnapshot file.
func (w *Walk) WriteSnapshot(output io.Writer) error {
	edgeCounts := make([]int, 0, 1+w.reached.bits.Count()) // by node
	var totalCount int
	for node := range w.Nodes {
		before := totalCount
		w.visitSnapshotEdges(node, func(Edge) bool { totalCount++; return true })
		edgeCounts = append(edgeCounts, totalCount-before)
	}
	file := heapfmt.NewWriter(output, len(edgeCounts), totalCount)
	w.writeNodes(file, edgeCounts)
	w.writeEdges(file)
	return file.Close()
}

// visitSnapshotEdges omits a root whose target an earlier root has, since DevTools would reject the file.
func (w *Walk) visitSnapshotEdges(node Node, yield func(Edge) bool) {
	if node.ref != 0 {
		w.VisitEdges(node, yield)
		return
	}
	targets := newObjectSet(&w.space.Table)
	w.VisitEdges(node, func(edge Edge) bool { return !targets.add(edge.target) || yield(edge) })
}

func (w *Walk) writeNodes(file *heapfmt.Writer, edgeCounts []int) {
	w.ids.beginSnapshot()
	for node := range w.Nodes {
		record := heapfmt.Node{
			Kind: heapfmt.Object, Generation: uint8(node.Generation), ID: w.AssignID(node),
			Address: uint64(node.Address), Size: node.Size, EdgeCount: edgeCounts[0],
		}
		switch {
		case node.ref == 0:
			record.Kind = heapfmt.Root
		case node.Address.Header().Type() != object.TextType:
			record.Name = file.Intern(node.Type)
		case w.OmitContents:
			record.Kind = heapfmt.String
		default:
			record.Kind, record.Name = heapfmt.String, file.AddPreview((node.Address + object.WordSize).Bytes(node.Address.Shape().Length))
		}
		file.WriteNode(record)
		edgeCounts = edgeCounts[1:]
	}
	w.ids.endSnapshot()
}

func (w *Walk) writeEdges(file *heapfmt.Writer) {
	// A node's index is one more than the number of bits before its own.
	firstIndexes, nodeCount := make([]int, len(w.reached.bits)), 1
	for i, word := range w.reached.bits {
		firstIndexes[i] = nodeCount
		nodeCount += bits.OnesCount64(word)
	}
	writeEdge := func(edge Edge) bool {
		bit := uint(w.reached.bitIndex(edge.target))
		switch to := firstIndexes[bit/64] + bits.OnesCount64(w.reached.bits[bit/64]&(1<<(bit%64)-1)); {
		case edge.IsWeak:
			file.WriteWeakEdge(file.Intern(edge.path), to)
		case edge.form == indexEdge:
			file.WriteElementEdge(edge.index, edge.path, to)
		case edge.form == keyEdge:
			file.WriteKeyEdge(edge.key, edge.path, to)
		default:
			file.WriteFieldEdge(file.Intern(edge.path), to)
		}
		return true
	}
	for node := range w.Nodes {
		if file.Err() != nil {
			return
		}
		w.visitSnapshotEdges(node, writeEdge)
	}
}

// AssignID returns the ID that node has in this and later snapshots.
func (w *Walk) AssignID(node Node) uint64 {
	if node.ref == 0 {
		return 1
	}
	*node.Address.Header() |= object.InSnapshot
	return w.ids.shorten(w.ids.findOriginal(node.ref))
}

// SnapshotIDs keeps the ID of an object the same from one snapshot to the next, without
// using the heap's memory. An ID derives from the reference that the object had when it
// was first listed.
type SnapshotIDs struct {
	originals map[object.Ref]object.Ref // of the objects that have moved since

	// DevTools keeps 32 bits of an ID, so each region number and epoch gets a small number.
	prefixes, previousPrefixes map[object.Ref]uint64
	lastPrefix                 uint64
}

// RecordMove notes that a listed object has moved.
func (ids *SnapshotIDs) RecordMove(from, to object.Ref) {
	if ids.originals == nil {
		ids.originals = map[object.Ref]object.Ref{}
	}
	ids.originals[to] = ids.findOriginal(from)
	delete(ids.originals, from)
}

func (ids *SnapshotIDs) findOriginal(r object.Ref) object.Ref {
	if original, hasMoved := ids.originals[r]; hasMoved {
		return original
	}
	return r
}

func (ids *SnapshotIDs) removeUnreachable(reached *objectSet) {
	maps.DeleteFunc(ids.originals, func(r, _ object.Ref) bool { return !reached.has(r) })
}

func (ids *SnapshotIDs) shorten(original object.Ref) uint64 {
	key := original &^ object.OffsetMask
	prefix, ok := ids.prefixes[key]
	if !ok {
		prefix, ok = ids.previousPrefixes[key]
		if !ok {
			ids.lastPrefix++
			prefix = ids.lastPrefix
		}
		if ids.prefixes == nil {
			ids.prefixes = map[object.Ref]uint64{}
		}
		ids.prefixes[key] = prefix
	}
	return (prefix<<object.OffsetBits | uint64(original.Offset())) / 2 // every object takes two words
}

// A snapshot requests the ID of every object, so a prefix that it does not use is obsolete.
func (ids *SnapshotIDs) beginSnapshot() {
	if ids.previousPrefixes == nil { // unless a panic interrupted the last snapshot
		ids.prefixes, ids.previousPrefixes = nil, ids.prefixes
	}
}

func (ids *SnapshotIDs) endSnapshot() { ids.previousPrefixes = nil }
