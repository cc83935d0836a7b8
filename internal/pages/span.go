package pages

import (
	"unsafe"

	"github.com/offheap/offheap/internal/vmem"
)

const (
	// MaxBlocks is the largest number of blocks that a span has state for.
	MaxBlocks = 256

	// MaxIndexed is the size of the largest span that [Lookup] finds from any of
	// its pages. It finds a larger span only from its first page.
	MaxIndexed = 64 << 10
)

// A Tag identifies what a span is used for. A free span's tag is 0.
type Tag uint8

// A Span is a run of pages. Its record is 128 bytes. The fields after Tag belong
// to the caller of [Pool.Alloc].
type Span struct {
	base       vmem.Addr
	next, prev *Span
	pageCount  uint16
	pageInfo   uint16 // idleCount in a free span, ReleasedPages in any other

	isWide bool // states continues over the next two records

	Tag       Tag
	FreeCount uint16                 // the number of bits set in FreeBits
	FreeBits  [MaxBlocks / 64]uint64 // one bit per block
	states    [narrowBlockCount]byte // one byte per block
}

const (
	narrowBlockCount = 64
	wideRecordCount  = 3

	// metadataPerSpan is one record plus the page table entries of a typical span.
	metadataPerSpan = int64(recordSize) + 16
)

// StateAddr returns the address of the state byte of block i.
func (s *Span) StateAddr(i uint8) vmem.Addr {
	return vmem.Addr(unsafe.Pointer(s)) + vmem.Addr(unsafe.Offsetof(s.states)) + vmem.Addr(i)
}

// Base returns the address of the span's first byte.
func (s *Span) Base() vmem.Addr { return s.base }

// Size returns the span's size in bytes.
func (s *Span) Size() int { return int(s.pageCount) * Size }

// ReleasedPages returns the pages of s, which is in use, that are released.
func (s *Span) ReleasedPages() PageMask { return PageMask(s.pageInfo) }

func (s *Span) setReleasedPages(m PageMask) { s.pageInfo = uint16(m) }
func (s *Span) idleCount() int              { return int(s.pageInfo) }
func (s *Span) setIdleCount(n int)          { s.pageInfo = uint16(n) }
func (s *Span) isFree() bool                { return s.Tag == 0 }
func (s *Span) end() vmem.Addr              { return s.base.Add(s.Size()) }

// isIdleRange reports whether size bytes at base, in a free span, are all idle.
func (s *Span) isIdleRange(base vmem.Addr, size int) bool {
	if s.idleCount() == int(s.pageCount) {
		return true
	}
	idleCount, _ := getChunk(base).idle.countSet(makePageRange(base, size))
	return idleCount == size/Size
}

// An Entry is a page table entry: from the high bits, the span's record index,
// the page's index in the span, and the span's tag. The interior entries of a free
// span, or of one above MaxIndexed, are zero, and its last entry has only the
// record index, for coalescing.
type Entry uint32

func makeEntry(recordIndex, page int, tag Tag) Entry {
	return Entry(recordIndex<<16|page*Size) | Entry(tag)
}

func (e Entry) recordIndex() int { return int(e >> 16) }

// Tag returns the span's tag.
func (e Entry) Tag() Tag { return Tag(e) }

// Offset returns the offset in the span of a, which is on this entry's page.
func (e Entry) Offset(a vmem.Addr) uint32 { return uint32(e)&(MaxIndexed-Size) | uint32(a%Size) }

// Lookup returns the entry of the page at a, and its span. The chunk that contains
// a must have an owner. If the entry's tag is 0, ignore the span.
//
//go:norace
func Lookup(a vmem.Addr) (Entry, *Span) {
	// This is getChunk(a).records[e.recordIndex()], with no nil or bounds check.
	c := a&^(chunkSize-1) + guardSize
	e := *(*Entry)((c + tableOffset + a%chunkSize/Size*entrySize).Pointer())
	return e, (*Span)((c + recordsOffset + vmem.Addr(e>>16)*recordSize).Pointer())
}

const (
	tableOffset   = vmem.Addr(unsafe.Offsetof(chunk{}.table))
	recordsOffset = vmem.Addr(unsafe.Offsetof(chunk{}.records))
	entrySize     = vmem.Addr(unsafe.Sizeof(Entry(0)))
	recordSize    = vmem.Addr(unsafe.Sizeof(Span{}))
)

// findFreeSpan returns the span that starts or ends on the page at a, if it is
// free. a may be one page outside a chunk's data.
func findFreeSpan(a vmem.Addr) *Span {
	if a%chunkSize < dataOffset {
		return nil
	}
	if _, s := Lookup(a); s.isFree() {
		return s
	}
	return nil
}

// getEntries returns the span's page table entries, and whether all of them are set
// or only the first and last.
func (s *Span) getEntries() (entries []Entry, fullyIndexed bool) {
	return getChunk(s.base).table[getPageIndex(s.base):][:s.pageCount], !s.isFree() && s.Size() <= MaxIndexed
}

// mapPages sets the span's page table entries.
func (s *Span) mapPages() {
	recordIndex := int((vmem.Addr(unsafe.Pointer(s))%chunkSize - guardSize - recordsOffset) / recordSize)
	entries, fullyIndexed := s.getEntries()
	if fullyIndexed {
		for i := range entries {
			entries[i] = makeEntry(recordIndex, i, s.Tag)
		}
		return
	}
	entries[len(entries)-1] = makeEntry(recordIndex, 0, 0)
	entries[0] = makeEntry(recordIndex, 0, s.Tag)
}

// unmapPages clears the span's page table entries.
func (s *Span) unmapPages() {
	entries, fullyIndexed := s.getEntries()
	if fullyIndexed {
		clear(entries)
		return
	}
	entries[0], entries[len(entries)-1] = 0, 0
}

// newSpan allocates a record for size bytes at base. A chunk has one record of
// each width per page, so it cannot fail.
func (p *Pool) newSpan(base vmem.Addr, size int, isWide bool) *Span {
	c := getChunk(base)
	freeList, recordCount := c.selectRecordFreeList(isWide)
	s := *freeList
	if s != nil {
		*freeList, s.next = s.next, nil
	} else {
		s = &c.records[c.maxRecordIndex+1]
		c.maxRecordIndex += recordCount
		p.usage.Metadata += int64(recordCount) * metadataPerSpan
	}
	s.base, s.pageCount, s.pageInfo, s.isWide = base, uint16(size/Size), 0, isWide
	return s
}

func (s *Span) recycleRecord() {
	freeList, _ := getChunk(s.base).selectRecordFreeList(s.isWide)
	*freeList, s.next = s, *freeList
}

// selectRecordFreeList returns the free list for records of one width, and that width.
func (c *chunk) selectRecordFreeList(isWide bool) (head **Span, recordCount int) {
	if isWide {
		return &c.freeWideRecords, wideRecordCount
	}
	return &c.freeRecords, 1
}

// A List is a doubly linked list of spans. A span is in at most one.
type List struct{ First *Span }

// Push inserts s at the front.
func (l *List) Push(s *Span) {
	s.prev, s.next = nil, l.First
	if l.First != nil {
		l.First.prev = s
	}
	l.First = s
}

// Remove unlinks s.
func (l *List) Remove(s *Span) {
	if s.prev != nil {
		s.prev.next = s.next
	} else {
		l.First = s.next
	}
	if s.next != nil {
		s.next.prev = s.prev
	}
	s.prev, s.next = nil, nil
}

// All yields the spans from the front.
func (l *List) All(yield func(*Span) bool) {
	for s := l.First; s != nil && yield(s); {
		s = s.next
	}
}
