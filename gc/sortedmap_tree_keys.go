package gc

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
)

// The key array of a node is a []K if the keys are numbers, and a textBlock if they are strings.

// isText reports whether K is a string type. It is a constant in each instantiation.
func isText[K cmp.Ordered]() bool {
	var key K
	return unsafe.Sizeof(key) > object.WordSize
}

// castKey converts between K and string, if isText[K].
func castKey[To, From any](key From) To { return *(*To)(unsafe.Pointer(&key)) }

// castKeys converts a []K to a []string, if isText[K].
func castKeys[K cmp.Ordered](keys []K) []string { return *(*[]string)(unsafe.Pointer(&keys)) }

func countIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// countSmaller returns the number of sorted keys that are less than key. Each step
// compares three, with no branch on the results, so that their cache misses overlap.
func countSmaller[K cmp.Ordered](keys []K, key K) int {
	if len(keys) < 4 {
		count := 0
		for _, stored := range keys {
			count += countIf(cmp.Less(stored, key))
		}
		return count
	}
	// The result is from start to start+length, which is at most len(keys).
	first, start, length := unsafe.Pointer(&keys[0]), 0, len(keys)
	countSmallerAt := func(index int) int {
		return countIf(cmp.Less(*(*K)(unsafe.Add(first, index*int(unsafe.Sizeof(key)))), key))
	}
	for length >= 4 {
		quarter := length >> 2
		start += quarter * (countSmallerAt(start+quarter-1) + countSmallerAt(start+2*quarter-1) + countSmallerAt(start+3*quarter-1))
		length -= 3 * quarter
	}
	start = min(start, len(keys)-3)
	return start + countSmallerAt(start) + countSmallerAt(start+1) + countSmallerAt(start+2)
}

func (n *node[K, V]) peekNumbers(s *Scope) []K {
	return unsafe.Slice((*K)(s.peek(n.keys)), uint32(n.count))
}

func (n *node[K, V]) peekTextBlock(s *Scope) textBlock {
	return textBlock{inlineText(sliceText, s, n.keys), int(n.count), int(n.capacity)}
}

// findKey returns the number of n's keys that are less than key, and whether the next equals it.
// n must not be empty.
func (n *node[K, V]) findKey(s *Scope, key K) (index int, found bool) {
	if isText[K]() {
		block := n.peekTextBlock(s)
		return block.find(castKey[string](key))
	}
	keys := unsafe.Slice((*K)(s.peek(n.keys)), uint32(n.count))
	if cmp.Less(keys[len(keys)-1], key) { // keys are often added in ascending order
		return len(keys), false
	}
	index = countSmaller(keys, key)
	return index, !cmp.Less(key, keys[index])
}

// appendKeys appends Go copies of n's keys to keys.
func (n *node[K, V]) appendKeys(s *Scope, keys []K) []K {
	if !isText[K]() {
		return append(keys, n.peekNumbers(s)...)
	}
	block := n.peekTextBlock(s)
	decoder := keyDecoder{arena: textArena{chunk: make([]byte, block.count*len(block.prefix())+len(block.bytes))}}
	decoder.load(&block)
	for i := range block.count {
		keys = append(keys, castKey[K](decoder.decodeKey(i)))
	}
	return keys
}

func newKeyArray[K cmp.Ordered, V any](s *Scope, size int) (object.Ref, []byte) {
	size = object.RoundUpToWord(size)
	r, address := s.allocateArray(lookUpHeader[treeKeyWord[K, V]](), object.WordSize, size/object.WordSize, movable, false)
	return r, (address + object.WordSize).Bytes(size)
}

