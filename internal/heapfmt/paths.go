package heapfmt

// The names of the edges of a Go heap are parts of Go expressions.

import (
	"fmt"
	"slices"
)

// ReplaceKeys appends label to b, with "*" for whatever is in brackets. label may be the spare
// capacity of b.
func ReplaceKeys(b, label []byte) []byte {
	if !slices.Contains(label, '[') {
		return append(b, label...)
	}
	var buffer [128]byte
	result := buffer[:0]
	depth, isQuoted := 0, false
	for i := 0; i < len(label); i++ {
		switch c := label[i]; {
		case isQuoted && c == '\\':
			i++
		case depth > 0 && c == '"':
			isQuoted = !isQuoted
		case isQuoted:
		case c == '[':
			depth++
		case c == ']' && depth > 0:
			depth--
			if depth == 0 {
				result = append(result, "[*]"...)
			}
		case depth == 0:
			result = append(result, c)
		}
	}
	return append(b, result...)
}

// maxPathLabels is the most labels that [JoinPath] shows.
const maxPathLabels = 24

// JoinPath returns the expression for a sequence of labelCount edges. It omits the middle of a
// long one.
func JoinPath(labelCount int, getLabel func(index int) []byte) string {
	var path []byte
	for i := 0; i < labelCount; i++ {
		if omittedCount := labelCount - maxPathLabels; i == maxPathLabels/2 && omittedCount > 1 {
			path = fmt.Appendf(path, " (%d more steps) ", omittedCount)
			i += omittedCount
		}
		label := getLabel(i)
		if len(label) == 0 || string(label) == PointeeLabel {
			continue // as in Go, where a selector dereferences a pointer
		}
		if i > 0 && label[0] != '.' && label[0] != '[' {
			path = append(path, ' ')
		}
		path = append(path, label...)
	}
	return string(path)
}

// PointeeLabel names the edge from an object that is a single pointer, slice, string or interface.
const PointeeLabel = "(value)"
