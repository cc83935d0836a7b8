package graph

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/heapfmt"
)

// These bound the text of a key.
const (
	maxKeySize      = 128
	maxKeyDepth     = 3
	maxKeyPartCount = 4
)

// appendKey appends a comparable value of type t, whose bytes are value.
func (g *Graph) appendKey(b []byte, t *gotype.Type, value []byte, depth int) []byte {
	if uint64(len(value)) < t.Size || t.Size == 0 && t.Kind != reflect.Struct || depth > maxKeyDepth {
		return append(b, "..."...)
	}
	var words [2 * wordSize]byte
	copy(words[:], value[:t.Size])
	first, second := byteOrder.Uint64(words[:]), byteOrder.Uint64(words[wordSize:])
	switch t.Kind {
	case reflect.Bool:
		return strconv.AppendBool(b, first != 0)
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		shift := 64 - 8*min(t.Size, wordSize)
		return strconv.AppendInt(b, int64(first)<<shift>>shift, 10)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return strconv.AppendUint(b, first, 10)
	case reflect.Float32:
		return fmt.Append(b, math.Float32frombits(uint32(first)))
	case reflect.Float64:
		return fmt.Append(b, math.Float64frombits(first))
	case reflect.String:
		preview := g.seeker.preview[:min(second, heapfmt.MaxPreviewBytes)]
		length := g.ReadMemory(preview, first)
		b = appendQuoted(b, preview[:length])
		if uint64(length) < second {
			b = append(b, "..."...)
		}
		return b
	case reflect.Interface:
		return g.appendInterfaceKey(b, first, second, depth)
	case reflect.Struct, reflect.Array:
		return g.appendCompositeKey(b, t, value, depth)
	default:
		return fmt.Appendf(b, "%#x", first)
	}
}

// appendQuoted is strconv.AppendQuote, without an allocation for plain text.
func appendQuoted(b, text []byte) []byte {
	if slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' }) {
		return strconv.AppendQuote(b, string(text))
	}
	return append(append(append(b, '"'), text...), '"')
}

func (g *Graph) appendInterfaceKey(b []byte, typeWord, data uint64, depth int) []byte {
	t := g.findType(g.parseTypeWord(typeWord))
	switch {
	case typeWord == 0:
		return append(b, "nil"...)
	case t.IsDirect:
		return g.appendKey(b, t, byteOrder.AppendUint64(nil, data), depth+1)
	default:
		return g.appendKey(b, t, g.readValue(t, data, min(t.Size, maxKeySize)), depth+1)
	}
}

func (g *Graph) appendCompositeKey(b []byte, t *gotype.Type, value []byte, depth int) []byte {
	parts := t.Fields
	if t.Kind == reflect.Array {
		if t.Elem().Kind == reflect.Uint8 { // usually a hash or a UUID
			return fmt.Appendf(b, "0x%x", value[:t.Size])
		}
		for offset := uint64(0); offset < t.Size && len(parts) <= maxKeyPartCount; offset += t.Elem().Size {
			parts = append(parts, gotype.Field{Offset: offset, Type: t.Elem()})
		}
	}
	b = append(b, '{')
	for i, part := range parts {
		if i > 0 {
			b = append(b, ", "...)
		}
		if i == maxKeyPartCount {
			b = append(b, "..."...)
			break
		}
		b = g.appendKey(b, part.Type, value[min(part.Offset, t.Size):], depth+1)
	}
	return append(b, '}')
}
