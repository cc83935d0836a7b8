package gc

import (
	"fmt"
	"iter"
	"math"

	"github.com/offheap/offheap/gc/internal/object"
)

// A Value is a storable value of any [Kind], for interpreters and documents.
// The zero Value is nil. Creating one never allocates.
//
// == compares kinds, the bits of numbers, and the identity of the rest, even of
// strings. Use [Value.Equal] for their contents.
type Value struct {
	// Without an object, ref is the kind and bits are the number. With one, bits
	// are the kind, above which is the type of a KindRef.
	ref  object.Ref `layout:"inline"`
	bits uint64
}

// A Kind specifies what a [Value] holds.
type Kind uint8

// The kinds.
const (
	KindNil Kind = iota
	KindBool
	KindInt
	KindFloat
	KindString
	KindArray
	KindObject
	KindRef
)

func (k Kind) String() string {
	if names := [...]string{"nil", "bool", "int", "float", "string", "array", "object", "ref"}; int(k) < len(names) {
		return names[k]
	}
	return fmt.Sprintf("Kind(%d)", uint8(k))
}

// An Object is the map of a [Value]. It yields its members in the order in which they
// were added. Objects that are built with the same keys usually share them, and then
// take 16 bytes for each member.
type Object = StringMap[Value]

// NewObject returns an empty Object.
func NewObject(s *Scope) Object { return NewStringMap[Value](s) }

// BoolValue returns b as a Value.
func BoolValue(b bool) Value {
	if b {
		return Value{object.Ref(KindBool), 1}
	}
	return Value{object.Ref(KindBool), 0}
}

// IntValue returns n as a Value.
func IntValue(n int64) Value { return Value{object.Ref(KindInt), uint64(n)} }

// FloatValue returns x as a Value.
func FloatValue(x float64) Value { return Value{object.Ref(KindFloat), math.Float64bits(x)} }

// StringValue returns t as a Value.
func StringValue(t String) Value {
	if t.ref < object.Poison {
		return Value{ref: object.Ref(KindString)}
	}
	return Value{t.ref, uint64(KindString)}
}

// ArrayValue returns a as a Value, which is nil if a is.
func ArrayValue(a Array) Value { return newObjectValue(a.objectRef(), uint64(KindArray)) }

// ObjectValue returns o as a Value, which is nil if o is.
func ObjectValue(o Object) Value { return newObjectValue(o.objectRef(), uint64(KindObject)) }

// RefValue returns r as a Value, which is nil if r is. [AsRef] is the inverse.
func RefValue[T any](r Ref[T]) Value { return newObjectValue(r.ref, getRefKind[T]()) }

func getRefKind[T any]() uint64 { return uint64(lookUpHeader[T]().TypeID())<<8 | uint64(KindRef) }

func newObjectValue(r object.Ref, kind uint64) Value {
	if r == 0 {
		return Value{}
	}
	return Value{r, kind}
}

func (v Value) objectRef() object.Ref {
	if v.ref < object.Poison {
		return 0
	}
	return v.ref
}

// Kind returns what v holds.
func (v Value) Kind() Kind {
	if v.ref >= object.Poison {
		return Kind(v.bits)
	}
	return Kind(v.ref)
}

// IsNil reports whether v is nil.
func (v Value) IsNil() bool { return v.ref == 0 }

// Equal reports whether v and u are of the same kind and equal. It compares strings by
// their contents, floats as == does, and arrays, objects and references by identity.
func (v Value) Equal(s *Scope, u Value) bool {
	switch kind := v.Kind(); {
	case kind != u.Kind():
		return false
	case kind == KindString:
		left, _ := v.AsString()
		right, _ := u.AsString()
		return left.Equal(s, right)
	case kind == KindFloat:
		return math.Float64frombits(v.bits) == math.Float64frombits(u.bits)
	default:
		return v.ref == u.ref && v.bits == u.bits
	}
}

