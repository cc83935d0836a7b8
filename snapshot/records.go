package snapshot

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math"
	"slices"

	"github.com/offheap/offheap/internal/heapfmt"
)

// The limits of a snapshot. An index must fit 32 bits, and a sum of sizes 63 bits.
const (
	maxRecords = math.MaxInt32
	maxBytes   = 1 << 60
)

// header is the "snapshot" section.
type header struct {
	Meta struct {
		NodeFields []string         `json:"node_fields"`
		NodeTypes  []jsontext.Value `json:"node_types"`
		EdgeFields []string         `json:"edge_fields"`
		EdgeTypes  []jsontext.Value `json:"edge_types"`
		StringType string           `json:"string_type"` // only in offheap's files
		GoHeap     *heapfmt.GoHeap  `json:"go_heap"`
	} `json:"meta"`
	NodeCount uint64 `json:"node_count"`
	EdgeCount uint64 `json:"edge_count"`
}

// A recordLayout describes the fields of a node record or an edge record.
type recordLayout struct {
	recordName    string // "node" or "edge"
	fields        []string
	declaredCount int
}

// findField returns the index of field within a record, or -1.
func (l recordLayout) findField(field string) int { return slices.Index(l.fields, field) }

// newRecordLayout also returns the names of the values of the "type" field.
func newRecordLayout(recordName string, count uint64, fields []string, types []jsontext.Value, required ...string) (recordLayout, []string, error) {
	l := recordLayout{recordName, fields, int(count)}
	if count > maxRecords {
		return l, nil, newFormatError("%s_count is %d, over the limit of %d", recordName, count, maxRecords)
	}
	for _, field := range required {
		if l.findField(field) < 0 {
			return l, nil, newFormatError("meta.%s_fields has no %q", recordName, field)
		}
	}
	var kinds []string
	if i := l.findField("type"); i >= len(types) || json.Unmarshal(types[i], &kinds) != nil {
		return l, nil, newFormatError("meta.%s_types does not list the values of \"type\"", recordName)
	}
	return l, kinds, nil
}

// countRecords returns the number of records in batch. It fails if, with the
// oldLength earlier ones, they exceed the declared count.
func (l recordLayout) countRecords(oldLength int, batch []uint64) (int, error) {
	n := len(batch) / len(l.fields)
	if oldLength+n > l.declaredCount {
		return 0, newFormatError("there are more than the %d that %s_count declares", l.declaredCount, l.recordName)
	}
	return n, nil
}

// extendColumn lengthens column by n, and returns the new part. The header's count
// may be wrong, so the capacity approaches declaredCount only as records are read.
func extendColumn[T any](column *[]T, n, declaredCount int) []T {
	const growth = 16
	oldLength := len(*column)
	if oldLength+n > cap(*column) {
		capacity := declaredCount
		for capacity/growth >= oldLength+n {
			capacity /= growth
		}
		*column = append(make([]T, 0, capacity), *column...)
	}
	*column = (*column)[:oldLength+n]
	return (*column)[oldLength:]
}

// A recordDecoder fills a snapshot's columns.
type recordDecoder struct {
	*Snapshot
	node, edge recordLayout
	nodeKinds  []string
	stringType string
	edgeKinds  []edgeKind
	domStates  map[domState][]node // the nodes whose record has a state

	edgeCountSum   uint64 // of the nodes read so far
	sizeSum        uint64 // of the nodes read so far
	maxStringIndex uint64
}

func newRecordDecoder(s *Snapshot, h *header) (r *recordDecoder, err error) {
	r = &recordDecoder{Snapshot: s, stringType: h.Meta.StringType, domStates: map[domState][]node{}}
	if heap := h.Meta.GoHeap; heap != nil {
		if heap.Version > heapfmt.GoHeapVersion {
			return nil, newFormatError("meta.go_heap has version %d, which needs a later release of offheap", heap.Version)
		}
		s.isGoHeap, s.userRootCount, s.notes = true, heap.ProgramRootCount, heap.Notes
	}
	r.node, r.nodeKinds, err = newRecordLayout("node", h.NodeCount, h.Meta.NodeFields, h.Meta.NodeTypes,
		"type", "name", "id", "self_size", "edge_count")
	if err != nil {
		return nil, err
	}
	var kinds []string
	r.edge, kinds, err = newRecordLayout("edge", h.EdgeCount, h.Meta.EdgeFields, h.Meta.EdgeTypes,
		"type", "name_or_index", "to_node")
	for _, kind := range kinds {
		r.edgeKinds = append(r.edgeKinds, edgeKindsByName[kind])
	}
	return r, err
}

func (r *recordDecoder) getSink(section string) sink {
	if section == "nodes" {
		return sink{len(r.node.fields), r.appendNodes}
	}
	return sink{len(r.edge.fields), r.appendEdges}
}

