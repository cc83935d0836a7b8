package heapfile

import (
	"math"

	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

// nominalTypeSize is the nominal size of a definition. Its encoding has at least two bytes.
const nominalTypeSize = 2 * MaxExpansion

func hasFields(k heaptype.Kind) bool { return k == heaptype.Struct || k == heaptype.Value }
func hasElem(k heaptype.Kind) bool {
	return k == heaptype.Array || k.IsReference() && k != heaptype.String
}

// WriteType writes the index of t. At its first use, it also writes the definitions of t and
// of the new types that t refers to.
func (w *Writer) WriteType(t *heaptype.Type) {
	firstNewIndex := len(w.types)
	w.WriteUint(uint64(w.indexType(t) + 1))
	if len(w.types) == firstNewIndex {
		return
	}
	if len(w.types) > maxTypeCount {
		Failf("gc: cannot save more than %d types in one file", maxTypeCount)
	}
	w.WriteUint(uint64(len(w.types) - firstNewIndex))
	w.Reserve(len(w.types)-firstNewIndex, nominalTypeSize)
	for _, newType := range w.types[firstNewIndex:] {
		w.writeDefinition(newType)
	}
}

// indexType returns the index of t, after assigning one to each type that it reaches.
func (w *Writer) indexType(t *heaptype.Type) int {
	index, isKnown := w.typeIndexes[t]
	if isKnown {
		return index
	}
	index = len(w.types)
	w.types, w.typeIndexes[t] = append(w.types, t), index
	for _, field := range t.Fields {
		w.indexType(field.Type)
	}
	if t.Kind.IsMap() {
		w.indexType(t.Key)
	}
	if hasElem(t.Kind) {
		w.indexType(t.Elem)
	}
	return index
}

func (w *Writer) writeDefinition(t *heaptype.Type) {
	writeName := func(name string) { w.WriteText([]byte(name[:min(len(name), maxNameLength)])) }
	w.WriteUint(uint64(t.Kind))
	writeName(t.Name)
	switch {
	case t.Kind == heaptype.Array:
		w.WriteUint(uint64(t.Len))
	case t.Kind.IsMap():
		w.WriteUint(uint64(w.typeIndexes[t.Key]))
	case hasFields(t.Kind):
		w.WriteUint(uint64(len(t.Fields)))
		for _, field := range t.Fields {
			writeName(field.Name)
			w.WriteUint(uint64(w.typeIndexes[field.Type]))
		}
	}
	if hasElem(t.Kind) {
		w.WriteUint(uint64(w.typeIndexes[t.Elem]))
	}
}

// ReadType reads what WriteType wrote. It returns nil after the last record. The type may
// be one that no program can have, such as a struct that contains itself.
func (r *Reader) ReadType() *heaptype.Type {
	number := r.ReadUint()
	if number == 0 {
		return nil
	}
	if firstNewIndex := len(r.types); number == uint64(firstNewIndex+1) {
		count := r.readBounded(maxTypeCount - firstNewIndex)
		r.Reserve(uint64(count), nominalTypeSize)
		for range count {
			r.types = append(r.types, new(heaptype.Type))
		}
		for _, t := range r.types[firstNewIndex:] {
			r.readDefinition(t)
		}
	}
	return r.getType(number - 1)
}

func (r *Reader) getType(index uint64) *heaptype.Type {
	if index >= uint64(len(r.types)) {
		r.Rejectf("type %d is not defined", index)
	}
	return r.types[index]
}

func (r *Reader) readBounded(maximum int) int {
	n := r.ReadUint()
	if n > uint64(maximum) {
		r.Rejectf("%d exceeds the maximum of %d in a type definition", n, maximum)
	}
	return int(n)
}

func (r *Reader) readDefinition(t *heaptype.Type) {
	readName := func() string { return string(r.ReadText(nil, uint64(r.readBounded(maxNameLength)))) }
	t.Kind = heaptype.Kind(r.readBounded(int(heaptype.WeakMap)))
	t.Name = readName()
	switch {
	case t.Kind == heaptype.Array:
		t.Len = r.readBounded(object.MaxLength)
	case t.Kind.IsMap():
		t.Key = r.getType(r.ReadUint())
	case hasFields(t.Kind):
		for range r.readBounded(math.MaxInt32) { // each takes bytes of the file
			t.Fields = append(t.Fields, heaptype.Field{Name: readName(), Type: r.getType(r.ReadUint())})
		}
	}
	if hasElem(t.Kind) {
		t.Elem = r.getType(r.ReadUint())
	}
}
