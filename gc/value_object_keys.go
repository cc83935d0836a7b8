package gc

import (
	"math/bits"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
)

// A keyList has the keys of an Object, in one array with no references:
//
//	a tag for each index | a hash index, if capacity > maxScannedKeys | text, if there are long keys
//
// A tag is that of computeTag, except that a long key has the offset of its text in its
// low bits. The text area has the number of words in use, and then each length and text.
//
// Keys are only appended, so Objects can share a list of which each uses a prefix. A list
// with a hash index is shared only if it is full.
type keyList struct {
	ref      object.Ref
	words    []keyWord
	capacity int // that of its Objects
}

type keyWord uint64

const (
	maxScannedKeys = 16

	textOffsetMask = object.MaxLength / object.WordSize

	// Neither is the tag of a key.
	unusedTag keyWord = 0
	erasedTag keyWord = (maxInlineKeyLength + 1) << 56
)

// load makes k the list r. Returning a struct of this size would copy it with loads that
// are wider than its stores, which stalls the processor.
func (k *keyList) load(s *Scope, r object.Ref, capacity int) {
	if r == 0 {
		*k = keyList{}
		return
	}
	text := inlineText(sliceText, s, r)
	k.ref, k.capacity = r, capacity
	k.words = unsafe.Slice((*keyWord)(unsafe.Pointer(unsafe.SliceData(text))), uint(len(text))/object.WordSize)
}

// newKeyList returns an empty list that has textSize words for long keys.
func newKeyList(s *Scope, capacity, textSize int) keyList {
	wordCount := capacity + computeHashIndexLength(capacity)/2
	if textSize > 0 {
		wordCount += 1 + textSize
	}
	words := MakeSlice[keyWord](s, wordCount)
	return keyList{words.ref, words.Peek(s), capacity}
}

func computeHashIndexLength(capacity int) int {
	if capacity <= maxScannedKeys {
		return 0
	}
	return 1 << bits.Len(uint(capacity+capacity/2))
}

// computeTextSize returns the number of words that a key of length bytes takes in the text area.
func computeTextSize(length int) int {
	if length <= maxInlineKeyLength {
		return 0
	}
	return 1 + object.RoundUpToWord(length)/object.WordSize
}

// peekHashIndex returns an open-addressed table. An entry is 0, or one more than the
// index of a key, with the bits of its hash that did not choose the entry above that.
func (k *keyList) peekHashIndex() []uint32 {
	return unsafe.Slice((*uint32)(unsafe.Pointer(&k.words[k.capacity])), computeHashIndexLength(k.capacity))
}

func (k *keyList) peekLongText(tag keyWord) []byte {
	text := k.words[tag&textOffsetMask:]
	return unsafe.Slice((*byte)(unsafe.Pointer(&text[1])), text[0])
}

// peekText returns the key at index, which may be in buffer.
func (k *keyList) peekText(index int, buffer *[8]byte) []byte {
	if tag := k.words[index]; tag >= longKeyTag {
		return k.peekLongText(tag)
	}
	return decodeShortTag(uint64(k.words[index]), buffer)
}

// hasKeyAt reports whether the key at index is key, for which computeTag returned tag.
func (k *keyList) hasKeyAt(index int, key string, tag uint64) bool {
	stored := k.words[index]
	if tag < longKeyTag {
		return stored == keyWord(tag)
	}
	return stored^keyWord(tag) <= textOffsetMask && string(k.peekLongText(stored)) == key
}

// find returns the index of key among the first length keys, or -1.
func (k *keyList) find(key string, tag uint64, length int) int {
	if k.capacity > maxScannedKeys {
		index, _ := k.probe(key, tag)
		return index
	}
	for index := range length {
		if k.hasKeyAt(index, key, tag) {
			return index
		}
	}
	return -1
}

// probe returns the index of key, or -1, and the entry of the hash index for it.
func (k *keyList) probe(key string, tag uint64) (index int, entry *uint32) {
	entries, hash := k.peekHashIndex(), hashTag(tag)
	mask := uint32(len(entries) - 1)
	for i := hash; ; i++ {
		entry = &entries[i&mask]
		index = int(*entry&mask) - 1
		if index < 0 || *entry^hash <= mask && k.hasKeyAt(index, key, tag) {
			return index, entry
		}
	}
}

func hashTag(tag uint64) uint32 { return uint32(hashWord(tag, hashSecrets[1])) }