// getObject returns v's reference if it is of the given kind.
func (v Value) getObject(kind uint64) (object.Ref, bool) {
	if v.ref >= object.Poison && v.bits == kind {
		return v.ref, true
	}
	return 0, false
}

// getNumber returns v's bits if it is of the given kind.
func (v Value) getNumber(kind Kind) (uint64, bool) {
	if v.ref == object.Ref(kind) {
		return v.bits, true
	}
	return 0, false
}

// AsBool returns v's bool, and whether it is one.
func (v Value) AsBool() (b, ok bool) {
	bits, ok := v.getNumber(KindBool)
	return bits != 0, ok
}

// AsInt returns v's integer, and whether it is one.
func (v Value) AsInt() (int64, bool) {
	bits, ok := v.getNumber(KindInt)
	return int64(bits), ok
}

// AsFloat returns v's float, and whether it is one.
func (v Value) AsFloat() (float64, bool) {
	bits, ok := v.getNumber(KindFloat)
	return math.Float64frombits(bits), ok
}

// AsString returns v's string, and whether it is one.
func (v Value) AsString() (String, bool) {
	r, ok := v.getObject(uint64(KindString))
	return String{r}, ok || v.ref == object.Ref(KindString)
}

// AsArray returns v's array, and whether it is one.
func (v Value) AsArray() (Array, bool) {
	r, ok := v.getObject(uint64(KindArray))
	return Array{Ref[Slice[Value]]{ref: r}}, ok
}

// AsObject returns v's object, and whether it is one.
func (v Value) AsObject() (Object, bool) {
	r, ok := v.getObject(uint64(KindObject))
	return Object{Ref[hashTable[textKey, Value]]{ref: r}}, ok
}

// AsRef returns v's reference, and whether it is a reference to a T.
func AsRef[T any](v Value) (Ref[T], bool) {
	r, ok := v.getObject(getRefKind[T]())
	return Ref[T]{ref: r}, ok
}

// An Array is a list of Values that can grow. Unlike a [Slice] it is a
// reference: all copies see an Append.
type Array struct {
	list Ref[Slice[Value]] `layout:"inline"`
}

func (a Array) objectRef() object.Ref { return a.list.ref }

// NewArray returns an array that holds copies of values.
func NewArray(s *Scope, values ...Value) Array { return Array{New(s, SliceOf(s, values...))} }

// IsNil reports whether a is the zero Array.
func (a Array) IsNil() bool { return a.list.IsNil() }

// Slice returns the current elements, which it shares with a.
func (a Array) Slice(s *Scope) Slice[Value] { return a.list.Load(s) }

// Len returns the number of elements.
func (a Array) Len(s *Scope) int { return a.Slice(s).size.length() }

// At returns element i.
func (a Array) At(s *Scope, i int) Value { return a.Slice(s).At(s, i) }

// Set replaces element i.
func (a Array) Set(s *Scope, i int, v Value) { a.Slice(s).Set(s, i, v) }

// Append adds v at the end.
func (a Array) Append(s *Scope, v Value) {
	const initialCapacity = 4 // saves two reallocations of most arrays
	elements := a.Slice(s)
	if elements.ref == 0 {
		elements = makeSlice[Value](s, 0, initialCapacity, movable)
	}
	a.list.Store(s, elements.Append(s, v))
}

// Truncate keeps the first n elements, and drops the rest.
func (a Array) Truncate(s *Scope, n int) {
	all := a.Slice(s)
	a.list.Store(s, all.Truncate(n))
	if removed := all.Peek(s)[n:]; len(removed) > 0 {
		s.writeRange(all.ref, n*sizeOf[Value](), all.size.length()*sizeOf[Value](), func() { clear(removed) })
	}
}

// All yields the elements that a has now, as [Slice.All] does.
func (a Array) All(s *Scope) iter.Seq2[int, Value] { return a.Slice(s).All(s) }
