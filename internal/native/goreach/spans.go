package goreach

import (
	"cmp"
	"iter"
	"slices"

	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/native/procmem"
)

// A span is a run of pages that has objects of one size, or stacks.
type span struct {
	procmem.Span
	objectSize  procmem.Addr
	objectCount int // 0 for stacks
	hasPointers bool
	specials    procmem.Addr // the list of its objects' finalizers and cleanups

	// An object is allocated if its index is below freeIndex, or its bit is set.
	freeIndex     int
	allocatedBits record

	// referrers has, for each marked object, the address of the first pointer to it that was
	// found, or a rootKind. It is nil until one is marked.
	referrers []procmem.Addr
	contents  record // cached during marking

	processorIndexes []int // of the objects that are a runtime.p
}

// An object is an allocated slot of a span.
type object struct {
	span  *span
	index int
}

func (o object) getSpan() procmem.Span {
	start := o.span.Start + procmem.Addr(o.index)*o.span.objectSize
	return procmem.Span{Start: start, End: start + o.span.objectSize}
}

// getReferrer returns 0 if o is not marked.
func (o object) getReferrer() procmem.Addr {
	if o.span.referrers == nil {
		return 0
	}
	return o.span.referrers[o.index]
}

// iterateMarkedRuns yields the runs of adjacent marked objects, except processors.
func (s *span) iterateMarkedRuns() iter.Seq[procmem.Span] {
	return func(yield func(procmem.Span) bool) {
		isIncluded := func(i int) bool {
			return i < len(s.referrers) && s.referrers[i] != 0 && !slices.Contains(s.processorIndexes, i)
		}
		for i := 0; i < len(s.referrers); i++ {
			if !isIncluded(i) {
				continue
			}
			start := object{s, i}.getSpan().Start
			for isIncluded(i + 1) {
				i++
			}
			if !yield(procmem.Span{Start: start, End: object{s, i}.getSpan().End}) {
				return
			}
		}
	}
}

// A spanTable finds the span that contains an address.
type spanTable struct {
	sorted []*span
	bounds procmem.Span
	chunks map[procmem.Addr]*[pagesPerChunk]*span // by page number / pagesPerChunk
}

const pagesPerChunk = 1 << 12

func (t *spanTable) addSpan(s *span) {
	if t.chunks == nil {
		t.bounds, t.chunks = s.Span, map[procmem.Addr]*[pagesPerChunk]*span{}
	}
	t.sorted = append(t.sorted, s)
	t.bounds = procmem.Span{Start: min(t.bounds.Start, s.Start), End: max(t.bounds.End, s.End)}
	for page := s.Start / release.PageSize; page < s.End/release.PageSize; page++ {
		if t.chunks[page/pagesPerChunk] == nil {
			t.chunks[page/pagesPerChunk] = new([pagesPerChunk]*span)
		}
		t.chunks[page/pagesPerChunk][page%pagesPerChunk] = s
	}
}

func (t *spanTable) findSpan(address procmem.Addr) *span {
	if !t.bounds.Has(address) {
		return nil
	}
	page := address / release.PageSize
	if chunk := t.chunks[page/pagesPerChunk]; chunk != nil {
		return chunk[page%pagesPerChunk]
	}
	return nil
}

// findObject returns the allocated object that contains address.
func (t *spanTable) findObject(address procmem.Addr) (o object, found bool) {
	s := t.findSpan(address)
	if s == nil || s.objectCount == 0 {
		return object{}, false
	}
	index := int((address - s.Start) / s.objectSize)
	return object{s, index}, index < s.objectCount && (index < s.freeIndex || s.allocatedBits.hasBit(index))
}

// readSpans reads mheap.allspans, of which a process has one for each Go runtime. That slice is
// identified by its array, which fills a mapping of its own and points to valid spans.
func (m *marker) readSpans(candidates []word) {
	visited := map[procmem.Addr]bool{}
	for _, candidate := range candidates {
		array, _ := m.findRegion(candidate.value)
		if array.Start != candidate.value || visited[array.Start] {
			continue
		}
		header := m.pages.readRecord(candidate.address, 3*wordSize)
		length, capacity := header.getWord(wordSize), header.getWord(2*wordSize)
		if length > capacity || capacity > array.End || (array.Start+capacity*wordSize).AlignUp(procmem.PageSize) != array.End {
			continue
		}
		visited[array.Start] = true
		for _, s := range m.readSpanList(array.Start, length) {
			m.spans.addSpan(s)
		}
	}
	slices.SortFunc(m.spans.sorted, func(a, b *span) int { return cmp.Compare(a.Start, b.Start) })
}

// readSpanList returns the spans that are in use, or nil if array is not a list of spans.
func (m *marker) readSpanList(array, length procmem.Addr) (spans []*span) {
	for i := range length {
		address := m.pages.readWord(array + i*wordSize)
		if address == 0 && i == length-1 { // it is being appended
			break
		}
		if !m.isRuntimeMemory(address) {
			return nil
		}
		if s := m.decodeSpan(m.pages.readRecord(address, release.SpanSize)); s != nil {
			spans = append(spans, s)
		}
	}
	return spans
}

// decodeSpan returns nil unless r is a valid span that is in use.
func (m *marker) decodeSpan(r record) *span {
	start, pageCount := r.getWord(release.SpanStart), r.getWord(release.SpanPageCount)
	s := &span{Start: start, End: start + pageCount*release.PageSize}
	if start%release.PageSize != 0 || pageCount == 0 || pageCount > m.maxPageCount || !m.isRuntimeMemory(s.Start) || !m.isRuntimeMemory(s.End-1) {
		return nil
	}
	if r[release.SpanState] == release.SpanManual {
		return s
	}
	s.objectSize, s.objectCount = r.getWord(release.SpanObjectSize), r.getUint16(release.SpanObjectCount)
	if r[release.SpanState] != release.SpanInUse || s.objectCount == 0 || s.objectSize == 0 || s.objectSize%wordSize != 0 ||
		s.objectSize > (s.End-s.Start)/procmem.Addr(s.objectCount) {
		return nil
	}
	s.hasPointers, s.specials = r[release.SpanClass]&1 == 0, r.getWord(release.SpanSpecials)
	s.freeIndex = r.getUint16(release.SpanFreeIndex)
	if s.freeIndex < s.objectCount {
		// The sweeper resets freeIndex before it replaces the allocation bits with the mark bits.
		size := (s.objectCount + 7) / 8
		s.allocatedBits = m.pages.readRecord(r.getWord(release.SpanAllocBits), size)
		for i, marks := range m.pages.readRecord(r.getWord(release.SpanMarkBits), size) {
			s.allocatedBits[i] |= marks
		}
	}
	return s
}
