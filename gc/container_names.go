package gc

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
)

// The DescribePart methods implement inspect.PartDescriber, so that a walk shows each
// container as one object whose references are named by key.

func formatType[T any]() string { return inspect.FormatType(reflect.TypeFor[T]()) }

// newWalkScope returns a scope that can only peek, for a heap that a walk has locked.
func newWalkScope(table *region.Table) *Scope {
	return &Scope{entries: unsafe.Pointer(&table.Entries[0]), readMask: table.ByteMask(), state: &endedState}
}

// nameByKey names entry by a key that holds no reference.
func nameByKey[K any](entry *inspect.Entry, key K) {
	switch value := reflect.ValueOf(key); {
	case value.CanInt():
		entry.Index = value.Int()
	case value.CanUint() && int64(value.Uint()) >= 0:
		entry.Index = int64(value.Uint())
	case value.Kind() == reflect.String:
		entry.Text, entry.HasText = []byte(value.String()), true
	default:
		entry.Text, entry.HasText = fmt.Append(nil, key), true
	}
}

// Hash tables.

// A refMapEntry points to the value type of the Map inside a RefMap.
type refMapEntry interface {
	describeRefMap() (name string, valueType reflect.Type)
	keyRef() object.Ref
}

func (*refEntry[T, V]) describeRefMap() (name string, valueType reflect.Type) {
	return "gc.RefMap[" + formatType[T]() + "," + formatType[V]() + "]", reflect.TypeFor[V]()
}

func (e *refEntry[T, V]) keyRef() object.Ref { return e.key.ref }

func (bucket[K, V]) DescribePart() inspect.Part { return describeHashTable[K, V](inspect.BranchRole) }
func (group[K, V]) DescribePart() inspect.Part  { return describeHashTable[K, V](inspect.LeafRole) }
func (hashTable[K, V]) DescribePart() inspect.Part {
	return describeHashTable[K, V](inspect.ContainerRole)
}

func describeHashTable[K comparable, V any](role inspect.Role) inspect.Part {
	part := inspect.Part{Role: role, ValueType: reflect.TypeFor[V](), VisitEntries: walkHashTable[K, V]}
	switch value := any((*V)(nil)).(type) {
	case refMapEntry:
		part.Name, part.ValueType = value.describeRefMap()
	case *Ref[object.Ephemeron]: // the weakTable represents the map, and the ephemerons are its leaves
		part.Name, part.Role = weakMapName, inspect.BranchRole
	default:
		switch any((*K)(nil)).(type) {
		case *textKey:
			part.Name = "gc.StringMap[" + formatType[V]() + "]"
		case *valueKey:
			part.Name = "gc.ValueMap[" + formatType[V]() + "]"
		default:
			part.Name = "gc.Map[" + formatType[K]() + "," + formatType[V]() + "]"
			if len(mustLookUpType((*V)(nil)).Offsets) == 0 {
				part.VisitEntries = nil
			}
		}
	}
	return part
}

// visitBuckets visits each entry of m in the order of the directory. Unlike visitEntries, it holds nothing.
func visitBuckets[K comparable, V any](s *Scope, m Ref[hashTable[K, V]], visit func(*entry[K, V])) {
	for hash, isDone := uint64(0), false; !isDone; isDone = hash == 0 {
		b := m.Peek(s).findBucket(s, hash)
		b.visitEntries(s, visit)
		hash += b.hashMask() + 1
	}
}

func walkHashTable[K comparable, V any](table *region.Table, r object.Ref, visit func(inspect.Entry)) {
	s, count := newWalkScope(table), int64(0)
	var buffer [8]byte
	visitBuckets(s, Ref[hashTable[K, V]]{ref: r}, func(e *entry[K, V]) {
		walked := inspect.Entry{Index: count, Value: object.AddressOf(&e.value)}
		count++
		switch key := any(&e.key).(type) {
		case *textKey:
			walked.Key, walked.Text, walked.HasText = key.text.ref, key.peekText(s, &buffer), true
		case *valueKey:
			walked.Key = key.value.objectRef()
			if text, ok := key.value.AsString(); ok {
				walked.Text, walked.HasText = text.Peek(s), true
			} else if n, ok := key.value.AsInt(); ok {
				walked.Index = n
			}
		default:
			if value, ok := any(&e.value).(refMapEntry); ok {
				walked.Key = value.keyRef()
			} else {
				nameByKey(&walked, e.key)
			}
		}
		visit(walked)
	})
}

