// Package rawcodec stores values by their representation in memory.
package rawcodec

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/offheap/offheap/internal/layout"
)

type kind uint8

const (
	pointerFree kind = iota
	stringKind
	byteSlice
)

// A Value converts a pointer-free type, a string or a byte slice.
type Value[T any] struct{ kind kind }

// NewValue returns the converter for T, or an error that names the field that
// prevents one.
func NewValue[T any]() (Value[T], error) {
	switch t := reflect.TypeFor[T](); {
	case t.Kind() == reflect.String:
		return Value[T]{stringKind}, nil
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return Value[T]{byteSlice}, nil
	default:
		_, err := layout.Of(t)
		if e, ok := errors.AsType[*layout.PointerError](err); ok {
			return Value[T]{}, newFieldError(t, e.Path, e.Field)
		}
		return Value[T]{pointerFree}, err
	}
}

func newFieldError(t reflect.Type, path string, field reflect.Type) error {
	if path == "" {
		return fmt.Errorf("type %v contains a Go pointer", t)
	}
	return fmt.Errorf("field %s of type %v is a %v, which contains a Go pointer", path, t, field)
}

// IsPointerFree reports whether Bytes is all of a value's memory, so that writing
// to those bytes sets the value.
func (v Value[T]) IsPointerFree() bool { return v.kind == pointerFree }

// Bytes returns the encoding of *value, which it aliases. The casts here and in
// Decode are valid because kind is T's.
func (v Value[T]) Bytes(value *T) []byte {
	switch v.kind {
	case stringKind:
		text := *(*string)(unsafe.Pointer(value))
		return unsafe.Slice(unsafe.StringData(text), len(text))
	case byteSlice:
		return *(*[]byte)(unsafe.Pointer(value))
	default:
		return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
	}
}

// Decode returns the value that data encodes. It does not retain data.
func (v Value[T]) Decode(data []byte) (value T, err error) {
	switch v.kind {
	case stringKind:
		*(*string)(unsafe.Pointer(&value)) = string(data)
	case byteSlice:
		*(*[]byte)(unsafe.Pointer(&value)) = bytes.Clone(data)
	default:
		if len(data) != int(unsafe.Sizeof(value)) {
			return value, NewSizeError[T](len(data))
		}
		copy(v.Bytes(&value), data)
	}
	return value, nil
}

// NewSizeError reports that size bytes cannot encode a T.
func NewSizeError[T any](size int) error {
	t := reflect.TypeFor[T]()
	return fmt.Errorf("the stored value has %d bytes, but type %v has %d", size, t, t.Size())
}

// AsString returns data as a string, which is valid until data is modified.
func AsString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
