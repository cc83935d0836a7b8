package gc

import (
	"encoding/binary"
	"hash/maphash"
	"unsafe"
)

// A textKey of up to seven bytes is all in its tag, so it needs no object and a
// lookup touches nothing else. A longer one's tag is its hash, so that growing
// the map does not have to read it.
type textKey struct {
	tag  uint64 // the top byte is the length, or longKeyTag
	text String `layout:"inline"`
}

const (
	maxInlineKeyLength = 7
	longKeyTag         = 0xFF << 56

	// Up to this length, four loads and two products are faster than a call of maphash.
	maxFoldedKeyLength = 32
)

func computeTag(key string) uint64 {
	switch n := len(key); {
	case n > maxFoldedKeyLength:
		return maphash.String(hashSeed, key) | longKeyTag
	case n > maxInlineKeyLength: // the words overlap, and cover the key with no branch on its length
		inner := computeInnerOffset(key)
		outerHash := foldProduct(loadWordAt(key, 0)^hashSecrets[0], loadWordAt(key, n-8)^hashSecrets[1])
		innerHash := foldProduct(loadWordAt(key, inner)^hashSecrets[2], loadWordAt(key, n-8-inner)^hashSecrets[3])
		return (outerHash + innerHash + uint64(n)) | longKeyTag
	case n >= 4: // the two halves overlap
		return loadFourBytes(key) | loadFourBytes(key[n-4:])<<(8*(n-4)&63) | uint64(n)<<56
	case n > 0:
		return uint64(key[0]) | uint64(key[n/2])<<(8*(n/2)&63) | uint64(key[n-1])<<(8*(n-1)&63) | uint64(n)<<56
	default:
		return 1 // 0 is unusedTag
	}
}

// isSameFoldedText reports whether stored equals key, whose length is one that computeTag
// folds. Unlike ==, it has no branch on the length.
func isSameFoldedText(stored []byte, key string) bool {
	if len(stored) != len(key) {
		return false
	}
	text, last, inner := viewAsString(stored), len(key)-8, computeInnerOffset(key)
	return (loadWordAt(text, 0)^loadWordAt(key, 0))|(loadWordAt(text, last)^loadWordAt(key, last))|
		(loadWordAt(text, inner)^loadWordAt(key, inner))|(loadWordAt(text, last-inner)^loadWordAt(key, last-inner)) == 0
}

// computeInnerOffset returns 8 if the first and last words of key do not cover it, and otherwise 0.
func computeInnerOffset(key string) int { return int(uint(len(key)-1) / 16 * 8) }

// loadWordAt returns the eight bytes of text from offset on, which must be within it.
func loadWordAt(text string, offset int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), offset))[:])
}

func loadFourBytes(text string) uint64 {
	_ = text[3]
	return uint64(uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24)
}

// peekText returns the key's text, which may be in buffer.
func (k textKey) peekText(s *Scope, buffer *[8]byte) []byte {
	if k.tag >= longKeyTag {
		return k.text.Peek(s)
	}
	return decodeShortTag(k.tag, buffer)
}

func decodeShortTag(tag uint64, buffer *[8]byte) []byte {
	binary.LittleEndian.PutUint64(buffer[:], tag)
	return buffer[:buffer[7]]
}
