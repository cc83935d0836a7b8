package graph

// Some objects can be recognized without a reference that has a type.

import (
	"math/bits"
	"reflect"
	"strings"

	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/godump/release"
)

var untypedMap = &gotype.Type{Name: UntypedPrefix + " map)", Kind: reflect.Map, Size: wordSize, HasPointers: true}

// recognizeView returns the view that p's target has by its own contents, or noRank.
func (l *loader) recognizeView(p pointer) (view, rank) {
	if t := l.findClosureType(l.objects[p.target].firstWord); t != nil {
		return view{typ: t, form: valueForm}, probableRank
	}
	start := l.findDataStart(p)
	if t := l.recognizeMap(l.findOnlyPointer(p.target, release.MapHeaderSize, release.MapDirectory)); t != nil {
		return l.inferContainerView(p, view{typ: t, form: mapForm})
	}
	if t := l.recognizeMap(p); t != nil { // its header is on a stack
		return l.inferContainerView(p, view{typ: t, form: directoryForm, start: start})
	}
	if v, isFound := l.readHeaderView(p, start, reference{}); isFound {
		return v, headerRank
	}
	return view{}, noRank
}

// findOnlyPointer returns the pointer of n if n has the given size, and one pointer, at offset.
func (l *loader) findOnlyPointer(n Node, size, offset uint64) pointer {
	if pointers := l.listPointers(n); len(pointers) == 1 && pointers[0].offset() == offset && l.findSize(n) == size {
		return pointers[0]
	}
	return pointer{}
}

// recognizeMap returns a map's type if p leads to its directory, or to a group with a malloc header.
func (l *loader) recognizeMap(p pointer) *gotype.Type {
	if p.target == Root {
		return nil
	}
	table := Root
	if tables := l.listPointers(p.target); len(tables) > 0 && tables[0].offset() == uint64(p.interior) {
		table = tables[0].target
		if p = l.findOnlyPointer(table, release.MapTableSize, release.MapTableGroup); p.target == Root {
			return nil
		}
	}
	if group := l.findType(l.objects[p.target].firstWord); l.findDataStart(p) > 0 && strings.HasPrefix(group.Name, release.MapGroupPrefix) {
		if l.mapTypes[group] == nil {
			l.mapTypes[group] = gotype.NewMap(group)
		}
		return l.mapTypes[group]
	}
	if table != Root && l.isMapTable(table) {
		return untypedMap
	}
	return nil
}

// isMapTable reports whether the counts in n agree as those of a map's table do.
func (l *loader) isMapTable(n Node) bool {
	var table [release.MapTableSize]byte
	l.readObject(table[:], n, 0)
	capacity, groupCount := uint64(byteOrder.Uint16(table[release.MapTableCapacity:])), byteOrder.Uint64(table[release.MapTableGroupMask:])+1
	return bits.OnesCount64(capacity) == 1 && capacity == groupCount*release.MapGroupSlotCount
}
