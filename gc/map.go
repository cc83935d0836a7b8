package gc

import (
	"iter"

	"github.com/offheap/offheap/gc/internal/object"
)

// A Map is a hash map in a heap, for keys that hold no references. Like a Go
// map it is a reference, and the zero Map can be read but not written.
//
// Its hash is seeded, so keys cannot be chosen to collide.
type Map[K comparable, V any] struct {
	table Ref[hashTable[K, V]] `layout:"inline"`
}

func (m Map[K, V]) objectRef() object.Ref { return m.table.ref }

// NewMap returns an empty map.
func NewMap[K comparable, V any](s *Scope) Map[K, V] {
	key := mustLookUpType((*K)(nil))
	if len(key.Offsets) > 0 {
		panic(newUsageError("gc: %v cannot be a Map's key, because references change when objects move; use a StringMap or a RefMap", key.GoType))
	}
	return Map[K, V]{newHashTable[K, V](s, !key.Bitwise || key.Size != 4 && key.Size != 8)}
}

// IsNil reports whether m is the zero Map.
func (m Map[K, V]) IsNil() bool { return m.table.IsNil() }

// Len returns the number of entries.
func (m Map[K, V]) Len(s *Scope) int { return countEntries(s, m.table) }

// Get returns the value for key, and whether there is one.
func (m Map[K, V]) Get(s *Scope, key K) (v V, ok bool) {
	if e := m.findByWord(s, key).entry; e != nil {
		return e.value, true
	}
	return
}

// Set stores the value for key.
func (m Map[K, V]) Set(s *Scope, key K, v V) { *m.findOrInsert(s, key) = v }

// Edit returns a pointer to the value for key, adding a zero one if there is none. It
// lasts until the next safepoint, or the next key that is added or deleted.
func (m Map[K, V]) Edit(s *Scope, key K) *V {
	return exposeValuePointer(s, m.table.ref, m.findOrInsert(s, key))
}

func (m Map[K, V]) findOrInsert(s *Scope, key K) *V {
	s.requireWriter()
	position := m.findByWord(s, key)
	if position.entry != nil {
		return &position.edit(s).value
	}
	return &insertEntry(s, m.table, position.hash, key).value
}

// Delete removes key, and reports whether it was there. It never allocates.
func (m Map[K, V]) Delete(s *Scope, key K) bool {
	return removeEntry(s, m.table, m.findByWord(s, key))
}

// Clear removes every entry, and lets their space be collected.
func (m Map[K, V]) Clear(s *Scope) { clearEntries(s, m.table) }

// All yields the entries in no particular order. The loop's body may have
// safepoints, and may change the map as it may a Go map.
func (m Map[K, V]) All(s *Scope) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		visitEntries(s, m.table, nil, func(e *entry[K, V]) bool { return yield(e.key, e.value) })
	}
}

// A RefMap is a [Map] whose keys are objects, compared by identity. It keeps
// them alive.
type RefMap[T, V any] struct {
	byID Map[uint64, refEntry[T, V]] `layout:"inline"`
}

type refEntry[T, V any] struct {
	value V
	key   Ref[T]
}

func (m RefMap[T, V]) objectRef() object.Ref { return m.byID.objectRef() }

// NewRefMap returns an empty map.
func NewRefMap[T, V any](s *Scope) RefMap[T, V] {
	return RefMap[T, V]{NewMap[uint64, refEntry[T, V]](s)}
}

// IsNil reports whether m is the zero RefMap.
func (m RefMap[T, V]) IsNil() bool { return m.byID.IsNil() }

// Len returns the number of entries.
func (m RefMap[T, V]) Len(s *Scope) int { return m.byID.Len(s) }

// Get returns the value for key, and whether there is one.
func (m RefMap[T, V]) Get(s *Scope, key Ref[T]) (V, bool) {
	e, ok := m.byID.Get(s, peekID(s, key.ref))
	return e.value, ok
}

// Set stores the value for key.
func (m RefMap[T, V]) Set(s *Scope, key Ref[T], v V) {
	m.byID.Set(s, ID(s, key), refEntry[T, V]{v, key})
}

// Delete removes key, and reports whether it was there.
func (m RefMap[T, V]) Delete(s *Scope, key Ref[T]) bool { return m.byID.Delete(s, peekID(s, key.ref)) }

// Clear removes every entry.
func (m RefMap[T, V]) Clear(s *Scope) { m.byID.Clear(s) }

// All yields the entries, as [Map.All] does.
func (m RefMap[T, V]) All(s *Scope) iter.Seq2[Ref[T], V] {
	return func(yield func(Ref[T], V) bool) {
		visitEntries(s, m.byID.table, nil, func(e *entry[uint64, refEntry[T, V]]) bool { return yield(e.value.key, e.value.value) })
	}
}
