package index

// A Cursor is a position in the order of hashes. It remains valid when the table
// is rebuilt, so a scan visits a key that stays in the table exactly once.
type Cursor uint64

// EndCursor follows every key. The zero Cursor precedes every key.
const EndCursor Cursor = 1 << 32

// prefetchDistance is the number of buckets by which prefetching leads a scan.
const prefetchDistance = 2

// Scan visits the keys from start up to the cursor that it returns, which is
// about bucketCount buckets further. It prefetches dataSize bytes of each entry.
func (t *Table) Scan(hasher *Hasher, start Cursor, bucketCount, dataSize int, visit func(Slot)) Cursor {
	end := min(start+max(EndCursor*Cursor(bucketCount)/Cursor(t.bucketCount), 1), EndCursor)
	i := t.indexAt(uint64(start))
	primaryCount := t.indexAt(uint64(end-1)) - i + 1
	for visitedCount := 1; ; visitedCount++ {
		t.visitBucket(hasher, i, dataSize, func(h Hash, slot Slot) {
			if position := Cursor(h.position()); start <= position && position < end {
				visit(slot)
			}
		})
		// Keys of the range may have overflowed its last primary bucket.
		if visitedCount == t.bucketCount || visitedCount >= primaryCount && t.Bucket(i).overflowCounts == 0 {
			return end
		}
		i = t.NextIndex(i)
	}
}

// CopyTo inserts t's entries into destination, which readers cannot access yet.
// Ghosts are not copied, since their positions are unknown.
func (t *Table) CopyTo(destination *Table, hasher *Hasher) (sum OverflowSum) {
	for i := range t.bucketCount {
		t.visitBucket(hasher, i, 0, func(h Hash, slot Slot) {
			sum += destination.Insert(h, slot.Entry(), slot.Frequency())
		})
	}
	return sum
}

// visitBucket visits the occupied slots of bucket i. Between them it prefetches
// dataSize bytes of the entries of a later bucket: the CPU drops part of a burst.
func (t *Table) visitBucket(hasher *Hasher, i, dataSize int, visit func(Hash, Slot)) {
	b, later := t.Bucket(i), t.Bucket(min(i+prefetchDistance, t.bucketCount-1))
	slots, laterSlots := b.occupiedSlots(), later.occupiedSlots()
	for ; slots|laterSlots != 0; slots, laterSlots = slots.WithoutFirst(), laterSlots.WithoutFirst() {
		if laterSlots != 0 {
			Slot{later, laterSlots.First()}.Entry().PrefetchSize(dataSize)
		}
		if slots != 0 {
			slot := Slot{b, slots.First()}
			e := slot.Entry()
			visit(hasher.Hash(e.Key(e.Layout())), slot)
		}
	}
}
