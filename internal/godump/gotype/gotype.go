// Package gotype describes a Go program's types and variables. Types come from two
// sources: the runtime's descriptors, which every executable has ([Descriptors]), and
// DWARF, which also has the variables ([DebugInfo]). Both give a type the same name.
package gotype

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/offheap/offheap/internal/godump/release"
)

// SyncMap is the kind of sync.Map, whose fields are hidden.
const SyncMap = reflect.UnsafePointer + 1

// maxNesting bounds the depth of values within values, which only a corrupt file exceeds.
const maxNesting = 100

// A Type is a Go type. It is not safe for concurrent use.
type Type struct {
	Name        string // with import paths: "[]*net/http.conn"
	Kind        reflect.Kind
	Size        uint64
	HasPointers bool
	Fields      []Field // of a struct, by offset, without those of size 0

	// IsDirect is set on a type from a descriptor if an interface holds its value, and
	// not a pointer to it.
	IsDirect bool

	// IsShape is set on a type that represents several instances of a generic type.
	IsShape bool

	elem     *Type
	loadElem func() *Type // deferred, since types form cycles and most are never needed
}

// A Field is a part of a struct.
type Field struct {
	Name   string
	Offset uint64
	Type   *Type
}

// Opaque represents a type that cannot be read.
var Opaque = &Type{Name: "?"}

// Elem returns the element type of a pointer, slice, array or channel, the type of a
// map's groups, or else [Opaque].
func (t *Type) Elem() *Type {
	if t.elem == nil {
		if t.loadElem == nil {
			return Opaque
		}
		t.elem, t.loadElem = t.loadElem(), nil
	}
	return t.elem
}

// NewPointer returns the type of a pointer to elem.
func NewPointer(elem *Type) *Type {
	return &Type{Name: "*" + elem.Name, Kind: reflect.Pointer, Size: release.WordSize, HasPointers: true, elem: elem}
}

// NewMap returns the type of a map whose groups have the type group.
func NewMap(group *Type) *Type {
	name := strings.Replace(group.Name, release.MapGroupPrefix, "map[", 1)
	return &Type{Name: name, Kind: reflect.Map, Size: release.WordSize, HasPointers: true, elem: group}
}

// NewStruct returns a struct type that ends with the last of fields, or at minSize.
func NewStruct(name string, minSize uint64, fields ...Field) *Type {
	t := &Type{Name: name, Kind: reflect.Struct, Size: minSize, Fields: fields}
	for _, f := range fields {
		t.Size = max(t.Size, f.Offset+f.Type.Size)
		t.HasPointers = t.HasPointers || f.Type.HasPointers
	}
	return t
}

// normalize simplifies the types whose fields are less informative than their names.
func (t *Type) normalize() {
	t.Name = strings.TrimPrefix(t.Name, "noalg.")
	t.IsShape = strings.Contains(t.Name, release.ShapePrefix)
	switch {
	case t.Name == "sync.Map":
		t.Kind, t.Fields = SyncMap, nil
	case t.Name == release.AnyPointerShape:
		t.Kind = reflect.UnsafePointer
	case strings.HasPrefix(t.Name, "sync/atomic.Pointer[") && len(t.Fields) > 0 && t.Fields[0].Type.Kind == reflect.Array:
		// Its first field is a [0]*T, and its last an unsafe.Pointer.
		pointer := t.Fields[0].Type.Elem()
		t.Kind, t.Fields, t.loadElem = reflect.Pointer, nil, pointer.Elem
	}
	fields := t.Fields[:0]
	for _, f := range t.Fields {
		if f.Type.Size > 0 {
			fields = append(fields, f)
		}
	}
	t.Fields = fields
}

// FindField returns the field with the given name, or one of type [Opaque].
func (t *Type) FindField(name string) Field {
	for _, f := range t.Fields {
		if f.Name == name {
			return f
		}
	}
	return Field{Type: Opaque}
}

// findFieldAt returns the field that contains offset, or nil.
func (t *Type) findFieldAt(offset uint64) *Field {
	low, high := 0, len(t.Fields)
	for high-low > 1 {
		if middle := (low + high) / 2; t.Fields[middle].Offset <= offset {
			low = middle
		} else {
			high = middle
		}
	}
	if low == high || offset-t.Fields[low].Offset >= t.Fields[low].Type.Size {
		return nil
	}
	return &t.Fields[low]
}

// FindLeaf returns the innermost value of t that contains offset, and the offset within it.
// In padding, or past the end, the value is [Opaque]. If path is not nil, FindLeaf appends
// the selectors that lead to the value, as in ".conns[2].buf".
func (t *Type) FindLeaf(offset uint64, path *[]byte) (leaf *Type, leafOffset uint64) {
	for depth := 0; offset < t.Size && depth < maxNesting; depth++ {
		switch t.Kind {
		case reflect.Struct:
			f := t.findFieldAt(offset)
			if f == nil {
				return Opaque, offset
			}
			if path != nil {
				*path = append(append(*path, '.'), f.Name...)
			}
			t, offset = f.Type, offset-f.Offset
		case reflect.Array:
			t, offset = t.Elem(), t.Elem().FindElement(offset, path)
		default:
			return t, offset
		}
	}
	return Opaque, offset
}

// FindPart returns the outermost value of t that contains offset and has at most size bytes.
func (t *Type) FindPart(offset, size uint64) *Type {
	for depth := 0; t.Size > size && depth < maxNesting; depth++ {
		if f := t.findFieldAt(offset); f != nil {
			t, offset = f.Type, offset-f.Offset
		} else {
			t, offset = t.Elem(), t.Elem().FindElement(offset, nil)
		}
	}
	return t
}

// FindElement returns the offset within its element of an offset in an array of t. If
// path is not nil, it appends the index.
func (t *Type) FindElement(offset uint64, path *[]byte) (elementOffset uint64) {
	size := max(t.Size, 1)
	if path != nil {
		*path = append(strconv.AppendUint(append(*path, '['), offset/size, 10), ']')
	}
	return offset % size
}

// IsPointerAt reports whether t has a pointer at offset that the collector follows.
func (t *Type) IsPointerAt(offset uint64) bool {
	switch leaf, leafOffset := t.FindLeaf(offset, nil); leaf.Kind {
	case reflect.Interface:
		return leafOffset == release.WordSize
	case SyncMap:
		return true
	default:
		return leaf.HasPointers && leafOffset == 0
	}
}

// A MapSlot is the key or the value of an entry in a group of a map.
type MapSlot struct {
	Key, Part Field // Part is the key again, or the value
	IsKey     bool
}

// FindMapSlot returns the slot that contains offset in the group type t.
func (t *Type) FindMapSlot(offset uint64) (slot MapSlot, isFound bool) {
	array := t.findFieldAt(offset)
	if array == nil || array.Type.Kind != reflect.Array {
		return MapSlot{}, false
	}
	element := array.Type.Elem()
	index := (offset - array.Offset) / max(element.Size, 1)
	start := array.Offset + index*element.Size
	if array.Name != "slots" { // GOEXPERIMENT=mapsplitgroup has an array of keys and one of values
		keys := t.FindField("keys")
		key := Field{Offset: keys.Offset + index*keys.Type.Elem().Size, Type: keys.Type.Elem()}
		return MapSlot{key, Field{Offset: start, Type: element}, array.Name == "keys"}, true
	}
	key, part := element.FindField("key"), element.findFieldAt(offset-start)
	if part == nil {
		return MapSlot{}, false
	}
	return MapSlot{Field{Offset: start + key.Offset, Type: key.Type}, Field{Offset: start + part.Offset, Type: part.Type}, part.Name == "key"}, true
}
