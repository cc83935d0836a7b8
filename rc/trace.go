package rc

import (
	"log/slog"
	"sync"
	"sync/atomic"
)

// TB is the part of testing.TB that [Trace] needs.
type TB interface {
	Cleanup(func())
	Error(args ...any)
	Helper()
}

// Trace traces the values that are created from now until the test ends, and fails
// the test if any of them has not been destroyed by then.
//
// Tracing covers the whole process, so parallel tests should all call Trace, or
// none. The last of them to end reports for them all.
func Trace(t TB) {
	t.Helper()
	tracer := StartTrace()
	t.Cleanup(func() {
		t.Helper()
		if err := tracer.Stop(); err != nil {
			t.Error(err)
		}
	})
}

// A Tracer records the references to each value that is created while it runs.
type Tracer struct {
	session *session
	stopped bool // guarded by tracers
}

var (
	activeSession atomic.Pointer[session] // nil when no Tracer runs
	tracers       struct {
		sync.Mutex
		runningCount int
	}
)

// StartTrace enables tracing for the values that are created from now on. Tracers
// that run at the same time share one record.
//
// A value that becomes unreachable before its last release is not destroyed. It
// is logged with [slog] when Go's collector finds it, once for each stack that
// creates such values, and stays in the report.
func StartTrace() *Tracer {
	tracers.Lock()
	defer tracers.Unlock()
	tracers.runningCount++
	if tracers.runningCount == 1 {
		activeSession.Store(&session{live: map[*valueRecord]struct{}{}, unreachable: leakGroups{}})
	}
	return &Tracer{session: activeSession.Load()}
}

// Report returns a [*LeakError] that lists the references to each traced value that
// has not been destroyed, or nil if there is none.
func (t *Tracer) Report() error { return t.session.buildReport() }

// Stop ends t. The last running Tracer to stop disables tracing and returns the
// [Tracer.Report]; the others return nil, because the values may belong to a
// Tracer that is still running.
func (t *Tracer) Stop() error {
	tracers.Lock()
	defer tracers.Unlock()
	if t.stopped {
		return nil
	}
	t.stopped = true
	tracers.runningCount--
	if tracers.runningCount > 0 {
		return nil
	}
	activeSession.Store(nil)
	return t.Report()
}

// A session has the records of one period in which tracing is on.
type session struct {
	mu          sync.Mutex
	live        map[*valueRecord]struct{}
	unreachable leakGroups // aggregated, so that a recurring leak uses no more memory
}

func (s *session) add(record *valueRecord) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live[record] = struct{}{}
}

func (s *session) remove(record *valueRecord) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.live, record)
}

// handleUnreachable runs when record's value is unreachable, and so cannot be released.
func (s *session) handleUnreachable(record *valueRecord) {
	s.mu.Lock()
	delete(s.live, record)
	isFirst := s.unreachable.add(record, true)
	s.mu.Unlock()

	if isFirst && activeSession.Load() == s {
		single := leakGroups{}
		single.add(record, true)
		slog.Warn("rc: a value was dropped without its last Release", "report", single.newError())
	}
}

func (s *session) buildReport() error {
	s.mu.Lock()
	groups := s.unreachable.clone()
	for record := range s.live {
		groups.add(record, false)
	}
	s.mu.Unlock()
	return groups.newError()
}
