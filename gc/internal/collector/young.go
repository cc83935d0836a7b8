package collector

import (
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
	"github.com/offheap/offheap/internal/prefetch"
)

// logChunkLength is the number of log entries that are scanned before their targets
// are copied, so that the slots are still in the cache.
const logChunkLength = 2 * batchSize

// pinScanCost is the cost of visiting one pin, in bytes copied.
const pinScanCost = 32

// CollectYoung collects the young generations.
func (c *Collector) CollectYoung(kind policy.YoungCollection) policy.YoungSample {
	c.Space.FlushAll()
	sample := policy.YoungSample{
		Kind: kind, LogEntries: len(c.log),
		Gen0: c.Space.ByGeneration[region.Gen0].Live, Gen1: c.Space.ByGeneration[region.Gen1].Live,
	}
	if kind == policy.PromoteInPlace {
		c.promoteInPlace()
		sample.Gen0Survived, sample.Gen1Survived = sample.Gen0, sample.Gen1
	}
	c.evacuate(kind, nil)
	sample.Gen0Survived += c.evacuator.survived[region.Gen0]
	sample.Gen1Survived += c.evacuator.survived[region.Gen1]
	sample.RootBytes = c.evacuator.rootBytes
	return sample
}

// promoteInPlace moves every young region to Gen2. It moves no object, so it works
// within a step.
func (c *Collector) promoteInPlace() {
	space := c.Space
	space.Retire(&space.Nursery)
	space.Retire(&space.Survivor)
	for generation, regions := range space.Young {
		for _, young := range regions {
			c.cycle.PromotedBytes += int64(young.Live)
			space.PromoteInPlace(young)
			if c.isDefragmenting() {
				c.defragmenter.unscanned = append(c.defragmenter.unscanned, young)
			}
		}
		space.Young[generation] = regions[:0]
	}
	c.remembered = resetBuffer(c.remembered)
}

// evacuate empties the young regions that kind selects, and a batch of candidates.
func (c *Collector) evacuate(kind policy.YoungCollection, batch []candidate) {
	e := &c.evacuator
	e.begin(c, kind >= policy.TenureAll)
	c.condemn(kind, batch)

	if len(e.condemned)+len(c.Space.Young[region.Gen1]) == 0 && !c.isDefragmenting() {
		c.resetWholeLog() // nothing moves, and no reference needs to be recorded
	} else {
		c.resetCondemnedLog() // before the objects are copied
		c.scanCandidateReferrers(batch)
		c.scanRoots()
		c.scanLog()
		e.drain()
	}
	c.processYoungReferences()
	c.log = resetBuffer(c.log)
	c.Space.OldAllocatedBytes -= e.survived[region.Gen2] // a move within Gen2 is not growth
	e.finish()
	c.cycle.PromotedBytes += e.survived[region.Gen0] + e.survived[region.Gen1]
	c.Roots.Locals.RaiseWatermark(c.recordLocal)
}

// condemn flags the regions that are to be evacuated.
func (c *Collector) condemn(kind policy.YoungCollection, batch []candidate) {
	space, e := c.Space, &c.evacuator
	space.Retire(&space.Nursery)
	e.condemned = append(e.condemned, space.Young[region.Gen0]...)
	space.Young[region.Gen0] = space.Young[region.Gen0][:0]
	if kind != policy.CopyGen0 {
		space.Retire(&space.Survivor)
		e.condemned = append(e.condemned, space.Young[region.Gen1]...)
		space.Young[region.Gen1] = space.Young[region.Gen1][:0]
		e.previousRemset, c.remembered = c.remembered, e.previousRemset
	}
	for i := range batch {
		if batch[i].region != nil {
			e.condemned = append(e.condemned, batch[i].region)
		}
	}
	for _, condemned := range e.condemned {
		space.Entry(condemned.First).Key |= region.Condemned
	}
}

// scanRoots scans all that refers to the condemned regions, except the log.
func (c *Collector) scanRoots() {
	e := &c.evacuator
	// A slot that now refers to Gen0 was written, so scanning the log remembers it again.
	e.scanSlots(e.previousRemset)
	for value := range c.Roots.Locals.Recent {
		e.scan(value, notRecorded)
	}
	e.scan(c.Roots.Iterators.ScanRange(), notRecorded)
	for r := range c.Roots.Pins.Objects {
		e.rootBytes += pinScanCost
		// C writes to a pinned object with no barrier, so it counts as logged.
		if entry := c.Space.Entry(r); entry.Key&region.Condemned != 0 {
			e.retainInPlace(r, entry.Address(r))
		} else if address := entry.Address(r); *address.Header()&object.Traced != 0 {
			e.scanWritten(r, entry.Key, address.ScanRange())
		}
	}
}

