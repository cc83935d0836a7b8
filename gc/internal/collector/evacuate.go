package collector

import (
	"math/bits"
	"slices"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/internal/prefetch"
)

// An evacuator copies the reachable objects out of the condemned regions.
//
// scan queues each slot that refers to a condemned region, or that a remembered set
// needs. drain copies their targets, updates the slots and scans the copies. An
// object that is pinned or large, or that no memory is left for, is retained in
// place, and its region joins Gen2.
type evacuator struct {
	collector *Collector
	space     *region.Space
	slotMasks []uint64

	condemned      []*region.Region
	retained       map[*region.Region]bool
	edges          stack[edge]
	weakEdges      []edge           // the slots of weak boxes, until the reachability of their targets is known
	deadSlots      []object.Address // slots with invalid references
	previousRemset []object.Address // the remembered slots, while Gen1 is collected
	probeScratch   []object.Address

	tenureAll        bool // Gen0's survivors skip Gen1
	toSpaceExhausted bool

	survived  [region.Gen2 + 1]int64 // bytes, by the generation that they came from
	rootBytes int64                  // scanned in pins and in large logged objects
}

// An edge is a slot, and the evacuation order of the region that holds it.
type edge struct {
	slot   object.Address
	holder region.EvacuationOrder
}

// notRecorded is the holder of a slot that no remembered set needs, because the next
// collection scans it in any case.
const notRecorded region.EvacuationOrder = -1

func (e *evacuator) begin(c *Collector, tenureAll bool) {
	e.collector, e.space, e.slotMasks = c, c.Space, object.SlotMasks()
	e.tenureAll, e.toSpaceExhausted = tenureAll, false
	e.survived, e.rootBytes = [region.Gen2 + 1]int64{}, 0
}

// finish frees the condemned regions.
func (e *evacuator) finish() {
	e.space.FlushAll()
	for _, slot := range e.deadSlots {
		e.collector.poisonSlot(slot)
	}
	for _, condemned := range e.condemned {
		if e.retained[condemned] {
			generation := condemned.Generation
			e.survived[generation] += int64(e.space.RetainVisited(condemned))
		} else {
			e.space.Free(condemned)
		}
	}
	e.condemned, e.retained, e.deadSlots = e.condemned[:0], nil, nil
	e.previousRemset = resetBuffer(e.previousRemset)
}

// getFlagMask returns the flags of the regions whose objects make a slot need processing.
func getFlagMask(holder region.EvacuationOrder) object.Ref {
	if holder == notRecorded {
		return region.Condemned
	}
	return region.Condemned | region.InGen1 | region.Candidate
}

// scan queues the slots that need processing. Which ones do is unpredictable, so it
// does not branch on that.
func (e *evacuator) scan(references object.ScanRange, holder region.EvacuationOrder) {
	table, mask := &e.space.Table, getFlagMask(holder)
	queue, count := e.edges.reserve(references.MaxSlotCount()), 0
	for slot := range references.Slots {
		queue[count] = edge{slot, holder}
		count += getFlagBit(table, *slot.Slot(), mask)
	}
	e.edges.commit(count)
}

// scanMasked is scan for the words of the object at address whose bits are set in slots.
func (e *evacuator) scanMasked(address object.Address, slots uint64, holder region.EvacuationOrder) {
	table, mask := &e.space.Table, getFlagMask(holder)
	queue, count := e.edges.reserve(bits.Len64(slots)), 0
	for ; slots != 0; slots &= slots - 1 {
		slot := address + object.Address(bits.TrailingZeros64(slots))*object.WordSize
		queue[count] = edge{slot, holder}
		count += getFlagBit(table, *slot.Slot(), mask)
	}
	e.edges.commit(count)
}

// getFlagBit returns 1 if r is in a region with a flag in mask, or is invalid.
func getFlagBit(table *region.Table, r, mask object.Ref) int {
	key := table.Entry(r).Key
	return boolToInt(r.IsObject()) & boolToInt((r-key)>>object.NumberShift|key&mask != 0)
}

// scanWritten scans references in the object r, which is staying where it is.
func (e *evacuator) scanWritten(r, key object.Ref, references object.ScanRange) {
	holder := region.NotEvacuated
	if key&region.InGen2 == 0 {
		holder = notRecorded
	} else if key&region.Candidate != 0 {
		holder = e.space.Region(r).EvacuationOrder
	}
	if references.MaxSlotCount() <= object.ChunkSize {
		e.scan(references, holder)
		return
	}
	e.rootBytes += int64(references.End - references.Start)
	for queue := (object.ScanQueue{references}); len(queue) > 0; {
		chunk := queue.Pop()
		for slot := range chunk.Slots {
			if r := *slot.Slot(); r.IsObject() && e.space.Flags(r)&(region.InGen2|region.Candidate) != region.InGen2 {
				e.edges.push(edge{slot, holder})
			}
		}
	}
}

