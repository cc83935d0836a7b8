package goreach

import (
	"slices"

	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/native/procmem"
)

// A queueLayout describes the blocks of a list of calls that are ready to run.
type queueLayout struct {
	rootKind                               procmem.Addr
	nextOffset, countOffset, entriesOffset int
	blockSize, entrySize                   int
}

var queueLayouts = []queueLayout{
	{
		finalizerRoot, release.FinalizerBlockNext, release.FinalizerBlockCount, release.FinalizerBlockEntries,
		release.FinalizerBlockSize, release.FinalizerEntrySize,
	},
	{
		cleanupRoot, release.CleanupBlockNext, release.CleanupBlockCount, release.CleanupBlockEntries,
		release.CleanupBlockSize, release.CleanupEntrySize,
	},
}

// markFinalizers marks what a finalizer or a cleanup will be called with, now or later. Each of
// candidates is tried as the head of a queue; one that only resembles a queue marks too much.
func (m *marker) markFinalizers(candidates []word) {
	for _, layout := range queueLayouts {
		visited := map[procmem.Addr]bool{}
		for _, candidate := range candidates {
			for block := candidate.value; !visited[block] && m.isMetadata(block); {
				visited[block] = true
				block = m.markQueueBlock(layout, block)
			}
		}
	}
	for _, s := range m.spans.sorted {
		m.markSpecials(s)
	}
	// The sweeper unlinks a cleanup's record before it queues the call.
	for _, address := range m.metadataInFrames {
		if r := m.readSpecial(address); r[release.SpecialKind] == release.CleanupKind {
			m.markRecord(r[release.SpecialCleanupFn:], cleanupRoot)
		}
	}
	m.drainQueue()
}

// markQueueBlock returns the next block, or 0 if address is not a block.
func (m *marker) markQueueBlock(layout queueLayout, address procmem.Addr) (next procmem.Addr) {
	const maxResultSize = 1 << 30 // that of a stack frame
	header := m.pages.readRecord(address, layout.entriesOffset)
	size := int(header.getUint32(layout.countOffset)) * layout.entrySize
	if layout.entriesOffset+size > layout.blockSize {
		return 0
	}
	entries := m.pages.readRecord(address+procmem.Addr(layout.entriesOffset), size)
	for entry := range slices.Chunk(entries, layout.entrySize) {
		// A freed cleanup record resembles a block of finalizers, but has a pointer here.
		if layout.rootKind == finalizerRoot && entry.getWord(release.FinalizerResultSize) > maxResultSize {
			return 0
		}
		if m.isFuncValue(entry.getWord(0)) { // the runtime clears an entry around its call
			m.HasPendingCalls = true
			m.markRecord(entry, layout.rootKind)
		}
	}
	return header.getWord(layout.nextOffset)
}

func (m *marker) isFuncValue(value procmem.Addr) bool {
	code := m.Memory.ReadWord(value)
	return slices.ContainsFunc(m.modules, func(module module) bool { return module.text.Has(code) })
}

func (m *marker) markRecord(r record, rootKind procmem.Addr) {
	for word := range slices.Chunk(r, wordSize) {
		m.markPointer(rootKind, word.getWord(0))
	}
}

func (m *marker) readSpecial(address procmem.Addr) record {
	return m.pages.readRecord(address, release.SpecialCleanupFn+release.CleanupEntrySize)
}

// markSpecials marks from the finalizers and cleanups of the objects of s.
func (m *marker) markSpecials(s *span) {
	visited := map[procmem.Addr]bool{} // a running process may reuse a record while it is read
	for address := s.specials; address != 0 && !visited[address]; {
		visited[address] = true
		r := m.readSpecial(address)
		owner := s.Start + r.getWord(release.SpecialObjectOffset)
		switch r[release.SpecialKind] {
		case release.FinalizerKind:
			m.HasPendingCalls = m.markPointer(finalizerRoot, owner) || m.HasPendingCalls
			m.markPointer(finalizerRoot, r.getWord(release.SpecialFinalizerFn))
		case release.CleanupKind:
			m.markRecord(r[release.SpecialCleanupFn:], cleanupRoot)
		}
		address = r.getWord(release.SpecialNext)
	}
}
