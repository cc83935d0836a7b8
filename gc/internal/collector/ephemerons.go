package collector

import (
	"math"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/internal/prefetch"
)

// ephemeronWork is the ephemerons that the marker has reached. One whose key is unmarked
// waits in a table until that key is marked, so a chain of them takes linear time.
type ephemeronWork struct {
	// unchecked is drained last, by when most live keys are marked and need no table entry.
	unchecked stack[object.Ref]

	firstWaiter map[object.Ref]object.Ref // by key
	nextWaiter  map[object.Ref]object.Ref // where a key is in several maps

	deferred           stack[object.Ref] // every ephemeron that has waited
	awaitsResurrection stack[object.Ref] // those whose key was unmarked when marking ended
	clearedCount       int64             // by an earlier cycle, and yet to be removed
	deadCount          int64             // cleared, or waiting for their keys
}

func (w *ephemeronWork) wait(key, ephemeron object.Ref) {
	if w.firstWaiter == nil {
		w.firstWaiter, w.nextWaiter = map[object.Ref]object.Ref{}, map[object.Ref]object.Ref{}
	}
	if next, isShared := w.firstWaiter[key]; isShared {
		w.nextWaiter[ephemeron] = next
	}
	w.firstWaiter[key] = ephemeron
	w.deferred.push(ephemeron)
}

// enqueueWaitingEphemerons is called once for each marked object that could be a key.
func (s *markState) enqueueWaitingEphemerons(key object.Ref) {
	w := &s.ephemerons
	for ephemeron := w.firstWaiter[key]; ephemeron != 0; ephemeron = w.nextWaiter[ephemeron] {
		w.unchecked.push(ephemeron)
		w.deadCount--
	}
}

// checkEphemerons scans a batch of ephemerons, or defers each until its key is marked.
// It returns the work done.
func (s *markState) checkEphemerons() int64 {
	batch := s.ephemerons.unchecked.pop(batchSize)
	var addresses [batchSize]object.Address
	for i, r := range batch {
		addresses[i] = s.findRegion(r).Address(r)
	}
	prefetch.Batch(addresses[:len(batch)])
	for i, address := range addresses[:len(batch)] {
		key := address.Ephemeron().Key
		if holder := s.findRegion(key); holder.Contains(key) && holder.isUnmarked(key) {
			s.ephemerons.wait(key, batch[i])
			s.ephemerons.deadCount++
			s.scanRange(object.NewSlotRange(object.AddressOf(&address.Ephemeron().Owner), 1))
		} else {
			if key == 0 {
				s.ephemerons.clearedCount++
				s.ephemerons.deadCount++
			}
			s.scanRange(address.ScanRange())
		}
	}
	s.flushFound()
	return int64(len(batch)) * referenceCost
}

// flagUnmarkedEphemerons flags the entries whose keys are unmarked, and reports whether any are
// left to check. They are not removed yet, since a finalizer must find its object's entries.
func (c *Collector) flagUnmarkedEphemerons(budget int64) bool {
	work := &c.Marker.state.ephemerons
	return visitWithinBudget(&work.deferred, budget, func(r object.Ref) {
		if entry := c.Space.Address(r).Ephemeron(); c.IsUnmarked(entry.Key) {
			entry.AwaitsResurrection = true
			work.awaitsResurrection.push(r)
		}
	})
}

// clearEphemerons clears the flagged entries whose keys are still unmarked, and reports
// whether any are left to check.
func (c *Collector) clearEphemerons(budget int64) bool {
	return visitWithinBudget(&c.Marker.state.ephemerons.awaitsResurrection, budget, func(r object.Ref) {
		entry := c.Space.Address(r).Ephemeron()
		entry.AwaitsResurrection = false
		if !c.IsUnmarked(entry.Key) {
			return
		}
		// All these objects are old, and no remembered set exists yet, so no barrier is needed.
		dead := c.Space.Address(entry.Owner).DeadEphemerons()
		if dead.Count%EphemeronBatchLength == 0 {
			c.Roots.Cleanups.Enqueue(c.Roots.Cleanups.Add(entry.Owner, c.RemoveEphemerons))
		}
		entry.Key, entry.Value = 0, dead.First
		dead.First, dead.Count = r, dead.Count+1
	})
}

// measureDeadEphemerons returns the size of the marked ephemerons whose keys are cleared or
// unmarked, and which were not allocated in the step numbered stepSerial. The
// cycle cannot continue afterwards.
func (c *Collector) measureDeadEphemerons(stepSerial uint64) (size int64) {
	size = c.Marker.state.ephemerons.clearedCount * ephemeronSize
	visitWithinBudget(&c.Marker.state.ephemerons.deferred, math.MaxInt64, func(r object.Ref) {
		if c.IsUnmarked(c.Space.Address(r).Ephemeron().Key) && !isFromStep(c.Space.Region(r), r, stepSerial) {
			size += ephemeronSize
		}
	})
	return size
}

const (
	ephemeronSize = object.WordSize + int64(unsafe.Sizeof(object.Ephemeron{}))

	entryBytes = ephemeronSize + 2*object.WordSize // with its slot in a table
)

// EphemeronBatchLength is the number of dead entries that one RemoveEphemerons must remove.
const EphemeronBatchLength = 32