// scanSlots evacuates the targets of the slots in a remembered set.
func (e *evacuator) scanSlots(slots []object.Address) {
	for chunk := range slices.Chunk(slots, logChunkLength) {
		prefetch.Batch(chunk)
		for _, slot := range chunk {
			if e.space.Flags(*slot.Slot())&region.Condemned != 0 {
				e.edges.push(edge{slot, notRecorded})
			}
		}
		e.drain()
	}
}

// drain processes the queued slots. It prefetches the targets of one batch while it
// copies those of the batch before.
func (e *evacuator) drain() {
	table := &e.space.Table
	var batches [2][batchSize]edge
	var targets [batchSize]object.Address
	var ready []edge
	for side := 0; len(ready) > 0 || e.edges.hasWork(); side ^= 1 {
		popped := e.edges.pop(batchSize)
		next, targetCount := batches[side&1][:len(popped)], 0
		for i, current := range popped {
			next[i] = current
			r := *current.slot.Slot()
			entry := table.Entry(r)
			targets[uint(targetCount)%batchSize] = entry.Address(r)
			targetCount += boolToInt(entry.Key&region.Condemned != 0)
		}
		prefetch.Batch(targets[:targetCount])

		for _, current := range ready {
			r := *current.slot.Slot()
			entry := table.Entry(r)
			flags := entry.Key
			if !entry.Contains(r) {
				e.deadSlots = append(e.deadSlots, current.slot)
				continue
			}
			if flags&region.Condemned != 0 {
				r, flags = e.forward(current.slot, r, entry.Address(r), flags)
				*current.slot.Slot() = r
			}
			if flags&(region.InGen1|region.Candidate) != 0 && current.holder != notRecorded {
				e.remember(current, r, flags)
			}
		}
		ready = next
	}
}

// forward returns the new reference to the condemned object r, and InGen1 if that is
// where it is. It copies and scans the object unless that has been done.
func (e *evacuator) forward(slot object.Address, r object.Ref, address object.Address, key object.Ref) (object.Ref, object.Ref) {
	const uncommonFlags = object.Carded | object.Identified | object.InSnapshot | object.Pinned | object.Visited
	header := *address.Header()
	if key&(region.InGen2|region.Large) != 0 || header&uncommonFlags != 0 || header.InlineLength() == 0 {
		return e.forwardUncommon(slot, r, address, key)
	}
	if header.IsForwarded(r) {
		return e.findCopy(address)
	}

	wordCount := header.CountSimpleWords()
	size := int(wordCount) * object.WordSize
	allocator, holder, flags := e.chooseDestination(key, size)
	if !allocator.Fits(size) && !e.refill(allocator, size) {
		e.retainInPlace(r, address)
		return r, 0
	}
	copied, copiedAddress := allocator.Bump(size)
	if wordCount > object.MaxMaskedWords || header.IsWeakBox() {
		copy(copiedAddress.Bytes(size), address.Bytes(size))
		*copiedAddress.Header() = header.WithCheck(copied)
		e.scanObject(copiedAddress, holder)
	} else {
		copyObject(copiedAddress, address, size)
		*copiedAddress.Header() = header.WithCheck(copied)
		if slots := e.slotMasks[header.TypeID()] & (1<<wordCount - 1); slots != 0 {
			e.scanMasked(copiedAddress, slots, holder)
		}
	}
	address.Forward(r, copied)
	e.survived[boolToInt(key&region.InGen1 != 0)] += int64(size)
	return copied, flags
}

// forwardUncommon is forward for any object.
func (e *evacuator) forwardUncommon(slot object.Address, r object.Ref, address object.Address, key object.Ref) (object.Ref, object.Ref) {
	source, header := e.space.Region(r), *address.Header()
	if !source.IsAllocated(r) || !header.Matches(r) && !header.IsForwarded(r) {
		e.deadSlots = append(e.deadSlots, slot)
		return r, 0
	}
	if header.IsForwarded(r) {
		return e.findCopy(address)
	}

	shape := address.Shape()
	oldSize := shape.Size()
	needsIDWord := header&(object.Identified|object.HasIDWord) == object.Identified
	if needsIDWord {
		shape.Header |= object.HasIDWord
	}
	size := shape.Size()
	allocator, holder, flags := e.chooseDestination(key, size)
	if source.IsLarge || header&(object.Pinned|object.Visited) != 0 || size > region.MaxSmallObjectSize ||
		!allocator.Fits(size) && !e.refill(allocator, size) {
		e.retainInPlace(r, address)
		return r, 0
	}
	copied, copiedAddress := shape.Initialize(allocator.Bump(size))
	bodySize := oldSize - shape.PrefixSize() - object.WordSize
	copy((copiedAddress + object.WordSize).Bytes(bodySize), (address + object.WordSize).Bytes(bodySize))
	if needsIDWord {
		*copiedAddress.IDWord() = r
	}
	if header&object.InSnapshot != 0 {
		e.collector.OnMove(r, copied)
	}
	address.Forward(r, copied)
	e.survived[source.Generation] += int64(oldSize)
	e.scanObject(copiedAddress, holder)
	return copied, flags
}

