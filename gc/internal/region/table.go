package region

import "github.com/offheap/offheap/gc/internal/object"

// A Table maps a region number to its region, at index number & mask. Numbers are
// chosen so that their index is empty, so a lookup never probes.
type Table struct {
	Entries []Entry   // all that an access reads
	regions []*Region // at the same index
	count   int
}

// An Entry is the part of a region that the fast paths need.
type Entry struct {
	// Key has the region's number, an epoch just below its first, and its flags
	// instead of an offset. So one subtraction checks both the number and the
	// epoch of a reference: see Contains.
	Key  object.Ref
	Base object.Address
}

// The byte offset of r's entry is r>>EntryShift & [Table.ByteMask].
const (
	entrySizeBits = 4
	EntryShift    = object.NumberShift - entrySizeBits
)

// The flags in a key.
const (
	// NeedsBarrier has the value of object.Unlogged, so one AND tests both.
	NeedsBarrier object.Ref = object.Ref(object.Unlogged) << iota
	InGen1
	InGen2
	Condemned // being evacuated now
	Candidate // to be evacuated in this cycle, so references into it are recorded
	Large     // one object, which never moves
)

// emptyKey has a number that is never issued. Entry 0 is always empty, so a mask
// of 0 makes every lookup fail.
const emptyKey = object.NumberUnit

// EmptyEntry contains no reference.
var EmptyEntry = Entry{Key: emptyKey}

const minTableSize = 8

// Contains reports whether r was issued by the region of e, which must be r's entry.
func (e *Entry) Contains(r object.Ref) bool { return r-e.Key < object.NumberUnit }

// Address returns the address of the object r.
func (e *Entry) Address(r object.Ref) object.Address {
	return e.Base + object.Address(r&object.OffsetMask)*object.WordSize
}

// ByteMask returns the index mask, scaled by the size of an entry.
func (t *Table) ByteMask() uint32 { return uint32(len(t.Entries)-1) << entrySizeBits }

// Index returns the only index that can hold r's region.
func (t *Table) Index(r object.Ref) int { return int(r.Number()) & (len(t.Entries) - 1) }

// Entry returns the only entry that can contain r.
func (t *Table) Entry(r object.Ref) *Entry { return &t.Entries[t.Index(r)] }

// Region returns r's region, which must exist.
func (t *Table) Region(r object.Ref) *Region { return t.regions[t.Index(r)] }

// Address returns the address of the object r, whose region must exist.
func (t *Table) Address(r object.Ref) object.Address { return t.Entry(r).Address(r) }

// Flags returns the flags of r's region, or 0 if it does not exist.
func (t *Table) Flags(r object.Ref) object.Ref {
	if entry := t.Entry(r); entry.Contains(r) {
		return entry.Key & object.OffsetMask
	}
	return 0
}

// Regions yields every region. The loop may free regions, but not add any.
func (t *Table) Regions(yield func(*Region) bool) {
	for _, region := range t.regions {
		if region != nil && !yield(region) {
			return
		}
	}
}

func (t *Table) canInsert(key object.Ref) bool {
	index := t.Index(key)
	return index != 0 && t.regions[index] == nil
}

// insert assigns a number to region.
func (t *Table) insert(region *Region) error {
	if t.count >= len(t.Entries)-len(t.Entries)/4 {
		t.resize(2 * len(t.Entries))
	}
	key, err := Numbers.acquire(t)
	if err != nil {
		return err
	}
	region.First = key + object.EpochUnit
	t.Entries[t.Index(key)], t.regions[t.Index(key)] = Entry{key, region.Base}, region
	t.count++
	return nil
}

func (t *Table) remove(region *Region) {
	index := t.Index(region.First)
	t.Entries[index], t.regions[index] = EmptyEntry, nil
	t.count--
	Numbers.release(region.First)
}

// resize rebuilds the table at a multiple of its size, where distinct indexes stay distinct.
func (t *Table) resize(size int) {
	old := *t
	t.Entries, t.regions = make([]Entry, size), make([]*Region, size)
	for i := range t.Entries {
		t.Entries[i] = EmptyEntry
	}
	for region := range old.Regions {
		index := t.Index(region.First)
		t.Entries[index], t.regions[index] = *old.Entry(region.First), region
	}
}
