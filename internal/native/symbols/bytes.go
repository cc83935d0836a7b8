package symbols

import (
	"bytes"
	"encoding/binary"
)

// These functions return zero values for an offset that is out of range, so that a corrupt
// file cannot cause a panic.

type integer interface {
	int | int64 | uint32 | uint64
}

func skipBytes[T integer](data []byte, count T) []byte {
	return data[min(uint64(count), uint64(len(data))):]
}

func readUint32[T integer](data []byte, offset T) uint32 {
	data = skipBytes(data, offset)
	if len(data) < 4 {
		return 0
	}
	return binary.LittleEndian.Uint32(data)
}

func readUint64[T integer](data []byte, offset T) uint64 {
	data = skipBytes(data, offset)
	if len(data) < 8 {
		return 0
	}
	return binary.LittleEndian.Uint64(data)
}

func readCString[T integer](data []byte, offset T) string {
	text, _, _ := bytes.Cut(skipBytes(data, offset), []byte{0})
	return string(text)
}
