package goreach

import (
	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/godump/stackscan"
	"github.com/offheap/offheap/internal/native/procmem"
)

// The referrers that are not addresses.
const (
	threadRoot procmem.Addr = iota + 1 // a register or a system stack
	finalizerRoot
	cleanupRoot
)

// A marker is the state of one trace. It is breadth-first, so that the referrers form short paths.
type marker struct {
	Process
	*Heap
	pages        pageCache
	reader       *procmem.Reader
	queue        []object     // marked, with pointers, and not yet scanned
	maxPageCount procmem.Addr // of a span: the pages of all regions
	liveness     stackscan.Scanner

	metadataInFrames []procmem.Addr // the values in frames and registers for which isMetadata is true
}

// markPointer marks the object that value points into, and reports whether it was unmarked.
func (m *marker) markPointer(referrer, value procmem.Addr) (isNew bool) {
	o, found := m.spans.findObject(value)
	if !found || o.getReferrer() != 0 {
		return false
	}
	if o.span.referrers == nil {
		o.span.referrers = make([]procmem.Addr, o.span.objectCount)
	}
	o.span.referrers[o.index] = referrer
	if o.span.hasPointers {
		m.queue = append(m.queue, o)
	}
	return true
}

// drainQueue marks all that the marked objects reach.
func (m *marker) drainQueue() {
	for len(m.queue) > 0 {
		o := m.queue[0]
		m.queue = m.queue[1:]
		m.scanObject(o)
	}
}

func (m *marker) scanObject(o object) {
	bounds, s := o.getSpan(), o.span
	if s.objectSize > release.MaxSmallSize {
		for address, value := range m.reader.ReadWords(bounds) {
			m.markPointer(address, value)
		}
		return
	}
	if s.contents == nil {
		s.contents = make(record, s.Len())
		_ = m.Memory.Read(s.contents, s.Start) // leaves zeros if a running process has unmapped it
	}
	contents := s.contents[bounds.Start-s.Start : bounds.End-s.Start]
	if isProcessor(bounds.Start, contents) {
		const offset = release.MallocHeaderSize + release.ProcessorTimerHeap
		s.processorIndexes = append(s.processorIndexes, o.index)
		m.markPointer(bounds.Start+offset, contents.getWord(offset))
		return
	}
	offset := 0
	if m.isGoroutine(contents) {
		m.addGoroutine(bounds.Start, contents)
		offset = release.GoroutineStack + 2*wordSize // the stack's end may be the start of an object
	}
	for ; offset < len(contents); offset += wordSize {
		if value := contents.getWord(offset); m.spans.bounds.Has(value) {
			m.markPointer(bounds.Start+procmem.Addr(offset), value)
		}
	}
}

// isProcessor recognizes a runtime.p by the pointer to the end of its write barrier buffer.
// That buffer and the collector's queues are full of stale pointers, to Go's memory and to C's.
// Only its timers lead to objects of the program.
func isProcessor(address procmem.Addr, contents record) bool {
	if len(contents) < release.MallocHeaderSize+release.ProcessorTimerHeap+wordSize {
		return false
	}
	address, contents = address+release.MallocHeaderSize, contents[release.MallocHeaderSize:]
	bufferEnd := address + release.ProcessorWriteBuffer + release.WriteBufferSize
	return contents.getWord(release.ProcessorWriteBufferEnd) == bufferEnd
}

// markGlobals uses the collector's pointer masks, because the allocator's state has many
// addresses of spans as integers.
func (m *marker) markGlobals() {
	for _, module := range m.modules {
		for _, segment := range module.segments {
			if segment.pointerMask == 0 {
				continue
			}
			mask := m.pages.readRecord(segment.pointerMask, int(segment.Len()/wordSize/8+1))
			for address, value := range m.reader.ReadWords(segment.Span) {
				if mask.hasBit(int(address-segment.Start) / wordSize) {
					m.markPointer(address, value)
				}
			}
		}
	}
	m.drainQueue()
}
