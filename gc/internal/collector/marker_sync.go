package collector

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
)

// A Marker clears the Unmarked bits of the objects that were reachable at a snapshot.
//
// It is run by one goroutine at a time, a worker or the mutator, so it needs no atomic
// instruction unless the mutator assists a worker (assist.go). It writes only to its own
// state and to those bitmaps. It reads
// only objects that existed at the snapshot, whose fields the mutator may be
// overwriting: either value is correct, since the barrier has shaded the old one and
// the new one is reachable in the snapshot or newer than it.
//
// A Marker does not refer to its heap's roots, so a cleanup can stop it.
type Marker struct {
	// These are shared between the mutator and a worker.
	inboxMu         sync.Mutex
	inbox, spare    [][]object.Ref // shaded references, and empty buffers for more
	inboxLength     atomic.Int32
	isScheduled     atomic.Bool // a worker is marking, or will
	isLockRequested atomic.Bool // the mutator is waiting for mu
	markedBytes     atomic.Int64
	assistState     atomic.Int32
	needsWork       atomic.Bool // the assisting mutator has no work left

	assistant *markState // the mutator's, while it assists

	mu    sync.Mutex // held by whoever marks; guards state
	state *markState // nil until the first cycle
}

// start prepares to mark space, which has only old regions.
func (m *Marker) start(space *region.Space) {
	m.lock()
	defer m.mu.Unlock()
	if m.state == nil {
		m.state = new(markState)
	}
	s := m.state
	s.regions = slices.Grow(s.regions[:0], len(space.Entries))[:len(space.Entries)]
	for i, entry := range space.Entries {
		s.regions[i] = markRegion{Entry: entry}
		if entry != region.EmptyEntry {
			old := space.Region(entry.Key)
			s.regions[i].unmarked, s.regions[i].bitmapLength = &old.Unmarked[0], len(old.Unmarked)
			if old.FixedCount > 0 {
				s.fixedRegions = append(s.fixedRegions, i)
			}
		}
	}
	s.marked, s.hasSeenOtherRegion = 0, false
	m.markedBytes.Store(0)
}

// lock waits for a worker to finish its quantum.
func (m *Marker) lock() {
	m.isLockRequested.Store(true)
	m.mu.Lock()
	m.isLockRequested.Store(false)
}

// Stop discards all work. When it returns, no worker touches the heap.
func (m *Marker) Stop() {
	m.lock()
	defer m.mu.Unlock()
	m.state, m.assistant = nil, nil
	m.inboxMu.Lock()
	defer m.inboxMu.Unlock()
	m.inbox, m.spare = nil, nil
	m.inboxLength.Store(0)
}

// cancel is Stop, but keeps the memory of the work lists.
func (m *Marker) cancel() {
	m.lock()
	defer m.mu.Unlock()
	s := m.state
	s.allowsWorker, m.assistant = false, nil
	s.gray.clear()
	s.weakSlots.clear()
	s.ephemerons = ephemeronWork{}
	s.ranges, s.fixedRegions, s.foundCount, s.failure = s.ranges[:0], s.fixedRegions[:0], 0, nil
	m.inboxMu.Lock()
	defer m.inboxMu.Unlock()
	m.inbox = nil
	m.inboxLength.Store(0)
}

// exchangeBuffer gives the marker a buffer of shaded references, and returns an empty one.
func (m *Marker) exchangeBuffer(shaded []object.Ref) []object.Ref {
	m.inboxMu.Lock()
	defer m.inboxMu.Unlock()
	m.addToInbox(shaded)
	return m.takeSpare()
}

func (m *Marker) addToInbox(refs []object.Ref) {
	m.inbox = append(m.inbox, refs)
	m.inboxLength.Store(int32(len(m.inbox)))
}

func (m *Marker) takeSpare() []object.Ref {
	if len(m.spare) == 0 {
		return nil
	}
	return popLast(&m.spare)
}

// receiveShaded makes one buffer of the inbox gray in s, if there is one, and returns the work done.
func (m *Marker) receiveShaded(s *markState) int64 {
	const maxSpareCount = 32
	m.inboxMu.Lock()
	if len(m.inbox) == 0 {
		m.inboxMu.Unlock()
		return 0
	}
	shaded := popLast(&m.inbox)
	m.inboxLength.Store(int32(len(m.inbox)))
	m.inboxMu.Unlock()

	s.pushUnmarked(shaded)

	m.inboxMu.Lock()
	defer m.inboxMu.Unlock()
	if len(m.spare) < maxSpareCount {
		m.spare = append(m.spare, shaded[:0])
	}
	return int64(len(shaded)) * object.WordSize
}

// mark does about budget bytes of work, and reports whether any is left. The caller holds mu.
func (m *Marker) mark(budget int64) (hasWork bool) {
	s := m.state
	defer func() { m.markedBytes.Add(s.marked); s.marked = 0 }()
	m.serveAssistant(s)
	if !s.isShared { // the inbox comes first, so that it stays small
		budget -= m.receiveShaded(s)
	}
	for {
		switch {
		case len(s.fixedRegions) > 0:
			budget -= s.pushFixedObjects(&s.regions[popLast(&s.fixedRegions)])
		case s.gray.hasWork():
			budget -= s.scanGray(max(budget, 1))
		case len(s.ranges) > 0:
			s.scanRange(s.ranges.Pop())
			s.flushFound()
			budget -= object.ChunkSize
		case m.inboxLength.Load() > 0:
			budget -= m.receiveShaded(s)
		case s.ephemerons.unchecked.hasWork():
			budget -= s.checkEphemerons()
		default:
			return false
		}
		if budget <= 0 {
			return true
		}
	}
}
