//go:build linux && amd64

package supervise

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
)

// maxFaults is the most distinct faults in a report.
const maxFaults = 1000

// Faults with the same key are repetitions of one bug.
type faultKey struct {
	kind                            tables.EventKind
	allocationStack, detectionStack tables.Ref
	instruction                     native.Location // of an invalid access
}

type fault struct {
	*report.Fault // nil if it is suppressed
	count         int64
}

type blockKey struct {
	addr procmem.Addr
	id   uint64
}

// handleEvents handles the events that p has posted since the last call.
func (s *supervisor) handleEvents(p *process) {
	if p.image == nil {
		return
	}
	t, err := p.image.mapTables()
	if err != nil {
		return // finishImage reports the error
	}
	s.openChangedModules(p, t)
	events, postedCount, lostCount := t.ReadEvents(p.image.eventsRead)
	p.image.eventsRead = postedCount
	if lostCount > 0 {
		s.addUncheckedNote("%v could not connect to the supervisor, so some of its calls were not recorded.", p)
	}
	if len(events) == 0 {
		return
	}

	view := native.NewView(t, &s.symbols)
	defer s.traceWriter.Flush() //nolint:errcheck // the last Flush returns the same error
	for _, event := range events {
		switch event.Kind {
		case tables.Allocated, tables.Released:
			s.writeTraceLine(p, view, event)
		case tables.NewStack:
			if slices.ContainsFunc(view.SymbolizeStack(event.Stack), s.isBreakSite) {
				t.SetBreakpoint(event.Stack)
			}
		case tables.Stopping:
			fmt.Fprintf(s.Log, "offheap: %v has stopped at:\n%sAttach with \"gdb -p %d\", or continue with \"kill -CONT %[3]d\".\n",
				p, view.SymbolizeStack(event.Stack), p.pid)
		case tables.RecoverableLeakCheck, tables.FinalLeakCheck:
			// The shim waits for the reply, so this is the last event. It may close the image.
			s.handleLeakCheck(p, event)
			return
		case tables.InvalidAccess:
			s.addInvalidAccess(p, view, event.Address, int(event.TID), view.ReadTrace(event.Stack))
		default:
			s.addFault(p, view, event)
		}
	}
}

func (s *supervisor) writeTraceLine(p *process, view *native.View, event tables.Event) {
	if s.Trace == nil {
		return
	}
	caller, ok := p.image.callerLines[event.Stack]
	if !ok {
		if frames := view.SymbolizeStack(event.Stack); len(frames) > 0 {
			caller = report.FormatFrame(frames[0])
		}
		p.image.callerLines[event.Stack] = caller
	}
	function := event.Family.AllocatorName()
	if event.Kind == tables.Released {
		function = event.Family.DeallocatorName()
	}
	fmt.Fprintf(s.traceWriter, "%d/%d %s #%d %#x %d %s\n", p.pid, event.TID, function, event.Entry.ID(), event.Address, event.Entry.Size(), caller)
}

func (s *supervisor) isBreakSite(frame stacks.Frame) bool {
	return frame.Function == s.BreakSite || strings.HasSuffix("/"+frame.File+":"+strconv.Itoa(frame.Line), "/"+s.BreakSite)
}

func (s *supervisor) addFault(p *process, view *native.View, event tables.Event) {
	key := faultKey{kind: event.Kind, allocationStack: event.Entry.Stack, detectionStack: event.Stack}
	s.recordFault(p, key, func() (*report.Fault, bool) {
		if view.IsPrivateOperatorCall(event) {
			return &report.Fault{}, true
		}
		return view.DescribeFault(event, s.Suppressions.Faults)
	})
}

// recordFault records a fault, or counts it if it is a repetition.
func (s *supervisor) recordFault(p *process, key faultKey, describe func() (fault *report.Fault, isSuppressed bool)) {
	if existing := p.image.faults[key]; existing != nil {
		existing.count++
		return
	}
	if len(s.faults) == maxFaults {
		s.addNote("Only the first %d different faults are listed.", maxFaults)
		return
	}

	added := &fault{count: 1}
	p.image.faults[key] = added
	description, isSuppressed := describe()
	if block := description.Block; block != nil {
		p.image.faultedBlocks[blockKey{procmem.Addr(block.Address), block.ID}] = true
	}
	if !isSuppressed {
		added.Fault = description
		s.faults = append(s.faults, added)
		s.logFault(description)
	}
}

// logFault reports a fault immediately, since a server may run for days before its report.
func (s *supervisor) logFault(f *report.Fault) {
	switch {
	case s.BreakOnFault:
		fmt.Fprintf(s.Log, "%v\n\n", f)
	case len(f.Found.Stack) > 0:
		fmt.Fprintf(s.Log, "offheap: found: %s, in %s\n", f.Kind, report.FormatFrame(f.Found.Stack[0]))
	}
}
