package collector

import (
	"sync"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
)

// buildRemsets scans about budget bytes for references to candidates. It returns false
// if nothing was left to scan.
func (c *Collector) buildRemsets(budget int64) bool {
	d, locals := &c.defragmenter, &c.Roots.Locals
	switch {
	case len(d.ranges) > 0:
		for ; len(d.ranges) > 0 && budget > 0; budget -= object.ChunkSize {
			c.recordRange(d.ranges.Pop(), region.NotEvacuated)
		}
	case len(d.unscanned) > 0:
		c.recordRegion(popLast(&d.unscanned))
	case !locals.IsScanDone():
		locals.ScanNext(budget, func(offset uintptr, value object.ScanRange) { c.recordLocal(offset, value) })
	case c.continueCleanupPass(budget, c.recordCleanup):
	case d.cleanupKind == roots.Finalizer:
		d.cleanupKind = roots.Release
		c.Roots.Cleanups.BeginPass(roots.Release)
	default:
		return false
	}
	return true
}

func (c *Collector) recordRegion(holder *region.Region) {
	for _, address := range holder.Objects {
		if header := *address.Header(); header&object.Traced == 0 && !header.IsWeakBox() {
			continue
		}
		if holder.IsLarge {
			c.defragmenter.ranges.Push(address.ScanRange())
		} else {
			c.recordRange(address.ScanRange(), holder.EvacuationOrder)
		}
	}
}

func (c *Collector) recordRange(references object.ScanRange, holder region.EvacuationOrder) {
	for slot := range references.Slots {
		if target := *slot.Slot(); c.Space.Flags(target)&region.Candidate != 0 {
			c.recordSlot(slot, target, holder)
		}
	}
}

// recordSlot adds slot to the remembered set of target's region, which is a candidate.
func (c *Collector) recordSlot(slot object.Address, target object.Ref, holder region.EvacuationOrder) {
	if order := c.Space.Region(target).EvacuationOrder; order < holder {
		c.defragmenter.candidates[order].slots.add(slot)
		c.defragmenter.slotCount++
	}
}

// recordLocal has the local at offset updated when a candidate that it refers to is evacuated.
// It reports whether young collections can otherwise skip the local.
func (c *Collector) recordLocal(offset uintptr, value object.ScanRange) (isOld bool) {
	isOld = true
	for slot := range value.Slots {
		switch r := *slot.Slot(); {
		case !r.IsObject():
		case c.Space.Flags(r)&region.InGen2 == 0:
			isOld = false
		case c.Space.Flags(r)&region.Candidate != 0:
			target := &c.defragmenter.candidates[c.Space.Region(r).EvacuationOrder]
			if id := c.Roots.Locals.ID(offset); len(target.locals) == 0 || target.locals[len(target.locals)-1] != id {
				target.locals = append(target.locals, id)
			}
		}
	}
	return isOld
}

// recordCleanup has cleanup updated when its target is evacuated.
func (c *Collector) recordCleanup(cleanup *roots.Cleanup) {
	if c.Space.Flags(cleanup.Target)&(region.Candidate|region.Condemned) == region.Candidate {
		target := &c.defragmenter.candidates[c.Space.Region(cleanup.Target).EvacuationOrder]
		target.cleanups = append(target.cleanups, cleanup)
	}
}

// A slotList is a remembered set. Its chunks are pooled, so that it creates no
// garbage on Go's heap.
type slotList struct {
	head  *slotChunk // the only one that may be partly filled
	count int
}

const slotChunkLength = 31

type slotChunk struct {
	next  *slotChunk
	slots [slotChunkLength]object.Address
}

var slotChunkPool = sync.Pool{New: func() any { return new(slotChunk) }}

func (l *slotList) add(slot object.Address) {
	index := l.count % slotChunkLength
	if index == 0 {
		chunk, _ := slotChunkPool.Get().(*slotChunk)
		chunk.next, l.head = l.head, chunk
	}
	l.head.slots[index] = slot
	l.count++
}

func (l *slotList) chunks(yield func([]object.Address) bool) {
	length := (l.count+slotChunkLength-1)%slotChunkLength + 1
	for chunk := l.head; chunk != nil && yield(chunk.slots[:length]); chunk = chunk.next {
		length = slotChunkLength
	}
}

// release empties l, and returns how many slots it had.
func (l *slotList) release() int {
	for l.head != nil {
		chunk := l.head
		l.head, chunk.next = chunk.next, nil
		slotChunkPool.Put(chunk)
	}
	count := l.count
	l.count = 0
	return count
}
