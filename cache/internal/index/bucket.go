package index

import (
	"encoding/binary"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/offheap/offheap/cache/internal/fence"
	"github.com/offheap/offheap/cache/internal/segment"
)

const (
	bucketSize     = 64
	slotsPerBucket = 7
	addressSize    = 6 // user-space addresses have at most 48 bits
	ghostCount     = 6
	ghostOffset    = slotsPerBucket * addressSize

	overflowCountBits = 4
	maxOverflowCount  = 1<<overflowCountBits - 1

	frequencyBits = 2

	// MaxFrequency is the value at which a slot's access count saturates.
	MaxFrequency = 1<<frequencyBits - 1
)

// A Bucket is one cache line of the table. All-zero bytes are an empty bucket.
type Bucket struct {
	// version is a sequence lock on the tags, the addresses and the entries that
	// they refer to. It is odd while a present key is being modified.
	version atomic.Uint32

	// overflowCounts has four counters of the keys that passed this bucket when
	// it was full. One that saturates stays so until the table is rebuilt.
	overflowCounts uint16

	frequencies uint16 // two bits for each slot
	tags        uint64 // one byte for each slot; 0 if the slot is empty

	// data has each slot's entry address, and then the ghosts: fingerprints of
	// recently evicted keys, newest first.
	data [ghostOffset + ghostCount]byte
}

var _ [bucketSize]byte = [unsafe.Sizeof(Bucket{})]byte{}

// A Version is the state of a bucket at the start of a lock-free read.
type Version uint32

// BeginRead returns the version to pass to [Bucket.IsUnchanged]. If a write is in
// progress, that version never validates.
func (b *Bucket) BeginRead() Version { return Version(b.version.Load() &^ 1) }

// IsUnchanged reports whether no write has overlapped the loads since BeginRead.
func (b *Bucket) IsUnchanged(v Version) bool {
	fence.OrderLoads()
	return b.version.Load() == uint32(v)
}

// BeginWrite invalidates concurrent reads of b and of its entries.
func (b *Bucket) BeginWrite() {
	b.version.Add(1)
	fence.OrderStores()
}

// EndWrite ends the write that BeginWrite started.
func (b *Bucket) EndWrite() { b.version.Add(1) }

// A SlotSet has the high bit of byte i set if it contains slot i.
type SlotSet uint64

const (
	lowBits  = 0x0101010101010101
	allSlots = SlotSet(0x0080808080808080)
)

// First returns the lowest slot index in s, which must not be empty.
func (s SlotSet) First() int { return bits.TrailingZeros64(uint64(s)) >> 3 }

// WithoutFirst returns s without its lowest slot.
func (s SlotSet) WithoutFirst() SlotSet { return s & (s - 1) }

// findZeroBytes returns the slots whose byte of word is 0, with no false positive.
func findZeroBytes(word uint64) SlotSet {
	const low7Bits = 0x7f * lowBits
	return allSlots &^ SlotSet((word&low7Bits+low7Bits)|word)
}

// Match returns the slots whose tag is that of h.
func (b *Bucket) Match(h Hash) SlotSet { return findZeroBytes(b.tags ^ h.tag()*lowBits) }

func (b *Bucket) emptySlots() SlotSet    { return findZeroBytes(b.tags) }
func (b *Bucket) occupiedSlots() SlotSet { return allSlots &^ b.emptySlots() }

// HasOverflow reports whether a key with hash h may be in a later bucket.
func (b *Bucket) HasOverflow(h Hash) bool {
	return b.overflowCounts>>h.overflowShift()&maxOverflowCount != 0
}

// addOverflow adds delta to h's counter, and returns the change.
func (b *Bucket) addOverflow(h Hash, delta OverflowSum) OverflowSum {
	shift := h.overflowShift()
	if b.overflowCounts>>shift&maxOverflowCount == maxOverflowCount {
		return 0
	}
	b.overflowCounts += uint16(delta << shift)
	return delta
}

// ghostWord holds the ghosts in its high 48 bits, after two bytes of an address.
func (b *Bucket) ghostWord() []byte { return b.data[len(b.data)-8:] }

// AddGhost records that the key with hash h was evicted, and drops the oldest ghost.
func (b *Bucket) AddGhost(h Hash) {
	word := binary.LittleEndian.Uint64(b.ghostWord())
	binary.LittleEndian.PutUint64(b.ghostWord(), word>>16<<24|h.fingerprint()<<16|word&0xffff)
}

// HasGhost reports whether a key with h's fingerprint was evicted recently.
func (b *Bucket) HasGhost(h Hash) bool {
	return findZeroBytes(binary.LittleEndian.Uint64(b.ghostWord())>>16^h.fingerprint()*lowBits) != 0
}

// A Slot is a position in a bucket. A key keeps its slot until it is removed or
// the table is rebuilt.
type Slot struct {
	Bucket *Bucket
	Index  int
}

// address returns the slot's 6 bytes and the next 2, which are within data
// because Index is below slotsPerBucket.
func (s Slot) address() *[8]byte {
	return (*[8]byte)(unsafe.Add(unsafe.Pointer(&s.Bucket.data), s.Index*addressSize))
}

// Entry returns the entry that the slot refers to.
func (s Slot) Entry() segment.Entry {
	return segment.Entry(binary.LittleEndian.Uint64(s.address()[:]) << 16 >> 16)
}

// SetEntry makes the slot refer to e, a complete entry with the same key.
func (s Slot) SetEntry(e segment.Entry) {
	s.Bucket.BeginWrite()
	s.storeAddress(e)
	s.Bucket.EndWrite()
}

func (s Slot) storeAddress(e segment.Entry) {
	binary.LittleEndian.PutUint32(s.address()[:], uint32(e))
	binary.LittleEndian.PutUint16(s.address()[4:], uint16(e>>32))
}

func (s Slot) frequencyShift() uint { return uint(s.Index) * frequencyBits & 15 }

// Frequency returns the slot's access count.
func (s Slot) Frequency() int { return int(s.Bucket.frequencies >> s.frequencyShift() & MaxFrequency) }

// SetFrequency sets the slot's access count. It does not invalidate readers.
func (s Slot) SetFrequency(frequency int) {
	shift := s.frequencyShift()
	s.Bucket.frequencies = s.Bucket.frequencies&^(MaxFrequency<<shift) | uint16(frequency)<<shift
}

// RecordAccess increments the slot's access count, up to [MaxFrequency].
func (s Slot) RecordAccess() { s.SetFrequency(min(s.Frequency()+1, MaxFrequency)) }

// storeEntry initializes an empty slot. It needs no version change, because a reader
// reaches the address and the entry only through the tag, which is stored last.
func (s Slot) storeEntry(h Hash, e segment.Entry, frequency int) {
	s.storeAddress(e)
	s.SetFrequency(frequency)
	fence.OrderStores()
	s.Bucket.tags |= h.tag() << (s.Index * 8 & 63)
}

// clearEntry empties the slot, and invalidates the reads that may have seen its tag.
func (s Slot) clearEntry() {
	s.Bucket.tags &^= 0xff << (s.Index * 8 & 63)
	s.Bucket.version.Add(2)
	fence.OrderStores()
}
