package heapfmt

import (
	"bytes"
	"encoding/json/v2"
	"io"
	"strconv"
)

// GoHeap is the member "go_heap" of the header's "meta", which marks a snapshot of Go's heap.
// There the name of a property edge lacks its leading dot, and any other name is complete.
type GoHeap struct {
	Version int `json:"version"`

	// ProgramRootCount is how many of the root's first edges are variables and goroutines. The
	// others are finalizers and cleanups.
	ProgramRootCount uint32 `json:"program_root_count"`

	// Notes describes what the snapshot lacks.
	Notes []string `json:"notes,omitempty"`
}

// GoHeapVersion is the latest GoHeap.Version.
const GoHeapVersion = 1

// NewGoWriter is like [NewWriter], for Go's heap. It keeps the names in spool, an empty file,
// instead of in memory.
func NewGoWriter(out io.Writer, nodeCount, edgeCount int, heap GoHeap, spool io.ReadWriteSeeker) *Writer {
	heap.Version = GoHeapVersion
	encoded, err := json.Marshal(heap)
	w := newWriter(out, nodeCount, edgeCount, `"string_type":"string","go_heap":`+string(encoded))
	w.strings.spool = spool
	w.setError(err)
	return w
}

// WriteGoEdge writes an edge whose label is a part of a Go expression, such as ".conn" or `["k"].buf`.
func (w *Writer) WriteGoEdge(label []byte, to int) {
	if len(label) > 2 && label[0] == '[' && label[len(label)-1] == ']' && !bytes.ContainsFunc(label[1:len(label)-1], isNotDigit) {
		if index, err := strconv.ParseUint(string(label[1:len(label)-1]), 10, 32); err == nil {
			w.writeEdge(elementEdge, uint32(index), to)
			return
		}
	}
	edgeType := byte(internalEdge)
	if field, isField := bytes.CutPrefix(label, []byte(".")); isField {
		edgeType, label = propertyEdge, field
	}
	name, isInterned := w.strings.interned[string(label)]
	switch {
	case isInterned:
	case bytes.ContainsRune(label, '['): // there is no bound on their number
		name = w.strings.end(appendEscaped(w.strings.begin(), label))
	default:
		name = w.Intern(string(label))
	}
	w.writeEdge(edgeType, uint32(name), to)
}

func isNotDigit(r rune) bool { return r < '0' || r > '9' }
