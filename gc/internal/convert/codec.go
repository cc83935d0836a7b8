package convert

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/heaptype"
)

// A Codec converts between a Go value and bytes. The value is a pointer of its own type.
type Codec struct {
	// Encode may append to buffer, or return memory of the value.
	Encode func(value reflect.Value, buffer []byte) ([]byte, error)
	// Decode does not retain data. The value is zero before the call.
	Decode func(value reflect.Value, data []byte) error

	methods reflect.Type // the interface that a marshaler implements
}

var (
	stringCodec = Codec{
		Encode: func(value reflect.Value, _ []byte) ([]byte, error) {
			text := value.Elem().String()
			return unsafe.Slice(unsafe.StringData(text), len(text)), nil // the caller only reads it
		},
		Decode: func(value reflect.Value, data []byte) error { value.Elem().SetString(string(data)); return nil },
	}
	bytesCodec = Codec{
		Encode: func(value reflect.Value, _ []byte) ([]byte, error) { return value.Elem().Bytes(), nil },
		Decode: func(value reflect.Value, data []byte) error { value.Elem().SetBytes(bytes.Clone(data)); return nil },
	}

	// boolCodec and realCodec are for the keys of maps.
	boolCodec = Codec{
		Encode: func(value reflect.Value, buffer []byte) ([]byte, error) {
			return strconv.AppendBool(buffer, value.Elem().Bool()), nil
		},
		Decode: func(value reflect.Value, data []byte) error {
			b, err := strconv.ParseBool(string(data))
			value.Elem().SetBool(b)
			return err
		},
	}
	realCodec = Codec{
		Encode: func(value reflect.Value, buffer []byte) ([]byte, error) {
			return append(buffer, LoadReal(heaptype.Kind(value.Elem().Kind()), value.UnsafePointer()).String()...), nil
		},
		Decode: func(value reflect.Value, data []byte) error {
			n, err := parseReal(string(data))
			if err == nil && !n.Store(heaptype.Kind(value.Elem().Kind()), value.UnsafePointer()) {
				err = fmt.Errorf("%v does not fit in %v", n, value.Elem().Type())
			}
			return err
		},
	}
)

type (
	textMethods interface {
		encoding.TextMarshaler
		encoding.TextUnmarshaler
	}
	binaryMethods interface {
		encoding.BinaryMarshaler
		encoding.BinaryUnmarshaler
	}
	jsonMethods interface {
		MarshalJSON() ([]byte, error)
		UnmarshalJSON([]byte) error
	}
	gobMethods interface {
		GobEncode() ([]byte, error)
		GobDecode([]byte) error
	}
)

// newMarshalerCodec returns the codec of the types that implement the interface M.
func newMarshalerCodec[M any](encode func(M, []byte) ([]byte, error), decode func(M, []byte) error) *Codec {
	return &Codec{
		methods: reflect.TypeFor[M](),
		Encode: func(value reflect.Value, buffer []byte) ([]byte, error) {
			marshaler, _ := reflect.TypeAssert[M](value)
			return encode(marshaler, buffer)
		},
		Decode: func(value reflect.Value, data []byte) error {
			marshaler, _ := reflect.TypeAssert[M](value)
			return decode(marshaler, bytes.Clone(data)) // some methods retain data, although they should not
		},
	}
}

func ignoreBuffer[M any](marshal func(M) ([]byte, error)) func(M, []byte) ([]byte, error) {
	return func(marshaler M, _ []byte) ([]byte, error) { return marshal(marshaler) }
}

func encodeText(marshaler textMethods, buffer []byte) ([]byte, error) {
	if t, isTime := marshaler.(*time.Time); isTime {
		if _, offset := t.Zone(); offset%60 != 0 { // RFC 3339 would drop the seconds, and so change the instant
			return t.UTC().AppendText(buffer)
		}
		return t.AppendText(buffer)
	}
	return marshaler.MarshalText()
}

var (
	textCodec   = newMarshalerCodec(encodeText, textMethods.UnmarshalText)
	binaryCodec = newMarshalerCodec(ignoreBuffer(binaryMethods.MarshalBinary), binaryMethods.UnmarshalBinary)
	jsonCodec   = newMarshalerCodec(ignoreBuffer(jsonMethods.MarshalJSON), jsonMethods.UnmarshalJSON)
	gobCodec    = newMarshalerCodec(ignoreBuffer(gobMethods.GobEncode), gobMethods.GobDecode)
)

// findMarshaler returns the codec of a type that marshals and unmarshals itself, or nil.
func findMarshaler(t reflect.Type, prefersBinary bool) *Codec {
	codecs := []*Codec{textCodec, binaryCodec, jsonCodec, gobCodec}
	if prefersBinary {
		codecs = []*Codec{binaryCodec, gobCodec, textCodec, jsonCodec}
	}
	index := slices.IndexFunc(codecs, func(c *Codec) bool { return reflect.PointerTo(t).Implements(c.methods) && !mayOmitFields(t, c) })
	if index < 0 {
		return nil
	}
	return codecs[index]
}

// mayOmitFields reports whether t may have the methods of c only by promotion from an embedded
// field. They would omit its other fields, or dereference a nil pointer.
func mayOmitFields(t reflect.Type, c *Codec) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if f.Anonymous && (f.Type.Implements(c.methods) ||
			reflect.PointerTo(f.Type).Implements(c.methods) && (t.NumField() > 1 || mayOmitFields(f.Type, c))) {
			return true
		}
	}
	return false
}

// findCodec returns the codec that converts between goType and heapType, or nil.
func findCodec(goType reflect.Type, heapType *heaptype.Type) *Codec {
	kind := goType.Kind()
	isByteSlice := kind == reflect.Slice && goType.Elem().Kind() == reflect.Uint8
	isHeapByteSlice := heapType.Kind == heaptype.Slice && heapType.Elem.Kind == heaptype.Uint8
	if isHeapByteSlice && (kind == reflect.Slice || kind == reflect.Array) || // converted as a List
		!isHeapByteSlice && heapType.Kind != heaptype.String && heapType.Kind != heaptype.Text {
		return nil
	}
	switch marshaler := findMarshaler(goType, isHeapByteSlice); {
	case marshaler != nil:
		return marshaler
	case kind == reflect.String:
		return &stringCodec
	case isByteSlice:
		return &bytesCodec
	case heapType.Kind == heaptype.Text && kind == reflect.Bool:
		return &boolCodec
	case heapType.Kind == heaptype.Text && heaptype.Kind(kind).IsReal():
		return &realCodec
	default:
		return nil
	}
}