// buildKeys returns a key array for the sorted keys.
func buildKeys[K cmp.Ordered, V any](s *Scope, keys []K, capacity int) object.Ref {
	if !isText[K]() {
		r, bytes := newKeyArray[K, V](s, capacity*sizeOf[K]())
		copy(unsafe.Slice((*K)(unsafe.Pointer(&bytes[0])), capacity), keys)
		return r
	}
	texts := castKeys(keys)
	prefix, tailsSize := findCommonPrefix(texts[0], texts[len(texts)-1]), 0
	for _, text := range texts {
		if len(text) > maxSortedKeyLength {
			s.state.heap.unwind(s.state.heap.newAllocError(0, fmt.Errorf("%w: a SortedMap's key has %d bytes, and the limit is 16 MiB", ErrInvalid, len(text))))
		}
		tailsSize += computeTailSize(text[len(prefix):])
	}
	block := textBlock{capacity: capacity}
	r, bytes := newKeyArray[K, V](s, block.computeTextOffset()+len(prefix)+tailsSize+estimateSpareSize(tailsSize, len(keys), capacity))
	block.bytes = bytes
	*block.header() = textBlockHeader{uint32(len(prefix)), uint32(len(prefix))}
	copy(block.text(), prefix)
	for i, text := range texts {
		block.storeSuffix(i, text[len(prefix):])
	}
	return r
}

// growKeys returns a copy of n's key array that has a larger capacity.
func (n *node[K, V]) growKeys(s *Scope, capacity int) object.Ref {
	if !isText[K]() {
		return buildKeys[K, V](s, n.peekNumbers(s), capacity)
	}
	old, grown := n.peekTextBlock(s), textBlock{count: int(n.count), capacity: capacity}
	text := old.text()[:old.header().textLength]
	r, bytes := newKeyArray[K, V](s, grown.computeTextOffset()+len(text)+estimateSpareSize(len(text)-len(old.prefix()), old.count, capacity))
	grown.bytes = bytes
	*grown.header() = *old.header()
	copy(grown.heads(), old.heads())
	copy(grown.tailOffsets(), old.tailOffsets())
	copy(grown.text(), text)
	return r
}

// tryInsertKey inserts key at index, unless it does not fit n's prefix or text area.
// n must have spare capacity. The caller increments its count.
func (n *node[K, V]) tryInsertKey(s *Scope, index int, key K) bool {
	if !isText[K]() {
		keys := unsafe.Slice((*K)(s.peek(n.keys)), uint32(n.count)+1)
		if index < len(keys)-1 {
			copy(keys[index+1:], keys[index:])
		}
		keys[index] = key
		return true
	}
	block, text := n.peekTextBlock(s), castKey[string](key)
	suffix, hasPrefix := strings.CutPrefix(text, block.prefix())
	if !hasPrefix || len(text) > maxSortedKeyLength || int(block.header().textLength)+computeTailSize(suffix) > len(block.text()) {
		return false
	}
	block.moveKeys(index+1, index)
	block.storeSuffix(index, suffix)
	return true
}

// removeKey removes the key at index. The caller decrements n's count.
func (n *node[K, V]) removeKey(s *Scope, index int) {
	if isText[K]() {
		block := n.peekTextBlock(s)
		block.moveKeys(index, index+1)
		return
	}
	keys := n.peekNumbers(s)
	copy(keys[index:], keys[index+1:])
}

// A textBlock is the string keys of a node:
//
//	textBlockHeader | a head for each key | a tail offset for each key | the common prefix | tails
//
// A head is the first seven bytes after the prefix, and then their number, or hasTail if
// there are more. Heads compare as their keys do, so a search rarely reads a tail. A tail
// is the remaining bytes, after their number as a varint.
type textBlock struct {
	bytes           []byte
	count, capacity int
}

type textBlockHeader struct {
	prefixLength uint32
	textLength   uint32 // of the prefix and the tails, including those of deleted keys
}

const (
	headLength = 7
	hasTail    = headLength + 1

	maxSortedKeyLength = 16 << 20 // so that the text of a node has 32-bit offsets
)

func (b *textBlock) header() *textBlockHeader {
	return (*textBlockHeader)(unsafe.Pointer(unsafe.SliceData(b.bytes)))
}

func (b *textBlock) heads() []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(&b.bytes[8])), uint32(b.capacity))
}

func (b *textBlock) tailOffsets() []uint32 {
	return unsafe.Slice((*uint32)(unsafe.Pointer(&b.bytes[8+8*b.capacity])), uint32(b.capacity))
}

func (b *textBlock) computeTextOffset() int { return 8 + (8+4)*b.capacity }
func (b *textBlock) text() []byte           { return b.bytes[b.computeTextOffset():] }
func (b *textBlock) prefix() string         { return viewAsString(b.text()[:b.header().prefixLength]) }

