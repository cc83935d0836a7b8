package reach

import (
	"encoding/binary"
	"math"

	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
)

// minThreadStackSize is glibc's PTHREAD_STACK_MIN.
const minThreadStackSize = 16 << 10

// A scanner searches a process's memory for pointers and for corruption. It is used by
// one goroutine.
type scanner struct {
	*index
	memory      *procmem.Process
	reader      *procmem.Reader
	checkFences bool
	guardRange  procmem.Span
	unmapped    []procmem.Span // in address order
	deadStacks  []procmem.Span // from normalizeSpans
	faults      []tables.Event
}

// scanBlock appends the blocks that block points to. It reads in address order.
func (s *scanner) scanBlock(targets []node, block tables.Block) []node {
	if block.IsReservation() {
		return targets
	}
	span, hasFences := block.Span(), s.checkFences && !block.IsMapping()
	if span.Len() < minThreadStackSize && span.Start%procmem.WordSize == 0 {
		// Nearly every block is small and intact, and needs only one read.
		padded := procmem.Span{Start: span.Start - procmem.WordSize, End: span.End + tables.FenceSize}
		data := s.reader.ReadPrefix(padded)
		if int64(len(data)) == padded.Len() && (!hasFences || areFencesIntact(block, data)) {
			return s.scanBytes(targets, data[procmem.WordSize:len(data)-tables.FenceSize])
		}
	}
	if hasFences {
		s.checkChunkHeader(block)
	}
	if span.Len() < minThreadStackSize {
		targets = s.scanSpan(targets, span)
	} else {
		for part := range subtractSpans(span, s.deadStacks) {
			targets = s.scanSpan(targets, part)
		}
	}
	if hasFences {
		fence := procmem.Span{Start: span.End, End: span.End + tables.FenceSize}
		if s.guardRange.Has(span.Start) { // the next page is a guard page
			fence.End = span.End.AlignUp(procmem.PageSize)
		}
		s.checkFill(block, fence, tables.FenceByte, tables.Overrun)
	}
	return targets
}

// scanSpan appends the blocks that the aligned words of span point to.
func (s *scanner) scanSpan(targets []node, span procmem.Span) []node {
	span.Start = span.Start.AlignUp(procmem.WordSize)
	if span.Len() < procmem.WordSize {
		return targets
	}
	if span.Len() <= procmem.MaxReadSize {
		if data := s.reader.ReadPrefix(span); int64(len(data)) == span.Len() {
			return s.scanBytes(targets, data)
		}
	}
	return s.scanSparseSpan(targets, span)
}

// scanSparseSpan is for a span that may have unpopulated or unreadable pages. Its size is from the
// program and may be corrupt, so only the mapped parts are visited.
func (s *scanner) scanSparseSpan(targets []node, span procmem.Span) []node {
	for mapped := range subtractSpans(span, s.unmapped) {
		for populated := range s.memory.FindPopulatedSpans(mapped) {
			for _, data := range s.reader.ReadChunks(populated) {
				targets = s.scanBytes(targets, data)
			}
		}
	}
	return targets
}

// scanBytes reads only s's own buffer. It is not instrumented, because under ctracktest with
// -race it scans the race detector's shadow memory too.
//
//go:norace
func (s *scanner) scanBytes(targets []node, data []byte) []node {
	previous := noNode
	for ; len(data) >= procmem.WordSize; data = data[procmem.WordSize:] {
		if word := procmem.Addr(binary.LittleEndian.Uint64(data)); s.bounds.Has(word) {
			if n := s.findTarget(word); n != noNode && n != previous {
				targets, previous = append(targets, n), n
			}
		}
	}
	return targets
}

// findTarget returns the block that pointer refers to, or noNode. A pointer to the end of
// a block counts only if the last word is 0, the element count of an empty array.
func (s *scanner) findTarget(pointer procmem.Addr) node {
	n, isStart := s.findBlock(pointer)
	if !isStart && n != noNode && s.blocks[n].MaybeEmptyArray() && pointer == s.blocks[n].Span().End &&
		s.memory.ReadWord(pointer-procmem.WordSize) != 0 {
		return noNode
	}
	return n
}

// The remaining methods apply the checks of shim/checks.h to blocks that are never freed.

func (s *scanner) addFault(kind tables.EventKind, block tables.Block, offset int64) {
	s.faults = append(s.faults, tables.Event{Kind: kind, Address: block.Addr, Detail: offset, Entry: block.Entry})
}

// checkFill adds a fault for the first byte of span that is not fill.
func (s *scanner) checkFill(block tables.Block, span procmem.Span, fill byte, kind tables.EventKind) {
	for span.Start < span.End {
		data := s.reader.ReadPrefix(span)
		if len(data) == 0 {
			return
		}
		for i, value := range data {
			if value != fill {
				s.addFault(kind, block, int64(span.Start-block.Addr)+int64(i))
				return
			}
		}
		span.Start += procmem.Addr(len(data))
	}
}

// areFencesIntact checks data, which is block with its chunk header and its fence.
func areFencesIntact(block tables.Block, data []byte) bool {
	const fence = tables.FenceByte * 0x0101010101010101
	return isChunkHeaderValid(block, data) && decodeWord(data[len(data)-tables.FenceSize:]) == fence
}

// isChunkHeaderValid reports whether glibc's size field, at the start of header, exceeds the
// block's padded size by less than 4 GiB.
func isChunkHeaderValid(block tables.Block, header []byte) bool {
	return binary.LittleEndian.Uint64(header)-uint64(block.Size())-tables.FenceSize <= math.MaxUint32
}

// checkChunkHeader adds a fault if glibc's size field is invalid.
func (s *scanner) checkChunkHeader(block tables.Block) {
	header := s.reader.ReadPrefix(procmem.Span{Start: block.Addr - procmem.WordSize, End: block.Addr})
	if len(header) < procmem.WordSize || isChunkHeaderValid(block, header) {
		return
	}
	// An overrun of the previous block can also overwrite the header, and is already reported.
	const maxGap = 64
	if len(s.faults) > 0 {
		last := s.faults[len(s.faults)-1]
		if last.Kind == tables.Overrun && block.Addr-last.Address < procmem.Addr(last.Entry.Size())+maxGap {
			return
		}
	}
	s.addFault(tables.Underrun, block, 0)
}
