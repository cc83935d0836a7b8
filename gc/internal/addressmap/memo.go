package addressmap

// A Key identifies the conversion of an object. One address can start several values: a
// struct and its first field, or slices of different lengths.
type Key struct {
	Address      uintptr
	Length       int
	ConversionID uint32
}

// A Memo maps each Key to the result of its conversion.
type Memo[V any] struct {
	heads     Table[uint32]
	isIndexed bool
	firstHead uint32 // of all entries, until there are enough to amortize the cost of heads
	entries   []memoEntry[V]
}

type memoEntry[V any] struct {
	address      uintptr
	length       int
	conversionID uint32
	next         uint32 // like a head, the index of an entry with the same slot plus 1, or 0
	value        V
}

// Reset empties m, and keeps its memory.
func (m *Memo[V]) Reset() {
	m.firstHead, m.isIndexed = 0, false
	clear(m.entries) // a value may be a pointer
	m.entries = m.entries[:0]
}

// GetOrAdd returns the value of key, after adding a zero one if it was absent. The pointer
// is valid until the next call.
func (m *Memo[V]) GetOrAdd(key Key) (value *V, isPresent bool) {
	head := &m.firstHead
	if len(m.entries) >= maxUnindexedCount {
		if !m.isIndexed {
			m.buildIndex()
		}
		head = m.heads.GetSlot(key.Address)
	}
	for next := *head; next != 0; {
		entry := &m.entries[next-1]
		if entry.address == key.Address && entry.length == key.Length && entry.conversionID == key.ConversionID {
			return &entry.value, true
		}
		next = entry.next
	}
	count := len(m.entries)
	m.entries = Reserve(m.entries)[:count+1]
	entry := &m.entries[count]
	entry.address, entry.length, entry.conversionID, entry.next = key.Address, key.Length, key.ConversionID, *head
	*head = uint32(count + 1)
	return &entry.value, false
}

const maxUnindexedCount = 12

func (m *Memo[V]) buildIndex() {
	m.heads.Reset()
	for i := range m.entries {
		head := m.heads.GetSlot(m.entries[i].address)
		m.entries[i].next, *head = *head, uint32(i+1)
	}
	m.isIndexed = true
}
