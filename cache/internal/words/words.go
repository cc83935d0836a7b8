// Package words handles short strings as machine words. Its functions inline, so a
// key of 8 to 16 bytes is hashed, compared and copied without a call.
package words

import "unsafe"

// A Pair is the first and the last 8 bytes of a string, which may overlap.
type Pair struct{ First, Last uint64 }

// IsPair reports whether a [Pair] covers a string of the given length.
func IsPair(length int) bool { return uint(length-8) <= 8 }

// LoadPair returns the pair of s, whose length must satisfy [IsPair]. It relies on
// unaligned access, which every 64-bit port of Go permits.
func LoadPair(s string) Pair {
	data := unsafe.Pointer(unsafe.StringData(s))
	return Pair{*(*uint64)(data), *(*uint64)(unsafe.Add(data, len(s)-8))}
}

// Equal returns a == b.
func Equal(a, b string) bool {
	if len(a) != len(b) || !IsPair(len(a)) {
		return a == b
	}
	return LoadPair(a) == LoadPair(b)
}

// Copy copies source to destination, which must have the same length.
func Copy(destination []byte, source string) {
	if !IsPair(len(source)) {
		copy(destination, source)
		return
	}
	data, pair := unsafe.Pointer(unsafe.SliceData(destination)), LoadPair(source)
	*(*uint64)(data), *(*uint64)(unsafe.Add(data, len(source)-8)) = pair.First, pair.Last
}

const (
	blockSize = 16

	// Above maxAppendLength, the runtime's wider copy is faster than AppendBlocks.
	maxAppendLength = 256
)

// The block at byte n of prefixMasks clears the last n bytes.
var prefixMasks = [2]Pair{{^uint64(0), ^uint64(0)}}

// CanAppendBlocks reports whether [AppendBlocks] can append length bytes to dst.
func CanAppendBlocks(dst []byte, length int) bool {
	return uint(length-1) < maxAppendLength && len(dst)+length+blockSize-1 <= cap(dst)
}

// AppendBlocks is append in blocks of 16 bytes. It reads up to 15 bytes after
// source, which must be readable, and writes as many zeros to dst's spare capacity.
//
// No store's address depends on len(source). If that length is waiting for a cache
// miss, a CPU with speculative store bypass disabled, as in many VMs, can therefore
// still start later loads.
func AppendBlocks(dst, source []byte) []byte {
	to, from := unsafe.Add(unsafe.Pointer(unsafe.SliceData(dst)), len(dst)), unsafe.Pointer(unsafe.SliceData(source))
	i := 0
	for ; i < len(source); i += blockSize {
		*(*[blockSize]byte)(unsafe.Add(to, i)) = *(*[blockSize]byte)(unsafe.Add(from, i))
	}
	// The bytes after source belong to another entry.
	last, mask := (*Pair)(unsafe.Add(to, i-blockSize)), (*Pair)(unsafe.Add(unsafe.Pointer(&prefixMasks), i-len(source)))
	last.First &= mask.First
	last.Last &= mask.Last
	return dst[:len(dst)+len(source)]
}
