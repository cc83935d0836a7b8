// Package heaptype describes storable types by their structure: field names and element
// types, without the layout of any container. Import, Export, Save and Load compile their
// plans from these descriptions, and a saved file contains them.
package heaptype

import (
	"reflect"
	"strings"

	"github.com/offheap/offheap/gc/internal/object"
)

// A Kind is the category of a type. Files store these values, so they never change.
type Kind uint8

// The kinds. Those up to Complex128 equal the [reflect.Kind] of the same name.
const (
	Unsupported Kind = iota
	Bool
	Int
	Int8
	Int16
	Int32
	Int64
	Uint
	Uint8
	Uint16
	Uint32
	Uint64
	Uintptr
	Float32
	Float64
	Complex64
	Complex128
	Array // a Go array
	Struct
	Text  // the key of a map of strings, which is passed as a Go string
	Value // Fields are its String, ValueArray and Object
	String
	Ref
	Slice
	ValueArray // a gc.Array; Elem is its Slice
	Weak       // Elem is a Ref
	Object     // a gc.Object, whose members are ordered
	HashMap
	SortedMap
	WeakMap
)

// IsScalar reports whether k is a bool or a number.
func (k Kind) IsScalar() bool { return Bool <= k && k <= Complex128 }

// IsReal reports whether k is an integer or a float.
func (k Kind) IsReal() bool { return Int <= k && k <= Float64 }

// IsReference reports whether a value of kind k starts with a reference to one object.
func (k Kind) IsReference() bool { return String <= k && k <= WeakMap }

// IsMap reports whether k has a Key.
func (k Kind) IsMap() bool { return Object <= k && k <= WeakMap }

// A Type describes a type of the program or of a file. A program has one Type for each type
// of object, so pointers to them can be compared.
type Type struct {
	Kind      Kind
	Name      string
	Len       int // of an Array
	Key, Elem *Type
	Fields    []Field

	// The rest is not stored in files.
	Size    uintptr
	GoType  reflect.Type // nil for a Ref, Slice or Weak, which several Go types can share
	Target  *object.Type // of the object of a Ref, Slice, ValueArray or Weak
	Map     MapAccess
	Pairs   *Type // of a Value: its array of [key, value] arrays, seen as a HashMap
	Problem error // why the type is Unsupported
}

// MapAccess is implemented by package gc, which has the operations on maps.
type MapAccess interface{ MapKind() Kind }

// A Field is a field of a Struct.
type Field struct {
	Name   string
	Offset uintptr
	Type   *Type
}

// The indexes of the Fields of a Value.
const (
	StringField = iota
	ArrayField
	ObjectField
	ValueFieldCount
)

// APIPackagePath is the import path of package gc.
var APIPackagePath = strings.TrimSuffix(reflect.TypeFor[Type]().PkgPath(), "/internal/heaptype")

// IsBuiltin reports whether the underlying type of t is an opaque struct of package gc.
func IsBuiltin(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).PkgPath == APIPackagePath
}

// FormatQualifiedName returns a name for t that is the same in every build of a program.
func FormatQualifiedName(t reflect.Type) string {
	if t.PkgPath() == "" {
		return t.String()
	}
	return t.PkgPath() + "." + t.Name()
}
