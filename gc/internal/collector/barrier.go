package collector

import (
	"math/bits"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
)

// One barrier serves every part of the collector. It runs before the first write to
// an object, or to a card of an array, since the last young collection:
//
//   - It logs the write. The next young collection scans the log for references to
//     young objects and to evacuation candidates, and sets the Unlogged flag again.
//   - While marking, it shades the references that are about to be overwritten. A
//     cycle starts with an empty log, so that covers each object's first write in it.
//
// A Carded array takes the barrier at every write, and shades only the one element.

// A LogEntry is a write to one card of an array, or to object.WholeObject.
type LogEntry struct {
	Object object.Ref
	Card   int
}

// shadedBufferLength is the number of shaded references that go to the marker at once.
const shadedBufferLength = 1024

// Log returns the writes since the last young collection.
func (c *Collector) Log() []LogEntry { return c.log }

// CountRememberedSlots returns the length of Gen1's remembered set, which may repeat a slot.
func (c *Collector) CountRememberedSlots() int { return len(c.remembered) }

// BeforeWrite runs the barrier for the value at a byte offset of the payload of r.
func (c *Collector) BeforeWrite(r object.Ref, address object.Address, offset int) {
	header := *address.Header()
	if header&object.Carded != 0 {
		if c.phase == marking {
			c.shadeRange(address.ElementScanRange(offset))
		}
		if !c.pretenuring {
			c.logCard(r, address, offset/object.CardSize)
		}
		return
	}
	*address.Header() = header &^ object.Unlogged
	c.log = append(c.log, LogEntry{r, object.WholeObject})
	if c.phase == marking {
		c.shadeObject(address)
	}
}

func (c *Collector) logCard(r object.Ref, address object.Address, card int) {
	if isDirty := address.Card(card); !*isDirty {
		*isDirty = true
		c.log = append(c.log, LogEntry{r, card})
	}
}

// LogNewObject logs an object that was allocated outside Gen0, whose payload is not
// initialized yet. It must not be Carded.
func (c *Collector) LogNewObject(r object.Ref, address object.Address) {
	if header := address.Header(); c.Space.Flags(r)&region.NeedsBarrier != 0 && (*header&object.Traced != 0 || header.IsWeakBox()) {
		*header &^= object.Unlogged
		c.log = append(c.log, LogEntry{r, object.WholeObject})
	}
}

// BeforeOverwrite shades references that are about to be overwritten without BeforeWrite.
func (c *Collector) BeforeOverwrite(references object.ScanRange) {
	if c.phase == marking {
		c.shadeRange(references)
	}
	c.StepRoots.AddRange(references)
}

// LogCards logs the cards of the Carded array r that cover the bytes [from, to).
func (c *Collector) LogCards(r object.Ref, address object.Address, from, to int) {
	for card := from / object.CardSize; card*object.CardSize < to; card++ {
		c.logCard(r, address, card)
	}
}

// AfterBulkWrite completes the barrier for part of the Carded array r, which has been
// written after BeforeOverwrite. Logging every card of a huge array would make the next
// pause as long as the array, so only cards that refer to young objects are logged.
func (c *Collector) AfterBulkWrite(r object.Ref, address object.Address, written object.ScanRange) {
	holder := c.Space.Region(r)
	for slot := range written.Slots {
		target := *slot.Slot()
		if !target.IsObject() {
			continue
		}
		switch flags := c.Space.Flags(target); {
		case flags&region.InGen2 == 0, // young, or dead and to be reported
			flags&region.Candidate != 0 && c.defragmenter.slotCount > c.Budget.MaxRemsetSlots: // a card is logged only once
			element := (slot - address - object.WordSize) / written.Stride
			c.logCard(r, address, int(element*written.Stride)/object.CardSize)
		case flags&region.Candidate != 0 && holder.Generation == region.Gen2:
			c.recordSlot(slot, target, holder.EvacuationOrder)
		}
	}
}

// Shade keeps r alive through the current cycle. It is for a reference that the
// snapshot may lack, or that is removed from a root.
func (c *Collector) Shade(r object.Ref) {
	c.ShadeForCycle(r)
	c.StepRoots.add(r)
}

// ShadeForCycle is Shade for a reference that the step has not removed from a root or an object.
func (c *Collector) ShadeForCycle(r object.Ref) {
	if c.phase == marking {
		c.shade(r)
	}
}

func (c *Collector) shade(r object.Ref) {
	c.shaded = append(c.shaded, r)
	if len(c.shaded) >= shadedBufferLength {
		c.flushShaded()
	}
}

func (c *Collector) shadeObject(address object.Address) {
	header := *address.Header()
	wordCount := header.CountSimpleWords()
	if wordCount == 1 || wordCount > object.MaxMaskedWords {
		c.shadeRange(address.ScanRange())
		return
	}
	for slots := object.SlotMasks()[header.TypeID()] & (1<<wordCount - 1); slots != 0; slots &= slots - 1 {
		if r := *(address + object.Address(bits.TrailingZeros64(slots))*object.WordSize).Slot(); r.IsObject() {
			c.shade(r)
		}
	}
}

func (c *Collector) shadeRange(references object.ScanRange) {
	for slot := range references.Slots {
		if r := *slot.Slot(); r.IsObject() {
			c.shade(r)
		}
	}
}

func (c *Collector) flushShaded() {
	if len(c.shaded) > 0 {
		c.cycle.ShadedCount += int64(len(c.shaded))
		c.shaded = c.Marker.exchangeBuffer(c.shaded)
	}
}

// LimitShadedBacklog marks if shaded references have accumulated, as they do in a long step
// when no worker is running. It changes only the marks, so it works within a step.
func (c *Collector) LimitShadedBacklog() {
	const maxInboxLength = 32
	if c.phase != marking || c.Marker.inboxLength.Load() <= maxInboxLength {
		return
	}
	c.acquireMarker(NoDeadline)
	c.cancelOnPanic(func() {
		for c.Marker.inboxLength.Load() > 0 {
			c.Marker.mark(4 * shadedBufferLength * object.WordSize)
		}
	})
	c.scheduleWorker()
}

// BeforeLocalStore is the barrier for a local below the watermark.
func (c *Collector) BeforeLocalStore(offset uintptr) {
	c.BeforeOverwrite(c.Roots.Locals.ScanRange(offset))
	c.Roots.Locals.MarkModified(offset)
}

// ReleaseLocals releases the locals from offset on, which may be below the watermark.
func (c *Collector) ReleaseLocals(offset uintptr) {
	if c.phase == marking {
		for _, value := range c.Roots.Locals.Unscanned(offset) {
			c.shadeRange(value)
		}
	}
	c.Roots.Locals.Truncate(offset)
}

// resetLogBit makes the barrier run again for one card of the object at address.
func resetLogBit(address object.Address, card int) {
	if card == object.WholeObject {
		*address.Header() |= object.Unlogged
	} else {
		*address.Card(card) = false
	}
}

// DiscardLog undoes the logging of writes, so that a test can show that it is needed.
func (c *Collector) DiscardLog() {
	c.resetWholeLog()
	c.log = nil
}

// DiscardShaded undoes the snapshot barrier, so that a test can show that it is needed.
func (c *Collector) DiscardShaded() { c.shaded = c.shaded[:0] }
