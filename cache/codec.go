package cache

import (
	"bytes"
	"encoding"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// A Codec converts values of type T to and from bytes. It must be safe for
// concurrent use.
type Codec[T any] interface {
	// Append appends the encoding of value to dst.
	Append(dst []byte, value T) ([]byte, error)

	// Decode returns the value that data encodes. It must not retain data.
	Decode(data []byte) (T, error)
}

// JSON returns a codec with the rules of [encoding/json], except that invalid UTF-8
// is an error: replacing it would change a value, or make two keys collide.
func JSON[T any]() Codec[T] { return jsonCodec[T]{} }

type jsonCodec[T any] struct{}

var jsonOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.AllowInvalidUTF8(false))

func (jsonCodec[T]) Append(dst []byte, value T) ([]byte, error) {
	data, err := json.Marshal(&value, jsonOptions) // a pointer also finds methods with a pointer receiver
	return append(dst, data...), err
}

func (jsonCodec[T]) Decode(data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value, jsonOptions)
	return value, err
}

// Binary returns a codec that uses the MarshalBinary and UnmarshalBinary methods
// of T, as in Binary[time.Time]().
func Binary[T any, P binaryPointer[T]]() Codec[T] { return binaryCodec[T, P]{} }

type binaryPointer[T any] interface {
	*T
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

type binaryCodec[T any, P binaryPointer[T]] struct{}

func (binaryCodec[T, P]) Append(dst []byte, value T) ([]byte, error) {
	data, err := P(&value).MarshalBinary()
	return append(dst, data...), err
}

// Decode passes a copy, because some UnmarshalBinary methods retain their argument.
func (binaryCodec[T, P]) Decode(data []byte) (value T, err error) {
	err = P(&value).UnmarshalBinary(bytes.Clone(data))
	return value, err
}
