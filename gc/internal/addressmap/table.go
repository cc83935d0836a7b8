// Package addressmap records which objects a traversal has visited, without writing to them.
package addressmap

import (
	"math/bits"
	"slices"
)

// Granularity is the number of consecutive addresses that share a slot. It is the size of
// the smallest object in a collected heap.
const Granularity = 16

const (
	chunkLength        = 64 // slots
	chunkSpan          = Granularity * chunkLength
	minDirectoryLength = 16
)

// A Table has a slot for each address. Only chunks of slots are hashed, so objects that are
// adjacent in memory have adjacent slots, and a traversal keeps the locality of its data.
// Call Reset before its first use.
type Table[V uint32 | ~uint64] struct {
	recent    [16]recentChunk[V] // direct-mapped
	directory []directoryEntry   // open-addressed; a power of two
	shift     uint8              // from a hash to an index of directory
	keys      []uintptr          // of chunks
	chunks    [][chunkLength]V
}

type recentChunk[V any] struct {
	key   uintptr
	slots *[chunkLength]V
}

type directoryEntry struct {
	key        uintptr // 0 if the entry is empty; no object is in the first page
	chunkIndex int
}

// Reset empties t in constant time, and keeps its memory.
func (t *Table[V]) Reset() {
	t.keys, t.chunks = t.keys[:0], t.chunks[:0]
	clear(t.recent[:])
	t.rebuildDirectory(minDirectoryLength)
}

// GetSlot returns the slot of address, which is initially 0. The pointer is valid until the next call.
func (t *Table[V]) GetSlot(address uintptr) *V {
	if slot := t.FindRecentSlot(address); slot != nil {
		return slot
	}
	key := address / chunkSpan
	entry := t.findEntry(key)
	if entry.key == 0 {
		entry = t.addChunk(key)
	}
	t.recent[key%uintptr(len(t.recent))] = recentChunk[V]{key, &t.chunks[entry.chunkIndex]}
	return t.FindRecentSlot(address)
}

// FindRecentSlot is the part of GetSlot that can be inlined. It returns nil unless that has
// recently been called for a nearby address.
func (t *Table[V]) FindRecentSlot(address uintptr) *V {
	if recent := &t.recent[address/chunkSpan%uintptr(len(t.recent))]; recent.key == address/chunkSpan {
		return &recent.slots[address/Granularity%chunkLength]
	}
	return nil
}

// findEntry returns the entry of key, or the empty one where it belongs.
func (t *Table[V]) findEntry(key uintptr) *directoryEntry {
	for index := int(uint64(key) * 0x9E3779B97F4A7C15 >> (t.shift % 64)); ; index = (index + 1) & (len(t.directory) - 1) {
		if entry := &t.directory[index]; entry.key == key || entry.key == 0 {
			return entry
		}
	}
}

func (t *Table[V]) addChunk(key uintptr) *directoryEntry {
	if 2*len(t.keys) >= len(t.directory) {
		t.rebuildDirectory(4 * len(t.directory))
	}
	if len(t.chunks) == cap(t.chunks) { // they are about to move
		clear(t.recent[:])
	}
	entry := t.findEntry(key)
	*entry = directoryEntry{key, len(t.keys)}
	t.keys, t.chunks = append(Reserve(t.keys), key), append(Reserve(t.chunks), [chunkLength]V{})
	return entry
}

func (t *Table[V]) rebuildDirectory(length int) {
	t.directory, t.shift = slices.Grow(t.directory[:0], length)[:length], uint8(64-bits.TrailingZeros(uint(length)))
	clear(t.directory)
	for index, key := range t.keys {
		*t.findEntry(key) = directoryEntry{key, index}
	}
}

// Reserve returns list with capacity for one more element. It doubles the capacity, whereas
// append adds a quarter to a long slice, and so copies each element four times on average.
func Reserve[E any](list []E) []E {
	if len(list) < cap(list) {
		return list
	}
	return append(make([]E, 0, 2*len(list)+4), list...)
}
