package gc

import (
	"iter"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/internal/prefetch"
)

// A StringMap is a [Map] whose keys are strings. It stores its own copy of each.
// A StringMap[Value] is an [Object], which also keeps its keys in order.
type StringMap[V any] struct {
	table Ref[hashTable[textKey, V]] `layout:"inline"` // for an Object, the head of its memberStorage instead
}

// isObject reports whether m is an Object. For a V of another size it is a constant.
func (StringMap[V]) isObject() bool {
	var v *V
	_, isValue := any(v).(*Value)
	return unsafe.Sizeof(*v) == unsafe.Sizeof(Value{}) && isValue
}

// castMember converts a member's value for a method of Object, in which V is Value.
func castMember[V any](value *Value) *V { return (*V)(unsafe.Pointer(value)) }

func (m StringMap[V]) objectRef() object.Ref { return m.table.ref }

// NewStringMap returns an empty map.
func NewStringMap[V any](s *Scope) (m StringMap[V]) {
	if m.isObject() {
		m.table.ref = newStorage[headSlot](s, defaultHeadCapacity).ref
		return m
	}
	return StringMap[V]{newHashTable[textKey, V](s, false)}
}

// IsNil reports whether m is the zero StringMap.
func (m StringMap[V]) IsNil() bool { return m.table.IsNil() }

// Len returns the number of entries.
func (m StringMap[V]) Len(s *Scope) int {
	if m.isObject() && !m.IsNil() {
		return int(findStorage(s, m.table.ref).count)
	}
	return countEntries(s, m.table)
}

func (m StringMap[V]) find(s *Scope, key string, tag uint64) entryPosition[textKey, V] {
	position := Map[textKey, V](m).findByWord(s, textKey{tag: tag})
	if position.entry == nil || tag < longKeyTag || position.entry.key.text.Is(s, key) {
		return position
	}
	return findMatch(s, m.table, position.hash, func(k *textKey) bool { return k.tag == tag && k.text.Is(s, key) })
}

// Get returns the value for key, and whether there is one.
func (m StringMap[V]) Get(s *Scope, key string) (v V, ok bool) {
	if m.isObject() {
		if value := peekMember(s, m.table.ref, key); value != nil {
			return *castMember[V](value), true
		}
		return v, false
	}
	// This repeats the common path of find, which would cost a call.
	tag := computeTag(key)
	e := Map[textKey, V](m).inlineFindByWord()(s, textKey{tag: tag}).entry
	if e != nil && tag >= longKeyTag && (len(key) > maxFoldedKeyLength || !isSameFoldedText(inlineText(sliceText, s, e.key.text.ref), key)) {
		e = m.find(s, key, tag).entry
	}
	if e != nil {
		return e.value, true
	}
	return v, false
}

// GetBytes is Get with no conversion of the key, which may be a [String.Peek].
func (m StringMap[V]) GetBytes(s *Scope, key []byte) (V, bool) { return m.Get(s, viewAsString(key)) }

// Set stores the value for key.
func (m StringMap[V]) Set(s *Scope, key string, v V) { *m.findOrInsert(s, key) = v }

// Edit returns a pointer to the value for key, as [Map.Edit] does.
func (m StringMap[V]) Edit(s *Scope, key string) *V {
	return exposeValuePointer(s, m.table.ref, m.findOrInsert(s, key))
}

func (m StringMap[V]) findOrInsert(s *Scope, key string) *V {
	if m.isObject() {
		return castMember[V](editMember(s, m.table.ref, key))
	}
	s.requireWriter()
	stored := textKey{tag: computeTag(key)}
	position := m.find(s, key, stored.tag)
	if position.entry != nil {
		return &position.edit(s).value
	}
	if len(key) > maxInlineKeyLength {
		stored.text = NewString(s, key)
	}
	return &insertEntry(s, m.table, position.hash, stored).value
}

// EditBytes is Edit with no conversion of the key.
func (m StringMap[V]) EditBytes(s *Scope, key []byte) *V { return m.Edit(s, viewAsString(key)) }

// Delete removes key, and reports whether it was there. It never allocates.
func (m StringMap[V]) Delete(s *Scope, key string) bool {
	if m.isObject() {
		return deleteMember(s, m.table.ref, key)
	}
	return removeEntry(s, m.table, m.find(s, key, computeTag(key)))
}

// DeleteBytes is Delete with no conversion of the key.
func (m StringMap[V]) DeleteBytes(s *Scope, key []byte) bool { return m.Delete(s, viewAsString(key)) }

// Clear removes every entry, and lets their space be collected.
func (m StringMap[V]) Clear(s *Scope) {
	if m.isObject() {
		clearMembers(s, m.table.ref)
		return
	}
	clearEntries(s, m.table)
}

// All yields the entries as [Map.All] does. Each key is a copy on Go's heap.
func (m StringMap[V]) All(s *Scope) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		if m.isObject() {
			visitMembers(s, m.table.ref, func(keys keyList, index int, value *Value) bool {
				var buffer [8]byte
				return yield(string(keys.peekText(index, &buffer)), *castMember[V](value))
			})
			return
		}
		visitEntries(s, m.table, prefetchKeys, func(e *entry[textKey, V]) bool {
			var buffer [8]byte
			return yield(string(e.key.peekText(s, &buffer)), e.value)
		})
	}
}

// prefetchKeys prefetches the long keys of g. It reports
// whether there were any.
func prefetchKeys[V any](s *Scope, g *group[textKey, V]) bool {
	var texts [groupSize]object.Address
	n := 0
	for i := range g.entries {
		if text := g.entries[i].key.text.ref; text != 0 {
			texts[n] = s.state.heap.space.Address(text)
			n++
		}
	}
	prefetch.Batch(texts[:n])
	return n > 0
}

// Values yields the values as [Map.All] does, and copies no keys.
func (m StringMap[V]) Values(s *Scope) iter.Seq[V] {
	return func(yield func(V) bool) {
		if m.isObject() {
			visitMembers(s, m.table.ref, func(_ keyList, _ int, value *Value) bool { return yield(*castMember[V](value)) })
			return
		}
		visitEntries(s, m.table, nil, func(e *entry[textKey, V]) bool { return yield(e.value) })
	}
}
