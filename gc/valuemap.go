package gc

import (
	"iter"
	"math"
	"math/rand/v2"

	"github.com/offheap/offheap/gc/internal/object"
)

// A ValueMap is a [Map] whose keys are Values, compared as [Value.Equal] does: strings by
// their contents, and arrays, objects and references by identity. The integer 1 and the
// float 1.0 are different keys. As in a Go map, a NaN key can be added but never found.
type ValueMap[V any] struct {
	table Ref[hashTable[valueKey, V]] `layout:"inline"`
}

// A valueKey has a digest that stays the same when objects move, and that growth need not recompute.
type valueKey struct {
	digest uint64
	value  Value `layout:"inline"`
}

// computeDigest returns a word that is the same for equal keys.
func computeDigest(s *Scope, key Value) uint64 {
	word := key.bits
	switch key.Kind() {
	case KindString:
		text, _ := key.AsString()
		word = computeTag(viewAsString(text.Peek(s)))
	case KindFloat:
		if x := math.Float64frombits(word); x == 0 { // either zero
			word = 0
		} else if math.IsNaN(x) { // otherwise all NaN keys would be in one bucket
			word = rand.Uint64()
		}
	case KindArray, KindObject, KindRef:
		word = peekID(s, key.ref)
	case KindNil, KindBool, KindInt:
	}
	return word
}

// A digestCache has the digests of long strings, so that a transfer hashes each once, however
// many maps have it as a key.
type digestCache map[object.Ref]uint64

func (c *digestCache) getDigest(s *Scope, key Value) uint64 {
	text, _ := key.AsString()
	if text.Len(s) < minSharedTextLength {
		return computeDigest(s, key)
	}
	digest, isCached := (*c)[text.ref]
	if !isCached {
		if *c == nil {
			*c = digestCache{}
		}
		digest = computeDigest(s, key)
		(*c)[text.ref] = digest
	}
	return digest
}

func (m ValueMap[V]) objectRef() object.Ref { return m.table.ref }

// NewValueMap returns an empty map.
func NewValueMap[V any](s *Scope) ValueMap[V] {
	return ValueMap[V]{newHashTable[valueKey, V](s, false)}
}

// IsNil reports whether m is the zero ValueMap.
func (m ValueMap[V]) IsNil() bool { return m.table.IsNil() }

// Len returns the number of entries.
func (m ValueMap[V]) Len(s *Scope) int { return countEntries(s, m.table) }

func (m ValueMap[V]) find(s *Scope, key Value, digest uint64) entryPosition[valueKey, V] {
	position := Map[valueKey, V](m).findByWord(s, valueKey{digest: digest})
	if position.entry == nil || position.entry.key.value.Equal(s, key) {
		return position
	}
	return findMatch(s, m.table, position.hash, func(k *valueKey) bool { return k.digest == digest && k.value.Equal(s, key) })
}

// Get returns the value for key, and whether there is one.
func (m ValueMap[V]) Get(s *Scope, key Value) (v V, ok bool) {
	if e := m.find(s, key, computeDigest(s, key)).entry; e != nil {
		return e.value, true
	}
	return v, false
}

// Set stores the value for key.
func (m ValueMap[V]) Set(s *Scope, key Value, v V) {
	*m.findOrInsert(s, key, computeDigest(s, key)) = v
}

// Edit returns a pointer to the value for key, as [Map.Edit] does.
func (m ValueMap[V]) Edit(s *Scope, key Value) *V {
	return exposeValuePointer(s, m.table.ref, m.findOrInsert(s, key, computeDigest(s, key)))
}

func (m ValueMap[V]) findOrInsert(s *Scope, key Value, digest uint64) *V {
	s.requireWriter()
	position := m.find(s, key, digest)
	if position.entry != nil {
		return &position.edit(s).value
	}
	if key.Kind() != KindString {
		ID(s, key) // so that the digest is unchanged when the object moves
	}
	return &insertEntry(s, m.table, position.hash, valueKey{digest, key}).value
}

// Delete removes key, and reports whether it was present. It never allocates.
func (m ValueMap[V]) Delete(s *Scope, key Value) bool {
	return removeEntry(s, m.table, m.find(s, key, computeDigest(s, key)))
}

// Clear removes every entry, and lets their space be collected.
func (m ValueMap[V]) Clear(s *Scope) { clearEntries(s, m.table) }

// All yields the entries, as [Map.All] does.
func (m ValueMap[V]) All(s *Scope) iter.Seq2[Value, V] {
	return func(yield func(Value, V) bool) {
		visitEntries(s, m.table, nil, func(e *entry[valueKey, V]) bool { return yield(e.key.value, e.value) })
	}
}
