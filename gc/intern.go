package gc

import "github.com/offheap/offheap/gc/internal/object"

// An internTable is a weak map with no values, in which the ID of a key is a hash of its text.
type internTable struct {
	root *Root[WeakMap[String, struct{}]] // nil until the first Intern

	// On an ID collision a text takes the next ID. The earlier text may be collected, so
	// a lookup always probes up to the maximum probe length.
	maxCollisionCount uint64
}

// Intern returns a String with the given contents. While that String is reachable from a
// root or for a finalizer, each call with the same text returns it again, so interned strings
// can be compared with ==. It needs a Write scope.
//
// An interned string is freed by a Gen2 collection that finds it unreachable. Until then
// it takes about 85 more bytes than another. If Intern finds such a string before the collection
// has marked what finalizers can reach, it completes that marking, in one pause.
func Intern(s *Scope, text string) String {
	interned := &s.requireWriter().interned
	if text == "" {
		return String{}
	}
	table := interned.loadOrCreate(s)
	byID, firstID := table.Peek(s).byID, computeTag(text)
	freeOffset := interned.maxCollisionCount + 1
	for offset := range interned.maxCollisionCount + 1 {
		var stored String
		if ephemeron, ok := byID.Get(s, firstID+offset); ok {
			stored = loadInterned(s, ephemeron.Peek(s))
		}
		if stored.ref == 0 {
			freeOffset = min(freeOffset, offset)
		} else if stored.Is(s, text) {
			return stored
		}
	}
	t, id := NewString(s, text), firstID+freeOffset
	ID(s, t) // the marker requires that of an ephemeron's key
	byID.Set(s, id, New(s, object.Ephemeron{Key: t.ref, Owner: table.ref, KeyID: id}))
	interned.maxCollisionCount = max(interned.maxCollisionCount, freeOffset)
	return t
}

// loadInterned returns the string of entry, or the zero String if nothing can reach it again.
func loadInterned(s *Scope, entry *object.Ephemeron) String {
	if h := s.state.heap; entry.AwaitsResurrection || h.collector.IsWeakTargetDead(entry.Key) {
		if !h.collector.CanResurrect() {
			return String{}
		}
		h.advanceWithinStep(h.collector.HasUnresolvedEphemerons)
	}
	return String{ref: s.loadWeakTarget(entry.Key)}
}

// InternBytes is [Intern] with no conversion of the text.
func InternBytes(s *Scope, text []byte) String { return Intern(s, viewAsString(text)) }

func (t *internTable) loadOrCreate(s *Scope) Ref[weakTable] {
	if t.root == nil {
		t.root = NewRoot[WeakMap[String, struct{}]](s.state.heap).Named("(interned strings)")
	}
	if t.root.Load(s).IsNil() {
		t.root.Store(s, NewWeakMap[String, struct{}](s))
	}
	return t.root.Load(s).table
}
