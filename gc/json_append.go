package gc

import (
	"bytes"
	"encoding/json/jsontext"
	"math"
	"math/bits"
	"strconv"

	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

// AppendJSON appends v to dst as compact JSON, at any depth. It works in a Read scope, and is
// not a safepoint. A float always has a fraction or an exponent, so [ParseJSON] returns the same kind.
// An array or object is written once for each reference to it.
//
// A cycle, a [KindRef], a NaN, an infinity or invalid UTF-8 is an error with its path, and
// then the result is dst.
func (v Value) AppendJSON(s *Scope, dst []byte) ([]byte, error) {
	s.requireOpen()
	w := jsonWriter{s: s, output: dst}
	if err := w.writeDocument(v); err != nil {
		return dst, w.addPath(err).Wrap("encode", "gc.Value")
	}
	return w.output, nil
}

type jsonWriter struct {
	s      *Scope
	output []byte
	stack  []jsonFrame
}

// A jsonFrame is an open array or object.
type jsonFrame struct {
	members
	ref      object.Ref
	next     int // in values
	isObject bool
}

func (w *jsonWriter) writeDocument(v Value) *heaptype.PathError {
	for hasNext := true; hasNext; {
		err := w.writeValue(v)
		if err == nil {
			v, hasNext, err = w.advance()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeValue writes a scalar, or opens a container.
func (w *jsonWriter) writeValue(v Value) *heaptype.PathError {
	switch v.Kind() {
	case KindNil:
		w.output = append(w.output, "null"...)
	case KindBool:
		w.output = strconv.AppendBool(w.output, v.bits != 0)
	case KindInt:
		w.output = strconv.AppendInt(w.output, int64(v.bits), 10)
	case KindFloat:
		return w.writeFloat(math.Float64frombits(v.bits))
	case KindString:
		text, _ := v.AsString()
		return w.writeString(text.Peek(w.s))
	case KindArray:
		array, _ := v.AsArray()
		return w.openContainer('[', jsonFrame{values: array.Slice(w.s).Peek(w.s), ref: v.ref})
	case KindObject:
		return w.openContainer('{', jsonFrame{members: peekMembers(w.s, asObject(v.ref)), ref: v.ref, isObject: true})
	default:
		return heaptype.Errorf("a reference to a %v has no JSON form", v.getRefTarget())
	}
	return nil
}

func (w *jsonWriter) writeFloat(x float64) *heaptype.PathError {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return heaptype.Errorf("the float %v has no JSON form", x)
	}
	start := len(w.output)
	w.output = jsontext.AppendFloat(w.output, x, 64)
	if x == math.Trunc(x) && bytes.IndexByte(w.output[start:], 'e') < 0 {
		w.output = append(w.output, ".0"...)
	}
	return nil
}

func (w *jsonWriter) writeString(text []byte) *heaptype.PathError {
	var err error
	if w.output, err = jsontext.AppendQuote(w.output, text); err != nil {
		return heaptype.Errorf("%w", err)
	}
	return nil
}

// openContainer detects a cycle by Brent's method: a descent into one is periodic, so it
// soon repeats the frame at the last depth that is a power of two.
func (w *jsonWriter) openContainer(delimiter byte, frame jsonFrame) *heaptype.PathError {
	if depth := uint(len(w.stack)); depth > 0 && w.stack[1<<(bits.Len(depth)-1)-1].ref == frame.ref {
		w.truncateAtFirstCycle()
		return heaptype.Errorf("the value contains itself, which is a cycle")
	}
	w.output, w.stack = append(w.output, delimiter), append(w.stack, frame)
	return nil
}

func (w *jsonWriter) truncateAtFirstCycle() {
	isOpen := map[object.Ref]bool{}
	for depth, frame := range w.stack {
		if isOpen[frame.ref] {
			w.stack = w.stack[:depth]
			return
		}
		isOpen[frame.ref] = true
	}
}

// advance closes finished containers, and writes what precedes the next value, if there is one.
func (w *jsonWriter) advance() (next Value, hasNext bool, err *heaptype.PathError) {
	for len(w.stack) > 0 {
		frame := &w.stack[len(w.stack)-1]
		isFirst := frame.next == 0
		for frame.next < len(frame.values) && frame.values[frame.next] == deletedMember {
			frame.next++
		}
		if frame.next == len(frame.values) {
			delimiter := byte(']')
			if frame.isObject {
				delimiter = '}'
			}
			w.output, w.stack = append(w.output, delimiter), w.stack[:len(w.stack)-1]
			continue
		}
		if !isFirst {
			w.output = append(w.output, ',')
		}
		frame.next++
		if frame.isObject {
			var buffer [8]byte
			err = w.writeString(frame.keys.peekText(frame.next-1, &buffer))
			w.output = append(w.output, ':')
		}
		return frame.values[frame.next-1], true, err
	}
	return next, false, nil
}

// addPath prepends the location of the current value.
func (w *jsonWriter) addPath(err *heaptype.PathError) *heaptype.PathError {
	shownDepth := max(len(w.stack)-maxTransferDepth, 0)
	for depth := len(w.stack) - 1; depth >= shownDepth; depth-- {
		if frame := &w.stack[depth]; frame.isObject {
			err = err.PrependField(string(frame.keys.peekText(frame.next-1, new([8]byte))))
		} else {
			err = err.PrependElement(frame.next - 1)
		}
	}
	if shownDepth > 0 {
		return err.PrependDeferred()
	}
	return err
}
