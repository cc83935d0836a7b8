package gc

import (
	"math/bits"
	"math/rand/v2"
)

const (
	maxGroupsPerBucket = 128
	maxBucketCapacity  = maxGroupsPerBucket * (groupSize - 1)

	// A bucket that has run out of empty slots grows if it is fuller than this. Otherwise
	// it is rebuilt at its size, without its deleted slots.
	growthLoadPercent = 75

	// Deletion never allocates, so buckets are merged when another is split, if the map as
	// a whole is sparse. That keeps a map of constant length at a constant size.
	sparseLoadPercent = 33
	maxMergedPercent  = 62
	mergeAttemptCount = 8
)

func computeCapacity(groupCount int) int { return max(groupCount*(groupSize-1), groupSize) }

func newBucket[K comparable, V any](s *Scope, groupCount int, depth uint8) bucket[K, V] {
	return bucket[K, V]{MakeSlice[group[K, V]](s, groupCount), int32(computeCapacity(groupCount)), depth}
}

func (b *bucket[K, V]) countEntries(s *Scope) (count int) {
	groups := b.groups.Peek(s)
	for i := range groups {
		count += bits.OnesCount64(uint64(groups[i].control.matchFull()))
	}
	return count
}

func (b *bucket[K, V]) visitEntries(s *Scope, visit func(*entry[K, V])) {
	groups := b.groups.Peek(s)
	for i := range groups {
		for full := groups[i].control.matchFull(); full != 0; full &= full - 1 {
			visit(&groups[i].entries[full.findFirstSlot()])
		}
	}
}

// fill calls write, which stores entries in the new bucket b, with the barrier around it.
func (b *bucket[K, V]) fill(s *Scope, write func()) {
	s.writeRange(b.groups.ref, 0, b.groups.size.length()*sizeOf[group[K, V]](), write)
}

// growBucket replaces hash's bucket by one with no deleted slots, by a larger one, or by
// two that each take half of its hashes.
func growBucket[K comparable, V any](s *Scope, m Ref[hashTable[K, V]], hash uint64) {
	t := m.Peek(s)
	old := *t.findBucket(s, hash)
	groupCount := max(old.groups.size.length(), 1)
	if old.countEntries(s) > computeCapacity(groupCount)*growthLoadPercent/100 {
		if groupCount == maxGroupsPerBucket {
			splitBucket(s, m, old, hash)
			return
		}
		groupCount *= 2
	}
	rebuilt := newBucket[K, V](s, groupCount, old.depth)
	rebuilt.fill(s, func() {
		old.visitEntries(s, func(e *entry[K, V]) { *rebuilt.claimSlot(s, t.hashKey(e.key)).entry = *e })
	})
	installBucket(s, m, rebuilt, hash)
}

func splitBucket[K comparable, V any](s *Scope, m Ref[hashTable[K, V]], old bucket[K, V], hash uint64) {
	t := m.Peek(s)
	halves := [2]bucket[K, V]{newBucket[K, V](s, maxGroupsPerBucket, old.depth+1), newBucket[K, V](s, maxGroupsPerBucket, old.depth+1)}
	if 1<<old.depth >= t.directory.size.length() {
		directory := t.doubleDirectory(s)
		edited := m.Edit(s)
		edited.directory, edited.onlyBucket = directory, bucket[K, V]{}
	}
	halves[0].fill(s, func() {
		halves[1].fill(s, func() {
			old.visitEntries(s, func(e *entry[K, V]) {
				entryHash := t.hashKey(e.key)
				*halves[entryHash<<old.depth>>63].claimSlot(s, entryHash).entry = *e
			})
		})
	})
	installBucket(s, m, halves[0], hash&^old.hashMask())
	installBucket(s, m, halves[1], hash|old.hashMask())
	t.splitCount++

	for range mergeAttemptCount {
		if t.count >= (t.splitCount+1)*maxBucketCapacity*sparseLoadPercent/100 {
			return
		}
		mergeIfSparse(s, m, rand.Uint64())
	}
}

// mergeIfSparse merges hash's bucket with the other half of its range, if they are sparse.
func mergeIfSparse[K comparable, V any](s *Scope, m Ref[hashTable[K, V]], hash uint64) {
	t := m.Peek(s)
	first := *t.findBucket(s, hash)
	second := *t.findBucket(s, hash^(first.hashMask()+1))
	if first.depth == 0 || first.depth != second.depth || first.countEntries(s)+second.countEntries(s) > maxBucketCapacity*maxMergedPercent/100 {
		return
	}
	merged, hasNaN := newBucket[K, V](s, maxGroupsPerBucket, first.depth-1), false
	moveEntry := func(e *entry[K, V]) {
		hasNaN = hasNaN || e.key != e.key //nolint:gocritic // true for NaN
		*merged.claimSlot(s, t.hashKey(e.key)).entry = *e
	}
	merged.fill(s, func() {
		first.visitEntries(s, moveEntry)
		second.visitEntries(s, moveEntry)
	})
	if !hasNaN { // its hash is random, so an iterator could not determine whether it has been yielded
		installBucket(s, m, merged, hash)
		t.splitCount--
	}
}

// installBucket makes b the bucket of hash, and of every hash with the same top b.depth bits.
func installBucket[K comparable, V any](s *Scope, m Ref[hashTable[K, V]], b bucket[K, V], hash uint64) {
	s.state.version++
	directory := m.Peek(s).directory
	if directory.ref == 0 {
		m.Edit(s).onlyBucket = b
		return
	}
	first := int(computeDirectoryIndex(directory.size, hash&^b.hashMask()))
	for i := range directory.size.length() >> b.depth {
		directory.Set(s, first+i, b)
	}
}

// doubleDirectory returns a directory with two entries for each of t's.
func (t *hashTable[K, V]) doubleDirectory(s *Scope) Slice[bucket[K, V]] {
	if t.directory.ref == 0 {
		return SliceOf(s, t.onlyBucket, t.onlyBucket)
	}
	doubled := MakeSlice[bucket[K, V]](s, 2*t.directory.size.length())
	buckets := doubled.Peek(s)
	s.writeRange(doubled.ref, 0, len(buckets)*sizeOf[bucket[K, V]](), func() {
		for i, b := range t.directory.Peek(s) {
			buckets[2*i], buckets[2*i+1] = b, b
		}
	})
	return doubled
}
