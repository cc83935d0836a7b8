package gc

import (
	"sync/atomic"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
)

// An entryPosition is an entry of a bucket, with the hash that led to it.
type entryPosition[K comparable, V any] struct {
	entry  *entry[K, V] // nil if there is no such entry
	group  *group[K, V]
	groups object.Ref
	hash   uint64
}

func (p entryPosition[K, V]) slot() uint {
	return uint(object.AddressOf(p.entry)-object.AddressOf(&p.group.entries)) / uint(max(unsafe.Sizeof(*p.entry), 1))
}

// edit returns the entry for writing.
func (p entryPosition[K, V]) edit(s *Scope) *entry[K, V] {
	s.edit(p.groups, int(object.AddressOf(p.group)-object.Address(s.peek(p.groups))))
	if stress := s.state.heap.stress; stress != nil {
		stress.checkExpiredEdit(object.AddressOf(p.entry))
	}
	return p.entry
}

// findEntry returns the position of the key that is == key. m must not be nil.
func findEntry[K comparable, V any](s *Scope, m Ref[hashTable[K, V]], key K) entryPosition[K, V] {
	return findMatch(s, m, m.Peek(s).hashKey(key), func(stored *K) bool { return *stored == key })
}

// findMatch returns the position of the key with the given hash that isMatch accepts. m must not be nil.
func findMatch[K comparable, V any](s *Scope, m Ref[hashTable[K, V]], hash uint64, isMatch func(*K) bool) entryPosition[K, V] {
	bucketGroups := m.Peek(s).findBucket(s, hash).groups
	groups := bucketGroups.Peek(s)
	for index, stride := int(hash>>groupShift), 1; stride <= len(groups); index, stride = index+stride, stride+1 {
		g := &groups[index&(len(groups)-1)]
		g.prefetchEntries()
		for match := g.control.matchHash(hash); match != 0; match &= match - 1 {
			if e := &g.entries[match.findFirstSlot()]; isMatch(&e.key) {
				return entryPosition[K, V]{e, g, bucketGroups.ref, hash}
			}
		}
		if g.control.matchEmpty() != 0 {
			break
		}
	}
	return entryPosition[K, V]{hash: hash}
}

// findByWord returns the position of the first key that has the same first word as key,
// or in a table that hashes whole keys, of the key that is == key. m may be nil.
//
// It is findMatch with no call in its loop, so that nothing is spilled. The fewer
// instructions a lookup takes, the sooner the processor reaches the mutator's next
// cache miss, and overlaps it.
func (m Map[K, V]) findByWord(s *Scope, key K) entryPosition[K, V] {
	return m.inlineFindByWord()(s, key)
}

// inlineFindByWord returns findByWord as a function literal. Go inlines one that is called
// once, on ten times the budget of a method.
func (m Map[K, V]) inlineFindByWord() func(*Scope, K) entryPosition[K, V] {
	return func(s *Scope, key K) entryPosition[K, V] {
		if m.table.ref == 0 {
			return entryPosition[K, V]{}
		}
		t := (*hashTable[K, V])(s.peek(m.table.ref))
		if t.seed&hashesWholeKey != 0 {
			return findEntry(s, m.table, key)
		}
		word := loadFirstWord(key)
		hash, groups := hashWord(word, t.seed), t.onlyBucket.groups
		if groups.ref == 0 {
			if t.directory.ref == 0 {
				return entryPosition[K, V]{hash: hash}
			}
			offset := computeDirectoryIndex(t.directory.size, hash) * uint64(unsafe.Sizeof(t.onlyBucket))
			groups = (*bucket[K, V])(unsafe.Add(s.peek(t.directory.ref), offset)).groups
		}
		firstGroup, mask := s.peek(groups.ref), uint64(groups.size>>extraCapacityBits)-1
		g := (*group[K, V])(unsafe.Add(firstGroup, hash>>groupShift&mask*uint64(unsafe.Sizeof(group[K, V]{}))))
		if mask == maxGroupsPerBucket-1 { // a smaller map is likely to be cached
			g.prefetchEntries()
		}
		for probeCount := uint64(1); ; probeCount++ {
			for match := g.control.matchHash(hash); match != 0; match &= match - 1 {
				if e := &g.entries[match.findFirstSlot()]; loadFirstWord(e.key) == word {
					return entryPosition[K, V]{e, g, groups.ref, hash}
				}
			}
			if g.control.matchEmpty() != 0 || mask == 0 { // only a single group can be full
				return entryPosition[K, V]{hash: hash}
			}
			g = (*group[K, V])(unsafe.Add(firstGroup, (hash>>groupShift+probeCount*(probeCount+1)/2)&mask*uint64(unsafe.Sizeof(*g))))
		}
	}
}

// prefetchEntries loads g's entries, so that a miss on one does not have to wait for
// the miss on the control word. The compiler never drops an atomic load, and unlike a
// prefetch instruction it needs no call.
func (g *group[K, V]) prefetchEntries() {
	const lineSize = 64
	if size := unsafe.Sizeof(*g); size <= 4*lineSize {
		atomic.LoadUint64((*uint64)(unsafe.Add(unsafe.Pointer(g), size-object.WordSize)))
		atomic.LoadUint64((*uint64)(unsafe.Add(unsafe.Pointer(g), size/3&^7)))
		atomic.LoadUint64((*uint64)(unsafe.Add(unsafe.Pointer(g), size*2/3&^7)))
	}
}