// tryAppend makes key the one at index, if that needs no more space and changes no other
// Object's keys. deletedIndex is an earlier index of key, or -1.
func (k *keyList) tryAppend(index int, key string, tag uint64, deletedIndex int) bool {
	switch {
	case deletedIndex >= 0 && k.capacity <= maxScannedKeys:
		return false
	case k.words[index] != unusedTag:
		return k.hasKeyAt(index, key, tag)
	}
	stored, hashIndexLength := keyWord(tag), computeHashIndexLength(k.capacity)
	if size := computeTextSize(len(key)); size > 0 {
		start := k.capacity + hashIndexLength/2
		if start == len(k.words) || start+1+int(k.words[start])+size > len(k.words) {
			return false
		}
		offset := keyWord(start+1) + k.words[start]
		k.words[start] += keyWord(size)
		k.words[offset], stored = keyWord(len(key)), stored&^textOffsetMask|offset
		copy(k.peekLongText(stored), key)
	}
	if hashIndexLength > 0 {
		_, entry := k.probe(key, tag)
		*entry = hashTag(tag)&^uint32(hashIndexLength-1) | uint32(index+1)
	}
	if deletedIndex >= 0 {
		k.words[deletedIndex] = erasedTag
	}
	k.words[index] = stored
	return true
}

// extendKeyList returns a list of the keys of old that are not deleted, followed by key.
func extendKeyList(s *Scope, old *members, capacity int, key string, tag uint64) object.Ref {
	isShareable := capacity <= maxScannedKeys && old.count == len(old.values)
	request := keyListRequest{old.keys.ref, tag, uint32(old.count), uint32(capacity)}
	if isShareable {
		var cached keyList
		cached.loadCached(s, request)
		if cached.ref != 0 && cached.hasKeyAt(old.count, key, tag) {
			return cached.ref
		}
	}

	var buffer [8]byte
	textSize := computeTextSize(len(key))
	for i, v := range old.values {
		if v != deletedMember {
			textSize += computeTextSize(len(old.keys.peekText(i, &buffer)))
		}
	}
	if textSize > 0 && capacity > maxScannedKeys {
		textSize = max(2*textSize, capacity/2) // so that rebuilds take amortized constant time
	}
	keys, count := newKeyList(s, capacity, textSize), 0
	for i, v := range old.values {
		if v != deletedMember {
			name := viewAsString(old.keys.peekText(i, &buffer))
			keys.tryAppend(count, name, computeTag(name), -1)
			count++
		}
	}
	keys.tryAppend(count, key, tag, -1)
	if isShareable {
		s.state.heap.keyLists.add(request, keys.ref)
	}
	return keys.ref
}

// findOrBuildKeyList returns a full list of names and -1, or the index of a repeated name.
func findOrBuildKeyList(s *Scope, names []string) (list object.Ref, duplicateIndex int) {
	if len(names) == 0 {
		return 0, -1
	}
	request, textSize := keyListRequest{length: uint32(len(names)), capacity: uint32(len(names))}, 0
	for _, name := range names {
		request.tag = foldProduct(request.tag^computeTag(name), hashSecrets[1])
		textSize += computeTextSize(len(name))
	}
	var cached keyList
	cached.loadCached(s, request)
	if cached.ref != 0 && cached.hasKeys(names) {
		return cached.ref, -1
	}

	keys := newKeyList(s, len(names), textSize)
	for i, name := range names {
		tag := computeTag(name)
		if keys.find(name, tag, i) >= 0 {
			return 0, i
		}
		keys.tryAppend(i, name, tag, -1)
	}
	s.state.heap.keyLists.add(request, keys.ref)
	return keys.ref, -1
}

func (k *keyList) hasKeys(names []string) bool {
	var buffer [8]byte
	for i, name := range names {
		if string(k.peekText(i, &buffer)) != name {
			return false
		}
	}
	return true
}

// A keyListCache has the lists that were built since the last collection, so that Objects
// can share them. It is not a root: whatever moves or frees objects must clear it.
type keyListCache map[keyListRequest]object.Ref

// A keyListRequest is for the first length keys of parent, followed by the key with the
// given tag. If length equals capacity, tag is a hash of all the keys instead.
type keyListRequest struct {
	parent           object.Ref
	tag              uint64
	length, capacity uint32
}

func (c *keyListCache) add(request keyListRequest, list object.Ref) {
	const maxLength = 448
	if *c == nil {
		*c = keyListCache{}
	} else if len(*c) == maxLength {
		clear(*c)
	}
	(*c)[request] = list
}

func (k *keyList) loadCached(s *Scope, request keyListRequest) {
	k.load(s, s.loadWeakTarget(s.requireWriter().keyLists[request]), int(request.capacity))
}