// sliceTail returns the tail that text starts with.
func sliceTail(text []byte) []byte {
	length, size := uint64(text[0]), 1
	if length >= 0x80 {
		length, size = binary.Uvarint(text)
	}
	return text[size:][:length]
}

func computeHead(suffix string) uint64 {
	if len(suffix) > headLength {
		return binary.BigEndian.Uint64([]byte(suffix[:8]))&^0xFF | hasTail
	}
	head := uint64(len(suffix))
	for i := range len(suffix) {
		head |= uint64(suffix[i]) << ((56 - 8*i) & 63)
	}
	return head
}

func computeTailSize(suffix string) int {
	if len(suffix) <= headLength {
		return 0
	}
	length := len(suffix) - headLength
	return (bits.Len(uint(length))+6)/7 + length
}

// estimateSpareSize returns the bytes that the tails of the keys from count to capacity may need.
func estimateSpareSize(tailsSize, count, capacity int) int {
	const maxSpareSize = 64 << 10
	if count == capacity {
		return 0
	}
	return min((tailsSize+count-1)/count*(capacity-count+1), maxSpareSize)
}

func findCommonPrefix(a, b string) string {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return a[:length]
}

func (b *textBlock) find(key string) (index int, found bool) {
	suffix, hasPrefix := strings.CutPrefix(key, b.prefix())
	if !hasPrefix {
		return b.count * countIf(key > b.prefix()), false
	}
	head, heads := computeHead(suffix), b.heads()[:b.count]
	index = countSmaller(heads, head)
	if found = index < len(heads) && heads[index] == head; !found || len(suffix) <= headLength {
		return index, found
	}
	end := index + 1
	if end < len(heads) && heads[end] == head {
		end = countSmaller(heads, head+1)
	}
	for index < end {
		middle := (index + end) / 2
		switch strings.Compare(viewAsString(sliceTail(b.text()[b.tailOffsets()[middle]:])), suffix[headLength:]) {
		case 0:
			return middle, true
		case -1:
			index = middle + 1
		default:
			end = middle
		}
	}
	return index, false
}

// moveKeys moves the keys from index from on, to start at index to.
func (b *textBlock) moveKeys(to, from int) {
	copy(b.heads()[to:], b.heads()[from:b.count])
	copy(b.tailOffsets()[to:], b.tailOffsets()[from:b.count])
}

// storeSuffix sets the key at index. Its tail must fit.
func (b *textBlock) storeSuffix(index int, suffix string) {
	b.heads()[index] = computeHead(suffix)
	if header := b.header(); len(suffix) > headLength {
		spare := b.text()[header.textLength:]
		size := binary.PutUvarint(spare, uint64(len(suffix)-headLength))
		b.tailOffsets()[index] = header.textLength
		header.textLength += uint32(size + copy(spare[size:], suffix[headLength:]))
	}
}

// A keyDecoder copies the keys of a textBlock to Go's heap.
type keyDecoder struct {
	heads        []uint64
	tailOffsets  []uint32
	text         []byte
	prefixLength int
	arena        textArena
}

func (d *keyDecoder) load(b *textBlock) {
	d.heads, d.tailOffsets, d.text, d.prefixLength = b.heads(), b.tailOffsets(), b.text(), len(b.prefix())
}

func (d *keyDecoder) decodeKey(index int) string {
	head, tail := d.heads[index], d.text[:0]
	if uint8(head) == hasTail {
		tail = sliceTail(d.text[d.tailOffsets[index]:])
	}
	key := d.arena.reserve(d.prefixLength + headLength + len(tail) + shortCopyLength)
	copyWithExcess(key, d.text[:d.prefixLength])
	binary.BigEndian.PutUint64(key[d.prefixLength:], head)
	length := d.prefixLength + min(int(uint8(head)), headLength)
	copyWithExcess(key[length:], tail)
	return d.arena.commit(length + len(tail))
}

const shortCopyLength = 16

// copyWithExcess copies source, and saves the call for a short one by copying some of its capacity too.
func copyWithExcess(destination, source []byte) {
	if len(source) <= shortCopyLength && cap(source) >= shortCopyLength {
		*(*[shortCopyLength]byte)(destination) = [shortCopyLength]byte(source[:shortCopyLength])
	} else {
		copy(destination, source)
	}
}
