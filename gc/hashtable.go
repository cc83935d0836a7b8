package gc

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unsafe"
)

// A hashTable implements the hash maps. It is extendible hashing over small
// open-addressed buckets, probed eight slots at a time as in Abseil's
// Swiss tables. Growth rebuilds one bucket, so no step, and no collection after
// it, does work in proportion to the map.
//
// The top bits of a hash choose the bucket, the low seven are its control byte,
// and those above choose the first group to probe.
//
// A bucket is never rehashed in place: it is replaced, by one that has been allocated
// first. So an allocation failure leaves the map intact, and an iterator can finish
// the old one.
//
// Counters and control bytes are written through Peek: the barrier is for references.
type hashTable[K comparable, V any] struct {
	directory  Slice[bucket[K, V]] // empty while there is only one bucket
	onlyBucket bucket[K, V]
	count      int
	splitCount int // the number of buckets, less one
	seed       uint64
}

type bucket[K comparable, V any] struct {
	groups     Slice[group[K, V]] // its length is a power of two
	growthLeft int32              // empty slots that may be filled; kept in its first directory entry
	depth      uint8              // the number of high bits that its hashes share
}

type group[K comparable, V any] struct {
	control control
	entries [groupSize]entry[K, V]
}

type entry[K comparable, V any] struct {
	value V // first, so that an empty V adds no padding
	key   K
}

const (
	groupSize  = 8
	groupShift = 7 // of the bits of a hash that choose its first group
)

// A control holds a byte for each slot of a group. The sets of slots that it
// returns have the top bit of each one's byte set.
type control uint64

const (
	slotEmpty, slotDeleted, slotFull = 0x00, 0x01, 0x80 // a full slot also has 7 bits of the hash

	lowBits, highBits control = 0x0101010101010101, 0x8080808080808080
)

// matchHash may include slots whose hash differs, but none that is not full.
func (c control) matchHash(hash uint64) control {
	x := c ^ lowBits*control(uint8(hash)|slotFull)
	return (x - lowBits) &^ x & highBits
}

func (c control) matchFull() control  { return c & highBits }
func (c control) matchFree() control  { return ^c & highBits }
func (c control) matchEmpty() control { return ^(c | c<<7) & highBits }
func (c control) findFirstSlot() uint { return uint(bits.TrailingZeros64(uint64(c))) / 8 % groupSize }

// rotate moves the byte of slot to the first position.
func (c control) rotate(slot uint) control {
	return control(bits.RotateLeft64(uint64(c), -8*int(slot)))
}

func (c *control) setSlot(slot uint, value uint8) {
	*c = *c&^(0xFF<<(8*slot%64)) | control(value)<<(8*slot%64)
}

var (
	hashSeed    = maphash.MakeSeed()
	hashSecrets = [...]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()}
)

// hashesWholeKey is the bit of a seed that is set if a key's first word does not determine it.
const hashesWholeKey = 1

func newHashTable[K comparable, V any](s *Scope, hashWholeKey bool) Ref[hashTable[K, V]] {
	lookUpHeader[entry[K, V]]() // reject an unsupported K or V now, instead of at the first Set
	seed := rand.Uint64() &^ hashesWholeKey
	if hashWholeKey {
		seed |= hashesWholeKey
	}
	return New(s, hashTable[K, V]{seed: seed})
}

