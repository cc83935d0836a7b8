package snapshot

import (
	"bytes"
	"strconv"

	"github.com/offheap/offheap/internal/heapfmt"
)

const (
	plainObject = "Object"

	// A plain object with more edges than this is treated as a dictionary.
	maxStructEdges = 40
)

// A labelStyle specifies whether a label shows indexes and keys, or "*" instead.
type labelStyle bool

const (
	exactKeys    labelStyle = true
	wildcardKeys labelStyle = false
)

// appendLabel appends the name of e, which starts at from.
func (s *Snapshot) appendLabel(b []byte, from node, e edge, style labelStyle) []byte {
	if s.goDump != nil {
		return s.goDump.appendLabel(b, from, e, style)
	}
	if to := s.edges.target[e]; s.nodes.typ[to] == rootGroup {
		return append(b, s.strings.at(s.groupNames[to])...)
	}
	kind := s.edges.kind[e]
	if from == root && (kind.isIndexed() || kind == userRootEdge) {
		return append(b, "(root)"...) // V8 only numbers these
	}
	if kind == weakMapValueEdge {
		return append(b, "(WeakMap value)"...)
	}
	if kind.isIndexed() {
		if style == wildcardKeys {
			return append(b, "[*]"...)
		}
		return append(strconv.AppendUint(append(b, '['), uint64(s.edges.name[e]), 10), ']')
	}

	name := s.strings.at(s.edges.name[e])
	if s.isGoHeap {
		if kind == propertyEdge {
			b = append(b, '.')
		}
		if style == wildcardKeys {
			return heapfmt.ReplaceKeys(b, name)
		}
		return append(b, name...)
	}
	var key, rest []byte
	switch first, end := s.getEdges(from); {
	case len(name) > 0 && name[0]-'0' < 10 && kind != propertyEdge:
		// V8 numbers the slots of its own arrays: "7", or "7 / DevTools console".
		key = name
	case s.nodes.typ[from] == rootGroup:
		return append(b, name...)
	case bytes.HasPrefix(name, []byte("[")) && bytes.Contains(name, []byte("]")):
		key, rest = splitKey(name)
	case kind == propertyEdge && end-first > maxStructEdges && s.typeNames[s.nodes.typ[from]] == plainObject:
		key = name
	default:
		return append(append(b, '.'), name...)
	}
	if style == wildcardKeys {
		key = []byte("*")
	}
	return append(append(append(append(b, '['), key...), ']'), rest...)
}

// splitKey splits the name that package gc gives an edge from a slice or a map,
// such as `[7].next` or `["a]b"].tags[2]`.
func splitKey(name []byte) (key, rest []byte) {
	end := bytes.LastIndex(name, []byte(`"]`)) + 1
	if end == 0 {
		end = bytes.IndexByte(name, ']')
	}
	return name[1:end], name[end+1:]
}