func (r *recordDecoder) appendNodes(batch []uint64) error {
	l, c, oldLength := r.node, &r.nodes, r.nodeCount()
	n, err := l.countRecords(oldLength, batch)
	if n == 0 {
		return err
	}
	stride := len(l.fields)
	typeField, nameField, sizeField, edgeCountField := l.findField("type"), l.findField("name"), l.findField("self_size"), l.findField("edge_count")
	typ, name := extendColumn(&c.typ, n, l.declaredCount), extendColumn(&c.name, n, l.declaredCount)
	edgeEnd := extendColumn(&c.edgeEnd, n, l.declaredCount)
	for i := range n {
		record := batch[i*stride:]
		r.maxStringIndex = max(r.maxStringIndex, record[nameField])
		r.sizeSum += record[sizeField]
		r.edgeCountSum += record[edgeCountField]
		switch {
		case record[typeField] >= uint64(len(r.nodeKinds)):
			return newFormatError("node %d has type %d, which meta.node_types does not list", oldLength+i, record[typeField])
		case r.sizeSum > maxBytes:
			return newFormatError("node %d has the impossible size %d", oldLength+i, record[sizeField])
		case r.edgeCountSum > uint64(r.edge.declaredCount):
			return newFormatError("the first %d nodes have more than the %d edges that edge_count declares", oldLength+i+1, r.edge.declaredCount)
		}
		typ[i], name[i], edgeEnd[i] = typeID(record[typeField]), uint32(record[nameField]), edge(r.edgeCountSum)
	}
	r.collectDOMStates(node(oldLength), batch)
	c.id.appendField(l, "id", batch)
	c.size.appendField(l, "self_size", batch)
	c.address.appendField(l, "address", batch)
	c.generation.appendField(l, "generation", batch)
	return nil
}

func (r *recordDecoder) collectDOMStates(first node, batch []uint64) {
	field, stride := r.node.findField("detachedness"), len(r.node.fields)
	if field < 0 {
		return
	}
	for n, i := first, field; i < len(batch); n, i = n+1, i+stride {
		if value := batch[i]; value == uint64(domAttached) || value == uint64(domDetached) {
			r.domStates[domState(value)] = append(r.domStates[domState(value)], n)
		}
	}
}

// appendField appends one field of each record, if the records have it.
func (c *wideColumn) appendField(l recordLayout, field string, batch []uint64) {
	findField, stride := l.findField(field), len(l.fields)
	if findField < 0 {
		return
	}
	oldLength, bits := len(c.low), uint64(0)
	low := extendColumn(&c.low, len(batch)/stride, l.declaredCount)
	for i := range low {
		low[i], bits = uint32(batch[i*stride+findField]), bits|batch[i*stride+findField]
	}
	if c.high != nil || bits > math.MaxUint32 {
		extendColumn(&c.high, len(c.low)-len(c.high), l.declaredCount)
		for i := range low {
			c.high[oldLength+i] = uint32(batch[i*stride+findField] >> 32)
		}
	}
}

func (r *recordDecoder) appendEdges(batch []uint64) error {
	l, c, oldLength := r.edge, &r.edges, len(r.edges.target)
	n, err := l.countRecords(oldLength, batch)
	if n == 0 {
		return err
	}
	stride, nodeStride := len(l.fields), uint64(len(r.node.fields))
	typeField, nameField, targetField := l.findField("type"), l.findField("name_or_index"), l.findField("to_node")
	kind, name := extendColumn(&c.kind, n, l.declaredCount), extendColumn(&c.name, n, l.declaredCount)
	targets := extendColumn(&c.target, n, l.declaredCount)
	for i := range n {
		record := batch[i*stride:]
		target := record[targetField] / nodeStride
		switch {
		case record[typeField] >= uint64(len(r.edgeKinds)):
			return newFormatError("edge %d has type %d, which meta.edge_types does not list", oldLength+i, record[typeField])
		case target >= uint64(r.node.declaredCount) || target*nodeStride != record[targetField]:
			return newFormatError("edge %d points to %d, where no node starts", oldLength+i, record[targetField])
		}
		kind[i], name[i], targets[i] = r.edgeKinds[record[typeField]], uint32(record[nameField]), node(target)
		if !kind[i].isIndexed() {
			r.maxStringIndex = max(r.maxStringIndex, record[nameField])
		}
	}
	return nil
}

// validate checks that the sections of a completely read file are consistent.
func (r *recordDecoder) validate() error {
	switch edges := len(r.edges.target); {
	case r.nodeCount() != r.node.declaredCount:
		return newFormatError("node_count declares %d nodes, but there are %d", r.node.declaredCount, r.nodeCount())
	case edges != r.edge.declaredCount:
		return newFormatError("edge_count declares %d edges, but there are %d", r.edge.declaredCount, edges)
	case r.edgeCountSum != uint64(edges):
		return newFormatError("the nodes have %d edges in total, but there are %d", r.edgeCountSum, edges)
	case r.nodeCount() == 0:
		return newFormatError("it has no root node")
	case r.userRootCount > r.nodes.edgeEnd[root]:
		return newFormatError("program_root_count is %d, but the root has %d edges", r.userRootCount, r.nodes.edgeEnd[root])
	case r.maxStringIndex >= uint64(len(r.strings.end)):
		return newFormatError("a record names string %d, but there are only %d", r.maxStringIndex, len(r.strings.end))
	}
	return nil
}
