package collector

import (
	"time"

	"github.com/offheap/offheap/gc/internal/object"
)

// A mutator that must wait for a worker marks in parallel with it. The two pass references
// through the marker's inbox, and clear mark bits atomically. The mutator returns all that
// it has left before it resumes, so the end of marking is detected as without it.

// An assistState is the handshake that switches a worker to atomic marking.
type assistState = int32

const (
	notAssisted assistState = iota
	assistRequested
	assistAccepted
)

// maxAssistWait bounds the wait for a worker that has no core, or no work to share.
const maxAssistWait = 100 * time.Microsecond

// assist marks in parallel with the worker until deadline, or until the worker has nothing to share.
// It reports whether it marked anything.
func (m *Marker) assist(deadline time.Time) (hasMarked bool) {
	timeout := maxAssistWait
	if !deadline.IsZero() {
		timeout = min(timeout, time.Until(deadline)/4)
	}
	m.assistState.Store(assistRequested)
	defer m.assistState.Store(notAssisted)
	if !m.waitForWorker(timeout, func() bool { return m.assistState.Load() == assistAccepted }) {
		return false
	}
	if m.assistant == nil {
		m.assistant = &markState{isShared: true, isAssistant: true}
	}
	s := m.assistant
	s.regions = m.state.regions
	defer m.returnWork(s)
	for deadline.IsZero() || time.Now().Before(deadline) {
		if !s.gray.hasWork() {
			m.needsWork.Store(true)
			if !m.waitForWorker(timeout, func() bool { return m.inboxLength.Load() > 0 }) {
				break
			}
			m.receiveShaded(s)
		}
		s.scanGray(workerQuantum)
		if !m.isScheduled.Load() && m.shareWork(s) {
			m.schedule()
		}
	}
	return s.marked > 0
}

func (m *Marker) waitForWorker(timeout time.Duration, condition func() bool) bool {
	for start := time.Now(); !condition(); {
		if !m.isScheduled.Load() || time.Since(start) >= timeout {
			return false
		}
	}
	return true
}

func (m *Marker) returnWork(s *markState) {
	m.needsWork.Store(false)
	for _, pending := range [...]*stack[object.Ref]{&s.gray, &s.deferredRefs} {
		for pending.hasWork() {
			m.send(pending.pop(shadedBufferLength))
		}
	}
	m.markedBytes.Add(s.marked)
	s.marked = 0
}

// serveAssistant is called by the worker before each quantum.
func (m *Marker) serveAssistant(s *markState) {
	// Fixed objects are found by walking a bitmap, which must not change meanwhile.
	s.isShared = m.assistState.Load() != notAssisted && len(s.fixedRegions) == 0
	if !s.isShared {
		return
	}
	m.assistState.CompareAndSwap(assistRequested, assistAccepted)
	if m.needsWork.Load() && m.inboxLength.Load() == 0 {
		for i := 0; i < shadedBufferLength*object.WordSize/object.ChunkSize && len(s.ranges) > 0; i++ {
			s.scanRange(s.ranges.Pop())
		}
		s.flushFound()
		m.needsWork.Store(!m.shareWork(s))
	}
}

// shareWork moves some of the gray objects of s to the inbox, and reports whether there were enough.
func (m *Marker) shareWork(s *markState) bool {
	var buffer [shadedBufferLength]object.Ref
	shared := s.gray.takeOldest(buffer[:])
	if len(shared) > 0 {
		m.send(shared)
	}
	return len(shared) > 0
}

// send copies refs to the inbox.
func (m *Marker) send(refs []object.Ref) {
	m.inboxMu.Lock()
	defer m.inboxMu.Unlock()
	m.addToInbox(append(m.takeSpare(), refs...))
}
