package gc

import (
	"cmp"
	"iter"

	"github.com/offheap/offheap/gc/internal/object"
)

// A SortedMap is a map that keeps its keys in the order of [cmp.Compare]. K may be a
// string type, in which case the map stores its own copy of each key, of up to 16 MiB.
// Like a [Map] it is a reference, and the zero SortedMap can be read but not written.
//
// The body of a loop over it may have safepoints, and may change the map. Each iteration
// yields the next key that the map has at that time. A string key is a copy on Go's heap.
type SortedMap[K cmp.Ordered, V any] struct {
	tree Ref[tree[K, V]] `layout:"inline"`
}

func (m SortedMap[K, V]) objectRef() object.Ref { return m.tree.ref }

// NewSortedMap returns an empty map.
func NewSortedMap[K cmp.Ordered, V any](s *Scope) SortedMap[K, V] {
	lookUpHeader[V]() // reject a bad type now, instead of at the first Set
	return SortedMap[K, V]{New(s, tree[K, V]{})}
}

// IsNil reports whether m is the zero SortedMap.
func (m SortedMap[K, V]) IsNil() bool { return m.tree.IsNil() }

// Len returns the number of entries.
func (m SortedMap[K, V]) Len(s *Scope) int {
	if m.IsNil() {
		return 0
	}
	return m.tree.Peek(s).count
}

// Get returns the value for key, and whether there is one.
func (m SortedMap[K, V]) Get(s *Scope, key K) (v V, ok bool) {
	if m.IsNil() {
		return v, false
	}
	t := m.tree.Peek(s)
	if t.count == 0 {
		return v, false
	}
	n := &t.root
	for range t.height {
		n = n.peekChild(s, selectChild(n.findKey(s, key)))
	}
	if index, found := n.findKey(s, key); found {
		return n.peekValues(s)[index].value, true
	}
	return v, false
}

// Set stores the value for key.
func (m SortedMap[K, V]) Set(s *Scope, key K, v V) { *findOrInsertKey(s, m.tree, key) = v }

// Edit returns a pointer to the value for key, as [Map.Edit] does.
func (m SortedMap[K, V]) Edit(s *Scope, key K) *V {
	return exposeValuePointer(s, m.tree.ref, findOrInsertKey(s, m.tree, key))
}

// Delete removes key, and reports whether it was there. It never fails for lack of memory.
func (m SortedMap[K, V]) Delete(s *Scope, key K) bool {
	s.requireWriter()
	return m.Len(s) > 0 && removeKey(s, m.tree, key)
}

// Clear removes every entry, and lets their space be collected.
func (m SortedMap[K, V]) Clear(s *Scope) {
	if !m.IsNil() {
		beginTreeChange(s, m.tree.ref)
		m.tree.Store(s, tree[K, V]{})
	}
}

// All yields the entries in ascending order.
func (m SortedMap[K, V]) All(s *Scope) iter.Seq2[K, V] {
	return m.newIterator(s, keyRange[K]{direction: ascending})
}

// Backward yields the entries in descending order.
func (m SortedMap[K, V]) Backward(s *Scope) iter.Seq2[K, V] {
	return m.newIterator(s, keyRange[K]{direction: descending})
}

// From yields the entries with key >= low, in ascending order.
func (m SortedMap[K, V]) From(s *Scope, low K) iter.Seq2[K, V] {
	return m.newIterator(s, keyRange[K]{direction: ascending, start: bound[K]{low, inclusive}})
}

// BackwardFrom yields the entries with key <= high, in descending order.
func (m SortedMap[K, V]) BackwardFrom(s *Scope, high K) iter.Seq2[K, V] {
	return m.newIterator(s, keyRange[K]{direction: descending, start: bound[K]{high, inclusive}})
}

// Range yields the entries with low <= key < high, in ascending order.
func (m SortedMap[K, V]) Range(s *Scope, low, high K) iter.Seq2[K, V] {
	return m.newIterator(s, keyRange[K]{ascending, bound[K]{low, inclusive}, bound[K]{high, exclusive}})
}

// BackwardRange yields the entries with low <= key < high, in descending order.
func (m SortedMap[K, V]) BackwardRange(s *Scope, low, high K) iter.Seq2[K, V] {
	return m.newIterator(s, keyRange[K]{descending, bound[K]{high, exclusive}, bound[K]{low, inclusive}})
}

func (m SortedMap[K, V]) newIterator(s *Scope, keys keyRange[K]) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		if m.Len(s) > 0 {
			visitRange(s, m.tree, keys, yield)
		}
	}
}
