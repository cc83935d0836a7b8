package rawcodec

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unsafe"
)

// A Key converts a comparable type of booleans, numbers and strings, so that
// values that are == have equal encodings. It omits padding and blank fields, and
// encodes -0 as 0.
type Key[T comparable] struct {
	fields []keyField

	// isDirect means that the one field is the whole value and its own encoding.
	isDirect bool
	direct   Value[T]
}

// A keyField is a string, a floating-point number, or a run of other bytes.
type keyField struct {
	kind         reflect.Kind // String, Float32, Float64 or Uint8
	offset, size uintptr
}

// NewKey returns the converter for T, or an error that names the field that
// prevents one.
func NewKey[T comparable]() (Key[T], error) {
	var k Key[T]
	t := reflect.TypeFor[T]()
	if err := k.addFields(t, 0, ""); err != nil {
		return Key[T]{}, err
	}
	if len(k.fields) == 1 && k.fields[0].size == t.Size() {
		switch k.fields[0].kind {
		case reflect.String:
			k.isDirect, k.direct = true, Value[T]{stringKind}
		case reflect.Uint8:
			k.isDirect, k.direct = true, Value[T]{pointerFree}
		}
	}
	return k, nil
}

func (k *Key[T]) addFields(t reflect.Type, offset uintptr, path string) error {
	switch kind := t.Kind(); {
	case t.Size() == 0:
	case kind == reflect.String || kind == reflect.Float32 || kind == reflect.Float64:
		k.fields = append(k.fields, keyField{kind, offset, t.Size()})
	case kind == reflect.Complex64:
		return k.addFields(reflect.TypeFor[[2]float32](), offset, path)
	case kind == reflect.Complex128:
		return k.addFields(reflect.TypeFor[[2]float64](), offset, path)
	case reflect.Bool <= kind && kind <= reflect.Uintptr:
		k.addBytes(offset, t.Size())
	case kind == reflect.Array:
		for i := range t.Len() {
			if err := k.addFields(t.Elem(), offset+uintptr(i)*t.Elem().Size(), path+"["+strconv.Itoa(i)+"]"); err != nil {
				return err
			}
		}
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if field.Name == "_" {
				continue
			}
			if err := k.addFields(field.Type, offset+field.Offset, path+"."+field.Name); err != nil {
				return err
			}
		}
	default:
		return newFieldError(reflect.TypeFor[T](), strings.TrimPrefix(path, "."), t)
	}
	return nil
}

// addBytes extends the last field if it is an adjacent run of bytes.
func (k *Key[T]) addBytes(offset, size uintptr) {
	if n := len(k.fields); n > 0 && k.fields[n-1].kind == reflect.Uint8 && k.fields[n-1].offset+k.fields[n-1].size == offset {
		k.fields[n-1].size += size
		return
	}
	k.fields = append(k.fields, keyField{reflect.Uint8, offset, size})
}

// Encode returns the encoding of *key, which aliases either *key or scratch.
// Each cast here and in Decode follows the field's kind, which is from T.
func (k *Key[T]) Encode(scratch []byte, key *T) []byte {
	if k.isDirect {
		return k.direct.Bytes(key)
	}
	for _, f := range k.fields {
		field := unsafe.Add(unsafe.Pointer(key), f.offset)
		switch {
		case f.kind == reflect.String:
			text := *(*string)(field)
			scratch = append(binary.AppendUvarint(scratch, uint64(len(text))), text...)
		case f.kind == reflect.Float32 && *(*float32)(field) == 0, f.kind == reflect.Float64 && *(*float64)(field) == 0:
			scratch = append(scratch, "\x00\x00\x00\x00\x00\x00\x00\x00"[:f.size]...)
		default:
			scratch = append(scratch, unsafe.Slice((*byte)(field), f.size)...)
		}
	}
	return scratch
}

// Decode returns the key that data encodes. It does not retain data.
func (k *Key[T]) Decode(data []byte) (T, error) {
	if k.isDirect {
		return k.direct.Decode(data)
	}
	var key, zero T
	remainder := data
	for _, f := range k.fields {
		size, prefixSize := uint64(f.size), 0
		if f.kind == reflect.String {
			if size, prefixSize = binary.Uvarint(remainder); prefixSize <= 0 {
				return zero, newKeyError[T](data)
			}
		}
		remainder = remainder[prefixSize:]
		if size > uint64(len(remainder)) {
			return zero, newKeyError[T](data)
		}
		if field := unsafe.Add(unsafe.Pointer(&key), f.offset); f.kind == reflect.String {
			*(*string)(field) = string(remainder[:size])
		} else {
			copy(unsafe.Slice((*byte)(field), size), remainder)
		}
		remainder = remainder[size:]
	}
	if len(remainder) > 0 {
		return zero, newKeyError[T](data)
	}
	return key, nil
}

func newKeyError[T any](data []byte) error {
	return fmt.Errorf("the stored key of %d bytes does not encode type %v", len(data), reflect.TypeFor[T]())
}