func (c *Collector) scanLog() {
	for i, write := range c.prefetchLog {
		// If a condemned object is live, its copy is scanned instead. A dead one, written
		// through a stale reference, is in a hole that this collection may fill.
		if address, key, ok := c.locate(write); ok && key&region.Condemned == 0 && !c.Space.Region(write.Object).IsKnownDead(write.Object) {
			resetLogBit(address, write.Card)
			c.evacuator.scanWritten(write.Object, key, address.ScanRange().Card(write.Card))
		}
		if (i+1)%logChunkLength == 0 {
			c.evacuator.drain()
		}
	}
}

func (c *Collector) resetWholeLog() {
	for _, write := range c.prefetchLog {
		if address, _, ok := c.locate(write); ok {
			resetLogBit(address, write.Card)
		}
	}
}

func (c *Collector) resetCondemnedLog() {
	for _, write := range c.log {
		if c.Space.Entry(write.Object).Key&region.Condemned == 0 {
			continue
		}
		if address, _, ok := c.locate(write); ok {
			resetLogBit(address, write.Card)
		}
	}
}

// locate finds a logged object. It fails if the mutator wrote through a stale
// reference to a dead object, whose memory has been reused since.
func (c *Collector) locate(write LogEntry) (address object.Address, key object.Ref, ok bool) {
	entry := c.Space.Entry(write.Object)
	address = entry.Address(write.Object)
	return address, entry.Key, entry.Contains(write.Object) && address.Header().Matches(write.Object)
}

// prefetchLog yields the log, and prefetches the headers and cards of later entries.
func (c *Collector) prefetchLog(yield func(int, LogEntry) bool) {
	var addresses [2 * prefetchGroupSize]object.Address
	for i, write := range c.log {
		if first := i + prefetchDistance; i%prefetchGroupSize == 0 && first+prefetchGroupSize <= len(c.log) {
			for j, later := range c.log[first : first+prefetchGroupSize] {
				header := c.Space.Address(later.Object)
				addresses[2*j], addresses[2*j+1] = header, header+object.Address(max(later.Card*object.CardSize+3*object.WordSize, 0))
			}
			prefetch.Batch(addresses[:])
		}
		if !yield(i, write) {
			return
		}
	}
}

// processYoungReferences handles weak boxes and cleanups, once all that is strongly
// reachable has been copied.
func (c *Collector) processYoungReferences() {
	e, cleanups := &c.evacuator, &c.Roots.Cleanups
	e.processWeakSlots()
	if cleanups.YoungCount() == 0 {
		return
	}

	// The targets of due finalizers go to Gen2, so that later young collections can skip them.
	e.tenureAll = true
	for cleanup := range cleanups.All(roots.Young, roots.Finalizer) {
		if slot := object.AddressOf(&cleanup.Target); !e.forwardWeakSlot(slot) {
			cleanups.Enqueue(cleanup)
			e.scan(object.NewSlotRange(slot, 1), notRecorded)
		} else {
			c.reclassifyCleanup(cleanup)
		}
	}
	e.drain()
	e.processWeakSlots()

	for cleanup := range cleanups.All(roots.Young, roots.Release) {
		if !e.forwardWeakSlot(object.AddressOf(&cleanup.Target)) {
			cleanups.Enqueue(cleanup)
		} else {
			c.reclassifyCleanup(cleanup)
		}
	}
}

// reclassifyCleanup moves a cleanup to the old list, once its target has left Gen1.
func (c *Collector) reclassifyCleanup(cleanup *roots.Cleanup) {
	if flags := c.Space.Flags(cleanup.Target); flags&(region.InGen1|region.Condemned) != region.InGen1 {
		c.Roots.Cleanups.Move(cleanup, roots.Old)
		c.recordCleanup(cleanup)
	}
}

// promoteYoungCleanups moves every cleanup to the old list. The young generations must be empty.
func (c *Collector) promoteYoungCleanups() {
	for _, kind := range [...]roots.CleanupKind{roots.Finalizer, roots.Release} {
		for cleanup := range c.Roots.Cleanups.All(roots.Young, kind) {
			c.reclassifyCleanup(cleanup)
		}
	}
}
