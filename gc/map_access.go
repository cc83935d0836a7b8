package gc

import (
	"iter"
	"reflect"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

// A mapAccess has the operations on one type of map, for code that does not have its type
// arguments. It uses only the map's methods, so no transfer depends on a map's layout.
type mapAccess struct {
	kind               heaptype.Kind
	keyType, valueType reflect.Type
	hashesIdentity     bool // a word-for-word copy would not find its keys

	create       func(*Scope) object.Ref
	countEntries func(*Scope, object.Ref) int
	// visit calls its argument with copies of each entry, until it fails.
	visit func(*Scope, object.Ref, entryFunc) *heaptype.PathError
	// insert adds count entries, each of which its argument stores in a zero key and value.
	// A key that is present is an error.
	insert func(s *Scope, m object.Ref, count int, digests *digestCache, produce entryFunc) *heaptype.PathError
}

// An entryFunc reads or writes an entry. The pointers are valid during the call.
type entryFunc func(key, value unsafe.Pointer) *heaptype.PathError

func (a *mapAccess) MapKind() heaptype.Kind { return a.kind }

func getMapAccess(t *heaptype.Type) *mapAccess {
	access, _ := t.Map.(*mapAccess)
	return access
}

// findMapAccess returns nil unless goType is one of the maps.
func findMapAccess(goType reflect.Type) *mapAccess {
	m, ok := reflect.TypeAssert[interface{ newAccess() *mapAccess }](reflect.Zero(goType))
	if !ok || !heaptype.IsBuiltin(goType) { // a struct that embeds a map has the method too
		return nil
	}
	return m.newAccess()
}

// A mapReference is a map, all of which consist of one reference.
type mapReference[K, V any] interface {
	Reference
	Len(*Scope) int
	Set(*Scope, K, V)
	All(*Scope) iter.Seq2[K, V]
}

// newMapAccess returns the operations on an M. set stores an entry as M.Set does, and returns
// false for a key at which that would panic. If it is nil, M.Set is used.
func newMapAccess[K, V any, M mapReference[K, V]](kind heaptype.Kind, create func(*Scope) M, set func(*Scope, M, K, V, *digestCache) bool) *mapAccess {
	asMap := func(r object.Ref) M { return *(*M)(unsafe.Pointer(&r)) }
	type buffer struct {
		key   K
		value V
	}
	return &mapAccess{
		kind: kind, keyType: reflect.TypeFor[K](), valueType: reflect.TypeFor[V](),
		hashesIdentity: reflect.TypeFor[K]().Implements(reflect.TypeFor[Reference]()),
		create:         func(s *Scope) object.Ref { return create(s).objectRef() },
		countEntries:   func(s *Scope, m object.Ref) int { return asMap(m).Len(s) },
		visit: func(s *Scope, m object.Ref, consume entryFunc) *heaptype.PathError {
			var e buffer
			for e.key, e.value = range asMap(m).All(s) {
				if err := consume(unsafe.Pointer(&e.key), unsafe.Pointer(&e.value)); err != nil {
					return err
				}
			}
			return nil
		},
		insert: func(s *Scope, r object.Ref, count int, digests *digestCache, produce entryFunc) *heaptype.PathError {
			m, e := asMap(r), new(buffer)
			for range count {
				*e = buffer{}
				if err := produce(unsafe.Pointer(&e.key), unsafe.Pointer(&e.value)); err != nil {
					return err
				}
				length := m.Len(s)
				if set == nil {
					m.Set(s, e.key, e.value)
				} else if !set(s, m, e.key, e.value, digests) {
					return heaptype.Errorf("the map cannot have one of the keys")
				}
				if m.Len(s) == length {
					return newDuplicateKeyError()
				}
			}
			return nil
		},
	}
}

func newDuplicateKeyError() *heaptype.PathError {
	return heaptype.Errorf("two keys of the map become equal")
}

func (Map[K, V]) newAccess() *mapAccess {
	return newMapAccess[K, V](heaptype.HashMap, NewMap[K, V], nil)
}

func (StringMap[V]) newAccess() *mapAccess {
	return newMapAccess[string, V](heaptype.HashMap, NewStringMap[V], nil)
}

func (RefMap[T, V]) newAccess() *mapAccess {
	return newMapAccess[Ref[T], V](heaptype.HashMap, NewRefMap[T, V], nil)
}

func (ValueMap[V]) newAccess() *mapAccess {
	return newMapAccess(heaptype.HashMap, NewValueMap[V], func(s *Scope, m ValueMap[V], key Value, v V, digests *digestCache) bool {
		*m.findOrInsert(s, key, digests.getDigest(s, key)) = v
		return true
	})
}

func (SortedMap[K, V]) newAccess() *mapAccess {
	return newMapAccess[K, V](heaptype.SortedMap, NewSortedMap[K, V], nil)
}

func (WeakMap[K, V]) newAccess() *mapAccess {
	return newMapAccess(heaptype.WeakMap, NewWeakMap[K, V], func(s *Scope, m WeakMap[K, V], key K, v V, _ *digestCache) bool {
		if key.objectRef() == 0 {
			return false
		}
		m.Set(s, key, v)
		return true
	})
}

// pairsAccess treats an Array of [key, value] arrays as a map. That is how a Value holds a Go
// map whose keys have no text.
var pairsAccess = mapAccess{
	create:       func(s *Scope) object.Ref { return NewArray(s).objectRef() },
	countEntries: func(s *Scope, m object.Ref) int { return asArray(m).Len(s) },
	visit: func(s *Scope, m object.Ref, consume entryFunc) *heaptype.PathError {
		for i, element := range asArray(m).All(s) {
			pair, isArray := element.AsArray()
			if !isArray || pair.Len(s) != 2 {
				return heaptype.Errorf("an entry of a map must be an array of a key and a value").PrependElement(i)
			}
			values := pair.Slice(s).Peek(s)
			if err := consume(unsafe.Pointer(&values[0]), unsafe.Pointer(&values[1])); err != nil {
				return err
			}
		}
		return nil
	},
	insert: func(s *Scope, m object.Ref, count int, _ *digestCache, produce entryFunc) *heaptype.PathError {
		for range count {
			pair, values := s.allocateValueArray(2)
			if err := produce(unsafe.Pointer(&values[0]), unsafe.Pointer(&values[1])); err != nil {
				return err
			}
			asArray(m).Append(s, ArrayValue(pair))
		}
		return nil
	},
}