func (e *evacuator) findCopy(address object.Address) (copied, flags object.Ref) {
	copied = address.Forwardee()
	return copied, e.space.Entry(copied).Key & region.InGen1
}

// chooseDestination returns where an object from a region with key goes, the holder
// of the copy's slots, and the flags of its region that a referrer must record.
func (e *evacuator) chooseDestination(key object.Ref, size int) (*region.Allocator, region.EvacuationOrder, object.Ref) {
	if key&(region.InGen1|region.InGen2) == 0 && !e.tenureAll {
		return &e.space.Survivor, notRecorded, region.InGen1
	}
	return e.space.OldAllocator(size), region.NotEvacuated, 0
}

// copyObject copies size bytes, which are at least two words.
func copyObject(to, from object.Address, size int) {
	type wordPair [2]uint64
	const pairSize = 2 * object.WordSize
	if size > 8*pairSize {
		copy(to.Bytes(size), from.Bytes(size))
		return
	}
	for offset := object.Address(size) - pairSize; int(offset) > 0; offset -= pairSize {
		*(*wordPair)((to + offset).Pointer()) = *(*wordPair)((from + offset).Pointer())
	}
	*(*wordPair)(to.Pointer()) = *(*wordPair)(from.Pointer())
}

// refill makes size bytes fit in allocator, unless the heap's allocator fails.
func (e *evacuator) refill(allocator *region.Allocator, size int) bool {
	if allocator == &e.space.Survivor {
		return e.grow(allocator, size, region.Gen1)
	}
	return e.space.FindHole(allocator, size) || e.grow(allocator, size, region.Gen2)
}

func (e *evacuator) grow(allocator *region.Allocator, size int, generation region.Generation) bool {
	if e.toSpaceExhausted {
		return false
	}
	defer e.space.DeferAllocatorPanic()
	e.toSpaceExhausted = true // if the allocator panics
	err := e.space.Grow(allocator, size, generation)
	if err != nil && e.space.Blocks.ReleaseCopyReserve() {
		err = e.space.Grow(allocator, size, generation)
	}
	e.toSpaceExhausted = err != nil
	return err == nil
}

// retainInPlace leaves the object r at address where it is.
func (e *evacuator) retainInPlace(r object.Ref, address object.Address) {
	if *address.Header()&object.Visited != 0 {
		return
	}
	*address.Header() |= object.Visited
	if e.retained == nil {
		e.retained = map[*region.Region]bool{}
	}
	e.retained[e.space.Region(r)] = true
	e.scanObject(address, region.NotEvacuated)
}

func (e *evacuator) scanObject(address object.Address, holder region.EvacuationOrder) {
	if header := *address.Header(); header&object.Traced != 0 {
		e.scan(address.ScanRange(), holder)
	} else if header.IsWeakBox() {
		e.weakEdges = append(e.weakEdges, edge{address + object.WordSize, holder})
	}
}

// remember records a slot in Gen2 that refers to target, in a region with flags.
func (e *evacuator) remember(from edge, target, flags object.Ref) {
	if c := e.collector; flags&region.InGen1 != 0 {
		c.remembered = append(c.remembered, from.slot)
	} else {
		c.recordSlot(from.slot, target, from.holder)
	}
}

// forwardWeakSlot updates a slot that keeps nothing alive, after drain. If the target
// was not reached, it leaves the slot as it is and returns false.
func (e *evacuator) forwardWeakSlot(slot object.Address) (reached bool) {
	r := *slot.Slot()
	entry := e.space.Entry(r)
	if !entry.Contains(r) || entry.Key&region.Condemned == 0 {
		return entry.Contains(r)
	}
	address := entry.Address(r)
	if !e.space.Region(r).IsAllocated(r) {
		return false
	}
	if address.Header().IsForwarded(r) {
		*slot.Slot() = address.Forwardee()
		return true
	}
	return *address.Header()&object.Visited != 0
}

// processWeakSlots updates or clears the weak boxes that have been reached.
func (e *evacuator) processWeakSlots() {
	for _, box := range e.weakEdges {
		if !e.forwardWeakSlot(box.slot) {
			*box.slot.Slot() = 0
			continue
		}
		// A remembered slot is strong, so the box keeps its target until the next cycle.
		target := *box.slot.Slot()
		if flags := e.space.Flags(target); flags&region.Condemned == 0 && flags&getFlagMask(box.holder) != 0 {
			e.remember(box, target, flags)
		}
	}
	e.weakEdges = resetBuffer(e.weakEdges)
}
