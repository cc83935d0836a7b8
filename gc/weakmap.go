package gc

import (
	"iter"

	"github.com/offheap/offheap/gc/internal/collector"
	"github.com/offheap/offheap/gc/internal/object"
)

// A WeakMap is a map whose keys are objects, compared by identity, and are not kept
// alive by it. An entry keeps its value alive for as long as its key is reachable in some
// other way, so it is removed even if the value refers to the key.
//
// A Gen2 collection finds such entries, and the safepoints after it remove them. An
// object's finalizer can still look it up. The zero WeakMap can be read but not written.
type WeakMap[K Reference, V any] struct {
	_     [0]*weakEntry[K, V]
	table Ref[weakTable] `layout:"inline"`
}

// A weakTable is the Owner of its ephemerons.
type weakTable struct {
	dead object.DeadEphemerons
	byID Map[uint64, Ref[object.Ephemeron]]
}

// A weakEntry is the Value of an ephemeron. It has the whole key, which may be more than a reference.
type weakEntry[K Reference, V any] struct {
	value V
	key   K
}

func (m WeakMap[K, V]) objectRef() object.Ref { return m.table.ref }

// NewWeakMap returns an empty map.
func NewWeakMap[K Reference, V any](s *Scope) WeakMap[K, V] {
	lookUpHeader[weakEntry[K, V]]() // reject a bad type now, instead of at the first Set
	return WeakMap[K, V]{table: New(s, weakTable{byID: NewMap[uint64, Ref[object.Ephemeron]](s)})}
}

// IsNil reports whether m is the zero WeakMap.
func (m WeakMap[K, V]) IsNil() bool { return m.table.IsNil() }

func (m WeakMap[K, V]) loadIndex(s *Scope) (byID Map[uint64, Ref[object.Ephemeron]]) {
	if m.IsNil() {
		return byID
	}
	return m.table.Peek(s).byID
}

func (m WeakMap[K, V]) findEntry(s *Scope, key K) (entry Ref[weakEntry[K, V]]) {
	if ephemeron, ok := m.loadIndex(s).Get(s, peekID(s, key.objectRef())); ok && ephemeron.Peek(s).Key != 0 {
		entry.ref = ephemeron.Peek(s).Value
	}
	return entry
}

// Len returns the number of entries, including those of unreachable keys that are yet
// to be removed. After Collect(Gen2), those are only the keys that it passed to finalizers.
func (m WeakMap[K, V]) Len(s *Scope) int { return m.loadIndex(s).Len(s) }

// Get returns the value for key, and whether there is one.
func (m WeakMap[K, V]) Get(s *Scope, key K) (v V, ok bool) {
	if entry := m.findEntry(s, key); !entry.IsNil() {
		return entry.Peek(s).value, true
	}
	return v, false
}

// Set stores the value for key. It panics if key is nil, or is a Value that holds no object.
func (m WeakMap[K, V]) Set(s *Scope, key K, v V) {
	if key.objectRef() == 0 {
		panic(newUsageError("gc: the key of a WeakMap must refer to an object"))
	}
	s.keepAllocated(key.objectRef())
	if entry := m.findEntry(s, key); !entry.IsNil() {
		entry.Edit(s).value = v
		return
	}
	id, entry := ID(s, key), New(s, weakEntry[K, V]{v, key})
	ephemeron := New(s, object.Ephemeron{Key: key.objectRef(), Value: entry.ref, Owner: m.table.ref, KeyID: id})
	m.table.Peek(s).byID.Set(s, id, ephemeron)
}

// Delete removes key, and reports whether it was there.
func (m WeakMap[K, V]) Delete(s *Scope, key K) bool {
	return m.loadIndex(s).Delete(s, peekID(s, key.objectRef()))
}

// Clear removes every entry.
func (m WeakMap[K, V]) Clear(s *Scope) { m.loadIndex(s).Clear(s) }

// All yields the entries, as [Map.All] does. It may yield a key that is unreachable but
// whose entry has not been removed yet, which the loop can store to keep it alive.
//
// In a Write, that keeps every key alive through a Gen2 collection that is marking. If
// the last collection was affected too, All first completes the marking, in one pause.
func (m WeakMap[K, V]) All(s *Scope) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, r := range m.loadIndex(s).All(s) {
			s.limitWeakLoads(&s.state.heap.schedule.cycle.weakIterations)
			ephemeron := r.Load(s)
			if ephemeron.AwaitsResurrection || s.loadWeakTarget(ephemeron.Key) == 0 {
				continue
			}
			if entry := (Ref[weakEntry[K, V]]{ref: ephemeron.Value}).Peek(s); !yield(entry.key, entry.value) {
				return
			}
		}
	}
}

// removeDeadEntries removes a batch of the entries that the collector has cleared.
func removeDeadEntries(s *Scope, r Ref[weakTable]) {
	table := r.Edit(s)
	for range min(table.dead.Count, collector.EphemeronBatchLength) {
		ephemeron := Ref[object.Ephemeron]{ref: table.dead.First}.Peek(s)
		if current, _ := table.byID.Get(s, ephemeron.KeyID); current.ref == table.dead.First { // Intern reuses IDs
			table.byID.Delete(s, ephemeron.KeyID)
		}
		table.dead = object.DeadEphemerons{First: ephemeron.Value, Count: table.dead.Count - 1}
	}
	if table.dead.Count == 0 && table.byID.Len(s) == 0 {
		table.byID.Clear(s) // deletion alone frees no bucket
	}
}