// Weak maps. A walk shows each value under its key.

const weakMapName = "gc.WeakMap"

func (weakTable) DescribePart() inspect.Part {
	return inspect.Part{Role: inspect.ContainerRole, Name: weakMapName, VisitEntries: walkWeakTable}
}

func (weakEntry[K, V]) DescribePart() inspect.Part {
	return inspect.Part{Name: "gc.WeakMap[" + formatType[K]() + "," + formatType[V]() + "] entry"}
}

func walkWeakTable(table *region.Table, r object.Ref, visit func(inspect.Entry)) {
	s := newWalkScope(table)
	visitBuckets(s, Ref[weakTable]{ref: r}.Peek(s).byID.table, func(e *entry[uint64, Ref[object.Ephemeron]]) {
		visit(inspect.Entry{Key: e.value.Peek(s).Key, IsKeyWeak: true})
	})
}

// Objects.

func (headSlot) DescribePart() inspect.Part {
	return inspect.Part{Role: inspect.ContainerRole, Name: "gc.Object", ValueType: reflect.TypeFor[Value](), VisitEntries: walkObject}
}
func (bodySlot) DescribePart() inspect.Part {
	return inspect.Part{Role: inspect.LeafRole, Name: "gc.Object"}
}
func (keyWord) DescribePart() inspect.Part { return inspect.Part{Name: "gc.Object keys"} }

func walkObject(table *region.Table, head object.Ref, visit func(inspect.Entry)) {
	s := newWalkScope(table)
	all := findStorage(s, head).peekMembers(s)
	visit(inspect.Entry{Key: all.keys.ref, IsKeyList: true})
	var buffer [8]byte
	for i := range all.values {
		if value := &all.values[i]; value.objectRef() != 0 {
			visit(inspect.Entry{Text: all.keys.peekText(i, &buffer), HasText: true, Value: object.AddressOf(value)})
		}
	}
}

// Sorted maps.

func (tree[K, V]) DescribePart() inspect.Part {
	part := inspect.Part{Role: inspect.ContainerRole, Name: "gc.SortedMap[" + formatType[K]() + "," + formatType[V]() + "]"}
	if values := mustLookUpType((*V)(nil)); len(values.Offsets) > 0 {
		part.ValueType, part.VisitEntries = values.GoType, tree[K, V]{}.walkEntries
	}
	return part
}

func (t tree[K, V]) describePartAs(role inspect.Role) inspect.Part {
	return inspect.Part{Role: role, Name: t.DescribePart().Name}
}

func (node[K, V]) DescribePart() inspect.Part { return tree[K, V]{}.describePartAs(inspect.BranchRole) }
func (leafValue[K, V]) DescribePart() inspect.Part {
	return tree[K, V]{}.describePartAs(inspect.LeafRole)
}
func (treeKeyWord[K, V]) DescribePart() inspect.Part {
	return tree[K, V]{}.describePartAs(inspect.LeafRole)
}

func (tree[K, V]) walkEntries(table *region.Table, r object.Ref, visit func(inspect.Entry)) {
	s := newWalkScope(table)
	var p treePath[K, V]
	var keys []K
	p.seekBound(s, Ref[tree[K, V]]{ref: r}, bound[K]{}, ascending)
	for ; p.advanceToEntry(s, ascending); p.indexes[p.height] = len(keys) {
		leaf := p.nodes[p.height]
		keys = leaf.appendKeys(s, keys[:0])
		for i, key := range keys {
			walked := inspect.Entry{Value: object.AddressOf(&leaf.peekValues(s)[i])}
			nameByKey(&walked, key)
			visit(walked)
		}
	}
}
