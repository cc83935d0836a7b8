package records

import (
	"iter"
	"math/bits"
	"unsafe"

	"github.com/offheap/offheap/internal/vmem"
)

// A Table is a hash table of records, keyed by address, with linear probing. Records
// are stored inline, so a lookup costs one cache miss. A large table has a load
// factor of 79% to 90%, to stay under 32 bytes per record. A small one is sparse,
// for speed. The zero value is empty.
type Table struct {
	storage
	count  int
	growAt int // the count at which the table grows

	// PinsBlocks makes the table keep its blocks reachable for Go's collector. It
	// must be set before the first Insert.
	PinsBlocks bool
	pins       []unsafe.Pointer // pins[i] points to the block of slots[i]

	releasedBytes int64 // the total size of all earlier storage
}

// An Index locates a slot of a Table. It is valid until the table changes.
type Index int

// minShrinkSlots is the number of slots up to which a table never shrinks.
const minShrinkSlots = 1 << 14

func (r *Record) isEmpty() bool { return r.packedAddress == 0 }

// computeProbeStart returns the first index to probe for address. The order of these indexes
// does not depend on the table's size, so a resize accesses memory sequentially.
func (t *Table) computeProbeStart(address vmem.Addr) Index {
	hash := uint64(address) * 0xbf58476d1ce4e5b9
	start, _ := bits.Mul64((hash^hash>>32)*0x94d049bb133111eb, uint64(len(t.slots)))
	return Index(start)
}

// Search returns the record of the block at address and its index, or nil and the
// index at which to insert it. The pointer is valid until the table changes.
func (t *Table) Search(address vmem.Addr) (*Record, Index) {
	slots := t.slots
	i := t.computeProbeStart(address)
	for uint(i) < uint(len(slots)) {
		r := &slots[i]
		if r.isEmpty() {
			break
		}
		if r.Address() == address {
			return r, i
		}
		i++
		if int(i) == len(slots) {
			i = 0
		}
	}
	return nil, i
}

// Find is [Table.Search] without the index.
func (t *Table) Find(address vmem.Addr) *Record {
	r, _ := t.Search(address)
	return r
}

// Insert adds r. It returns false if r's address already has a record, or if the
// table is full and cannot grow.
func (t *Table) Insert(r Record) bool {
	if t.count == t.growAt && !t.resize() {
		return false
	}
	existing, i := t.Search(r.Address())
	if existing != nil {
		return false
	}
	t.slots[i] = r
	t.count++
	if t.PinsBlocks {
		t.pins[i] = r.Address().Pointer()
	}
	return true
}

// Remove deletes the record at index gap, by backward-shift deletion (Knuth's
// Algorithm 6.4R).
func (t *Table) Remove(gap Index) {
	slots := t.slots
	for i := gap; ; {
		i++
		if int(i) == len(slots) {
			i = 0
		}
		if slots[i].isEmpty() {
			break
		}
		// Unsigned differences compare correctly when the probe sequence wraps around.
		if uint(i-t.computeProbeStart(slots[i].Address())) >= uint(i-gap) {
			slots[gap] = slots[i]
			if t.PinsBlocks {
				t.pins[gap] = t.pins[i]
			}
			gap = i
		}
	}
	slots[gap].packedAddress = 0
	t.count--
	if t.PinsBlocks {
		t.pins[gap] = nil
	}
	if len(slots) > minShrinkSlots && t.count < t.growAt/16 {
		t.resize()
	}
}

// resize rehashes the records into storage sized for their count. It returns false,
// and changes nothing, if that storage cannot be mapped.
func (t *Table) resize() bool {
	// extraSlots keeps a small table sparse. It decreases from 16,384 records on.
	denseSlots, extraSlots := t.count*100/79, min(2*t.count+16, 4096, 1<<26/(t.count+1))
	resized, ok := newStorage(denseSlots+extraSlots, t)
	if !ok {
		return false
	}
	old := *t
	t.storage, t.growAt, t.releasedBytes = resized, (denseSlots+extraSlots/3)*9/10, t.TotalBytes()
	if t.PinsBlocks {
		t.pins = make([]unsafe.Pointer, len(t.slots))
	}
	for from, r := range old.slots {
		if r.isEmpty() {
			continue
		}
		_, to := t.Search(r.Address())
		t.slots[to] = r
		if t.PinsBlocks {
			t.pins[to] = old.pins[from]
		}
	}
	old.release()
	return true
}

// All yields every record.
func (t *Table) All() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for i := range t.slots {
			if r := &t.slots[i]; !r.isEmpty() && !yield(r) {
				return
			}
		}
	}
}

// Bytes returns the table's memory usage.
func (t *Table) Bytes() int64 { return int64(len(t.slots)*recordSize + len(t.pins)*8) }

// TotalBytes returns the memory that the table has ever allocated.
func (t *Table) TotalBytes() int64 { return t.releasedBytes + t.Bytes() }

// ReleaseIfEmpty frees the table's storage if it has no records.
func (t *Table) ReleaseIfEmpty() {
	if t.count == 0 {
		t.release()
		*t = Table{PinsBlocks: t.PinsBlocks, releasedBytes: t.TotalBytes()}
	}
}
