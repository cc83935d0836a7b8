package gc_test

import (
	"errors"

	"github.com/offheap/offheap/gc"
)

const maxStaleRefs = 512

// recordStaleRef keeps p's reference across safepoints. At maxStaleRefs it
// replaces a random one, so that some stay until their memory has been reused.
func (m *model) recordStaleRef(p objectPair) {
	switch {
	case p.expected == nil:
	case len(m.staleRefs) < maxStaleRefs:
		m.staleRefs = append(m.staleRefs, p)
	case m.rng.IntN(4) == 0:
		m.staleRefs[m.rng.IntN(maxStaleRefs)] = p
	}
}

// sampleStaleRefs records one reference and loads through one.
func (m *model) sampleStaleRefs(s *gc.Scope) {
	m.recordStaleRef(m.pickObject(s))
	m.loadStaleRef(s, m.staleRefs[m.rng.IntN(len(m.staleRefs))])
}

// checkStaleRefs loads through every stale reference. That of a reachable
// object must be valid if and only if it equals the object's current one.
func (m *model) checkStaleRefs(s *gc.Scope, current map[*modelObject]gc.Ref[object]) {
	for _, p := range m.staleRefs {
		loaded := m.loadStaleRef(s, p)
		if ref, reachable := current[p.expected]; reachable {
			assertTrue(loaded == (ref == p.ref), "object %d: moved is %t, and its stale Load succeeded is %t", p.expected.serial, ref != p.ref, loaded)
		}
	}
}

// loadStaleRef requires that Load through p either returns p's own object or
// panics with ErrDeadRef. It reports whether Load returned.
func (m *model) loadStaleRef(s *gc.Scope, p objectPair) bool {
	var serial int
	if v := recoverPanic(func() { serial = p.ref.Load(s).serial }); v != nil {
		err, _ := v.(gc.UsageError)
		assertTrue(errors.Is(err, gc.ErrDeadRef), "a stale reference to object %d panicked with %v", p.expected.serial, v)
		m.deadRefCount++
		return false
	}
	assertTrue(serial == p.expected.serial, "a stale reference to object %d reads as %d", p.expected.serial, serial)
	return true
}
