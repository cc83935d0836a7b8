package gc

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
)

// A typeKey identifies a description. A Ref, Slice or Weak is identified by its kind and its
// element type, so that a type defined as one shares its objects, as does a Value.
type typeKey struct {
	kind   heaptype.Kind // 0 for other types
	goType reflect.Type
}

type recentDescription struct {
	goType      reflect.Type
	description *heaptype.Type
}

var descriptions = struct {
	recent   [64]atomic.Pointer[recentDescription] // by type ID; faster than complete
	complete sync.Map                              // typeKey → *heaptype.Type

	mu    sync.Mutex
	byKey map[typeKey]*heaptype.Type // includes recursive types that are being described
}{byKey: map[typeKey]*heaptype.Type{}}

// describe returns the description of T. It panics if T is not storable.
func describe[T any]() *heaptype.Type {
	recent := &descriptions.recent[lookUpHeader[T]().TypeID()%len(descriptions.recent)]
	entry := recent.Load()
	if goType := reflect.TypeFor[T](); entry == nil || entry.goType != goType {
		entry = &recentDescription{goType, describeGoType(goType)}
		recent.Store(entry)
	}
	return entry.description
}

func describeGoType(goType reflect.Type) *heaptype.Type {
	return describeOnce(typeKey{goType: goType}, func() *heaptype.Type { return describeLocked(goType) })
}

// describeRef returns the description of a Ref to target.
func describeRef(target reflect.Type) *heaptype.Type {
	key := typeKey{heaptype.Ref, target}
	return describeOnce(key, func() *heaptype.Type { return describeGeneric(key) })
}

func describeOnce(key typeKey, create func() *heaptype.Type) *heaptype.Type {
	cached, _ := descriptions.complete.Load(key)
	if t, ok := cached.(*heaptype.Type); ok {
		return t
	}
	descriptions.mu.Lock()
	defer descriptions.mu.Unlock()
	t := create()
	descriptions.complete.Store(key, t)
	return t
}

// classifyBuiltin returns the key of a type whose underlying type is one of this package's.
// A defined type has none of the methods, so it is recognized by its fields.
func classifyBuiltin(goType reflect.Type) typeKey {
	for _, plain := range []reflect.Type{reflect.TypeFor[String](), reflect.TypeFor[Value](), reflect.TypeFor[Array](), reflect.TypeFor[Object]()} {
		if goType.ConvertibleTo(plain) {
			return typeKey{goType: plain}
		}
	}
	kinds := map[string]heaptype.Kind{"ref": heaptype.Ref, "size": heaptype.Slice, "box": heaptype.Weak}
	marker, last := goType.Field(0).Type, goType.Field(goType.NumField()-1)
	if kind := kinds[last.Name]; kind != 0 && marker.Kind() == reflect.Array && marker.Len() == 0 {
		return typeKey{kind, marker.Elem().Elem()}
	}
	return typeKey{goType: goType}
}

// describeLocked requires descriptions.mu, as do the functions below.
func describeLocked(goType reflect.Type) *heaptype.Type {
	key := typeKey{goType: goType}
	if heaptype.IsBuiltin(goType) {
		key = classifyBuiltin(goType)
	}
	if key.kind != 0 {
		return describeGeneric(key)
	}
	if t := descriptions.byKey[key]; t != nil {
		return t
	}
	goType = key.goType
	t := &heaptype.Type{Name: inspect.FormatType(goType), Size: goType.Size(), GoType: goType}
	descriptions.byKey[key] = t
	switch kind := goType.Kind(); {
	case heaptype.IsBuiltin(goType):
		describeBuiltin(t)
	case kind <= reflect.Complex128:
		t.Kind = heaptype.Kind(kind)
	case kind == reflect.Array:
		t.Kind, t.Len, t.Elem = heaptype.Array, goType.Len(), describeLocked(goType.Elem())
	case kind == reflect.Struct:
		describeStruct(t)
	default:
		t.Problem = fmt.Errorf("a %s is not storable", t.Name)
	}
	return t
}

