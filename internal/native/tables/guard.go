package tables

import (
	"unsafe"

	"github.com/offheap/offheap/internal/native/procmem"
)

// GuardRange returns the addresses of the guarded blocks and of their guard pages. It is empty
// unless Options.GuardInterval is set.
func (t Tables) GuardRange() procmem.Span { return procmem.Span{Start: t.GuardStart, End: t.GuardEnd} }

// FindGuardedBlock returns the guarded block, live or freed, that an invalid access to addr was
// most probably intended for: the nearest one. Its state is Empty if there is none.
func (t Tables) FindGuardedBlock(addr procmem.Addr) (nearest Block) {
	minDistance := ^procmem.Addr(0)
	if t.Forked { // addr may be in a block from the parent, which has no entry
		minDistance = pageBytes
	}
	for _, run := range t.listEntryRuns() {
		if !t.GuardRange().Has(run.base) {
			continue
		}
		for i, entry := range run.entries {
			block := run.getBlock(i, entry)
			distance := (max(addr, block.Addr) - addr) + (addr - min(addr, block.Span().End))
			if entry.State() != Empty && distance < minDistance {
				nearest, minDistance = block, distance
			}
		}
	}
	return nearest
}

// IsInLiveGuardedBlock reports whether a live block contains addr, which is in [Tables.GuardRange].
// It reads the record of addr's slot from memory, so it covers the blocks from before a fork too.
// shim/guard.h describes the layout.
func (t Tables) IsInLiveGuardedBlock(memory *procmem.Process, addr procmem.Addr) bool {
	const maxOrder = 32 // the tables may be corrupt
	offset, areaSize := addr-t.GuardStart, procmem.Addr(1)<<(t.guardAreaShift%64)
	slotSize := procmem.Addr(pageBytes) << min(offset/areaSize, maxOrder)
	var record slotRecord
	recordAddr := t.GuardStart + (areaSize+offset%areaSize)/slotSize*procmem.Addr(unsafe.Sizeof(record))
	if memory.Read(unsafe.Slice((*byte)(unsafe.Pointer(&record)), unsafe.Sizeof(record)), recordAddr) != nil {
		return false
	}
	return offset%slotSize-procmem.Addr(record.blockOffset)*mallocAlignment < procmem.Addr(record.blockSize)
}