func foldProduct(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// hashWord hashes a word with seed and the process's secret, so that colliding
// keys cannot be chosen.
func hashWord(word, seed uint64) uint64 {
	return foldProduct(foldProduct(word^seed, word^hashSecrets[0]), 0x9E3779B97F4A7C15)
}

func (t *hashTable[K, V]) hashKey(key K) uint64 {
	if t.seed&hashesWholeKey != 0 {
		return hashWord(maphash.Comparable(hashSeed, key), t.seed)
	}
	return hashWord(loadFirstWord(key), t.seed)
}

// loadFirstWord returns the start of a key of 4 bytes, or of 8 or more.
func loadFirstWord[K comparable](key K) uint64 {
	switch size := unsafe.Sizeof(key); {
	case size >= 8:
		return *(*uint64)(unsafe.Pointer(&key))
	case size == 4:
		return uint64(*(*uint32)(unsafe.Pointer(&key)))
	}
	return 0
}

// computeDirectoryIndex returns the top bits of hash.
func computeDirectoryIndex(directory lengthAndCapacity, hash uint64) uint64 {
	return hash >> 32 * uint64(directory>>extraCapacityBits) >> 32
}

func (t *hashTable[K, V]) findBucket(s *Scope, hash uint64) *bucket[K, V] {
	if t.directory.ref == 0 {
		return &t.onlyBucket
	}
	return (*bucket[K, V])(unsafe.Add(s.peek(t.directory.ref), computeDirectoryIndex(t.directory.size, hash)*uint64(unsafe.Sizeof(t.onlyBucket))))
}

// hashMask returns the bits in which the hashes of b differ.
func (b *bucket[K, V]) hashMask() uint64 { return ^uint64(0) >> b.depth }

// findPrimaryBucket returns the first directory entry of hash's bucket.
func (t *hashTable[K, V]) findPrimaryBucket(s *Scope, hash uint64) *bucket[K, V] {
	return t.findBucket(s, hash&^t.findBucket(s, hash).hashMask())
}

// claimSlot takes the first free slot for hash in a bucket whose growthLeft is not 0.
func (b *bucket[K, V]) claimSlot(s *Scope, hash uint64) entryPosition[K, V] {
	groups := b.groups.Peek(s)
	for index, stride := int(hash>>groupShift), 1; ; index, stride = index+stride, stride+1 {
		index &= len(groups) - 1
		if g := &groups[index]; g.control.matchFree() != 0 {
			slot := g.control.matchFree().findFirstSlot()
			if uint8(g.control>>(8*slot)) == slotEmpty {
				b.growthLeft--
			}
			g.control.setSlot(slot, uint8(hash)|slotFull)
			return entryPosition[K, V]{&g.entries[slot], g, b.groups.ref, hash}
		}
	}
}

// insertEntry adds a key that is absent, with a zero value, and returns its entry.
func insertEntry[K comparable, V any](s *Scope, m Ref[hashTable[K, V]], hash uint64, key K) *entry[K, V] {
	s.beginKeyChange(m.ref)
	t := m.Peek(s)
	b := t.findPrimaryBucket(s, hash)
	for b.growthLeft == 0 {
		growBucket(s, m, hash)
		b = t.findPrimaryBucket(s, hash)
	}
	inserted := b.claimSlot(s, hash).edit(s)
	inserted.key = key
	t.count++
	return inserted
}

// removeEntry deletes the entry at position, if there is one, and reports whether there was.
func removeEntry[K comparable, V any](s *Scope, m Ref[hashTable[K, V]], position entryPosition[K, V]) bool {
	if position.entry == nil {
		s.requireWriter()
		return false
	}
	s.beginKeyChange(m.ref)
	t, control := m.Peek(s), &position.group.control
	*position.edit(s) = entry[K, V]{}
	// A probe stops at a group with an empty slot, so no probe sequence continues past this one.
	if b := t.findPrimaryBucket(s, position.hash); control.matchEmpty() != 0 || b.groups.size.length() == 1 {
		control.setSlot(position.slot(), slotEmpty)
		b.growthLeft++
	} else {
		control.setSlot(position.slot(), slotDeleted)
	}
	t.count--
	return true
}

// countEntries returns the number of entries in m, which may be nil.
func countEntries[K comparable, V any](s *Scope, m Ref[hashTable[K, V]]) int {
	if m.IsNil() {
		return 0
	}
	return m.Peek(s).count
}

// clearEntries empties m. The change of seed ends each active iteration.
func clearEntries[K comparable, V any](s *Scope, m Ref[hashTable[K, V]]) {
	if !m.IsNil() {
		s.beginKeyChange(m.ref)
		m.Store(s, hashTable[K, V]{seed: m.Peek(s).seed + 2*hashesWholeKey})
		s.state.version++
	}
}