// describeGeneric describes a Ref, Slice or Weak.
func describeGeneric(key typeKey) *heaptype.Type {
	if t := descriptions.byKey[key]; t != nil {
		return t
	}
	t := &heaptype.Type{Kind: key.kind, Size: object.WordSize}
	descriptions.byKey[key] = t
	switch key.kind {
	case heaptype.Weak:
		t.Name, t.Target = "gc.Weak["+inspect.FormatType(key.goType)+"]", object.WeakBoxType
		t.Elem = describeGeneric(typeKey{heaptype.Ref, key.goType})
		return t
	case heaptype.Slice:
		t.Name, t.Size = "gc.Slice["+inspect.FormatType(key.goType)+"]", uintptr(sizeOf[Slice[byte]]())
	default:
		t.Name = formatRefName(key.goType)
	}
	if t.Target, t.Problem = object.TypeOf(key.goType); t.Problem != nil {
		t.Kind = heaptype.Unsupported
	} else {
		t.Elem = describeLocked(key.goType)
	}
	return t
}

// formatRefName returns the name by which Load finds the type of a Ref in a Value.
func formatRefName(target reflect.Type) string {
	return "gc.Ref[" + heaptype.FormatQualifiedName(target) + "]"
}

func describeStruct(t *heaptype.Type) {
	t.Kind = heaptype.Struct
	for f := range t.GoType.Fields() {
		name, isIncluded := heaptype.GetFieldName(f)
		if !isIncluded {
			continue
		}
		if slices.Contains(t.ListFieldNames(), name) {
			t.Kind, t.Problem = heaptype.Unsupported, fmt.Errorf("%s has two fields with the name %s", t.Name, name)
		}
		t.Fields = append(t.Fields, heaptype.Field{Name: name, Offset: f.Offset, Type: describeLocked(f.Type)})
	}
}

// textType describes the key of a map of strings.
var textType = &heaptype.Type{Kind: heaptype.Text, Name: "string", Size: reflect.TypeFor[string]().Size()}

func describeBuiltin(t *heaptype.Type) {
	switch access := findMapAccess(t.GoType); {
	case t.GoType == reflect.TypeFor[String]():
		t.Kind = heaptype.String
	case t.GoType == reflect.TypeFor[Array]():
		t.Kind, t.Target = heaptype.ValueArray, mustLookUpType((*Slice[Value])(nil))
		t.Elem = describeLocked(t.Target.GoType)
	case t.GoType == reflect.TypeFor[Value]():
		t.Kind, t.Fields = heaptype.Value, []heaptype.Field{
			heaptype.StringField: {Name: "string", Type: describeLocked(reflect.TypeFor[String]())},
			heaptype.ArrayField:  {Name: "array", Type: describeLocked(reflect.TypeFor[Array]())},
			heaptype.ObjectField: {Name: "object", Type: describeLocked(reflect.TypeFor[Object]())},
		}
		t.Pairs = &heaptype.Type{Kind: heaptype.HashMap, Name: t.Name, Key: t, Elem: t, Map: &pairsAccess}
	case access == nil:
		t.Problem = newUnsupportedError(t.GoType)
	case hasOmittedField(access.keyType):
		t.Problem = fmt.Errorf(`the key of %s has a field tagged gc:"-", without which keys could be equal`, t.Name)
	default:
		t.Kind, t.Map, t.Key = access.kind, access, textType
		if t.GoType == reflect.TypeFor[Object]() {
			t.Kind = heaptype.Object
		}
		if access.keyType.Kind() != reflect.String {
			t.Key = describeLocked(access.keyType)
		}
		t.Elem = describeLocked(access.valueType)
	}
}

func isHandle(goType reflect.Type) bool {
	return heaptype.IsBuiltin(goType) && goType.Field(goType.NumField()-1).Name == "owner"
}

func newUnsupportedError(goType reflect.Type) error {
	if isHandle(goType) {
		return fmt.Errorf(`a %s owns a Go value, which cannot be copied; tag the field gc:"-" to omit it`, inspect.FormatType(goType))
	}
	return fmt.Errorf("%s is a defined type without the methods of its container; declare it as an alias, or embed the container", inspect.FormatType(goType))
}

func hasOmittedField(goType reflect.Type) bool {
	switch goType.Kind() {
	case reflect.Array:
		return hasOmittedField(goType.Elem())
	case reflect.Struct:
		for f := range goType.Fields() {
			if f.Tag.Get("gc") == "-" || hasOmittedField(f.Type) {
				return true
			}
		}
	}
	return false
}
