package gc

import (
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
)

// editSlow is the miss of editObject. It panics if s may not write r, and otherwise runs
// the write barrier for the value at a byte offset of the payload, which it returns.
func editSlow(s *Scope, r object.Ref, offset int) unsafe.Pointer {
	h, address := s.requireWriter(), s.resolve(r)
	header, needsBarrier := *address.Header(), true
	if s.writeMask == 0 {
		h.recordStepRoots(address, offset)
		needsBarrier = header&object.Unlogged != 0 && h.space.Flags(r)&region.NeedsBarrier != 0
	}
	// A Carded array takes this path at every write, and its card is usually dirty already.
	if needsBarrier && (header&object.Carded == 0 || h.collector.IsMarking() || !*address.Card(offset / object.CardSize)) {
		h.collector.BeforeWrite(r, address, offset)
		h.checkBarrierWork()
	}
	return (address + object.WordSize).Pointer()
}

// checkBarrierWork must follow anything that logs a write or shades a reference.
func (h *Heap) checkBarrierWork() {
	if h.isBarrierWorkDue() {
		h.collector.LimitShadedBacklog()
		h.writer.safepointDue = true
	}
}

func (h *Heap) isBarrierWorkDue() bool {
	return h.countLogEntries() >= h.schedule.dueLogLength || h.collector.Cycle().ShadedCount >= h.schedule.dueShadedCount
}

// countLogEntries returns the number of writes, cleanups and locals that the next young collection visits.
func (h *Heap) countLogEntries() int {
	return len(h.collector.Log()) + h.roots.Cleanups.YoungCount() + h.writer.Locals.CountChanges()
}

// recordStepRoots records the references that a write to the object at address may overwrite.
func (h *Heap) recordStepRoots(address object.Address, offset int) {
	references := address.ScanRange()
	if *address.Header()&object.Carded != 0 {
		references = address.ElementScanRange(offset)
	}
	h.collector.StepRoots.AddRange(references)
	if !h.collector.StepRoots.IsRecording {
		h.reloadRegionTable()
	}
}

// editRange runs the barrier for the values in the bytes [from, to) of r's payload.
func (s *Scope) editRange(r object.Ref, from, to int) {
	if address := s.resolve(r); *address.Header()&object.Carded == 0 {
		s.edit(r, 0)
	} else if s.beginBulkWrite(r, address.ScanRange().Subrange(from, to)) {
		s.state.heap.collector.LogCards(r, address, from, to)
		s.state.heap.checkBarrierWork()
	}
}

// writeRange calls write, which overwrites the bytes [from, to) of the array r, with the
// barrier around it. Unlike editRange, it logs only the cards that refer to young objects afterwards.
func (s *Scope) writeRange(r object.Ref, from, to int, write func()) {
	address := s.resolve(r)
	if *address.Header()&object.Carded == 0 || s.state.heap.stress != nil { // its audit expects every written card in the log
		s.editRange(r, from, to)
		write()
		return
	}
	references := address.ScanRange().Subrange(from, to)
	needsLog := s.beginBulkWrite(r, references)
	write()
	if needsLog {
		s.state.heap.collector.AfterBulkWrite(r, address, references)
		s.state.heap.checkBarrierWork()
	}
}

// beginBulkWrite shades references in the Carded array r, and reports whether its cards are logged.
func (s *Scope) beginBulkWrite(r object.Ref, references object.ScanRange) (needsLog bool) {
	h := s.requireWriter()
	s.resolveAllocated(r)
	h.collector.BeforeOverwrite(references)
	h.checkBarrierWork()
	return h.space.Flags(r)&region.NeedsBarrier != 0 && !h.collector.IsPretenuring()
}
