package gc

import "math/rand/v2"

const (
	prefetchDistance = 3 // groups
	minPrefetchDepth = 4 // of the buckets of a map that is too large for the nearer caches
)

// A prefetchFunc prefetches what the entries of a group refer to, and reports whether there was any.
type prefetchFunc[K comparable, V any] func(*Scope, *group[K, V]) bool

// visitEntries yields each entry of m, bucket by bucket in the order of their hashes. It
// starts at a random one, so that deleting the first entry again and again does not scan a
// growing run of empty slots. yield may pass safepoints and change the map, with the same
// effect as in Go. prefetchGroup may be nil.
func visitEntries[K comparable, V any](s *Scope, m Ref[hashTable[K, V]], prefetchGroup prefetchFunc[K, V], yield func(*entry[K, V]) bool) {
	if countEntries(s, m) == 0 {
		return
	}
	state, random := s.state, rand.Uint64()
	heldTable, heldGroups := state.Iterators.Hold(m.ref), state.Iterators.Hold(0)
	defer func() {
		s.releaseIterator(heldGroups)
		s.releaseIterator(heldTable)
	}()
	seed, firstGroup, firstSlot := m.Peek(s).seed, int(random/groupSize%maxGroupsPerBucket), uint(random%groupSize)
	startHash := random &^ m.Peek(s).findBucket(s, random).hashMask()

	for firstHash, isDone := startHash, false; !isDone; isDone = firstHash == startHash {
		// If buckets have been merged meanwhile, part of this one has been visited.
		b := *m.Peek(s).findBucket(s, firstHash)
		hashSpan := min((firstHash|b.hashMask())-firstHash, startHash-1-firstHash)
		isPartial := hashSpan != b.hashMask()

		state.Iterators[heldGroups] = b.groups.ref
		groups, version, isReplaced := b.groups.Peek(s), state.version, false
		shouldPrefetch, uselessPrefetchCount := prefetchGroup != nil && b.depth >= minPrefetchDepth, 0
		for i := range groups {
			index := (i + firstGroup) & (len(groups) - 1)
			if shouldPrefetch && !prefetchGroup(s, &groups[(index+prefetchDistance)&(len(groups)-1)]) {
				uselessPrefetchCount++
				shouldPrefetch = uselessPrefetchCount < groupSize || uselessPrefetchCount < i/2
			}
			for full := groups[index].control.matchFull().rotate(firstSlot); full != 0; full &= full - 1 {
				slot := (full.findFirstSlot() + firstSlot) % groupSize
				if groups[index].control>>(8*slot)&slotFull == 0 { // deleted meanwhile
					continue
				}
				e := &groups[index].entries[slot]
				if (isPartial || isReplaced) && e.key == e.key { //nolint:gocritic // NaN cannot be looked up
					position := findEntry(s, m, e.key)
					if position.entry == nil || position.hash-firstHash > hashSpan {
						continue
					}
					e = position.entry
				}
				if !yield(e) {
					return
				}
				if s.state != state || state.version != version {
					m.ref, b.groups.ref = s.loadIterator(heldTable), s.loadIterator(heldGroups)
					if m.Peek(s).seed != seed {
						return
					}
					groups, version, isReplaced = b.groups.Peek(s), state.version, m.Peek(s).findBucket(s, firstHash).groups.ref != b.groups.ref
				}
			}
		}
		firstHash += hashSpan + 1
	}
}
