package gc

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/internal/settings"
)

// An Event describes a collection. In OnStart, only the fields up to Before are set.
type Event struct {
	Heap       string
	Generation Generation // the oldest one collected
	Cause      Cause
	Before     int64 // bytes in use

	After    int64
	Promoted int64
	Live     int64         // Gen2 only: the bytes that marking found reachable
	Pause    time.Duration // for Gen2, the sum of its increments
}

// String returns the line that [Options.Trace] prints.
func (e Event) String() string {
	size := settings.FormatSize
	return fmt.Sprintf("gc %q: %v (%v) %s -> %s, %s promoted, %v paused",
		e.Heap, e.Generation, e.Cause, size(e.Before), size(e.After), size(e.Promoted), e.Pause.Round(time.Microsecond))
}

// A Cause specifies why a collection ran.
type Cause uint8

// The causes.
const (
	CauseAllocation = Cause(policy.CauseAllocation) // a generation filled up
	CauseWrites     = Cause(policy.CauseWrites)     // many older objects were written
	CauseLimit      = Cause(policy.CauseLimit)      // the limit was near, or the allocator failed
	CauseRequest    = Cause(policy.CauseRequest)    // Collect, Reserve or Shrink
	CauseIdle       = Cause(policy.CauseIdle)       // CollectFor, or the heap was idle
	CauseStress     = Cause(policy.CauseStress)
)

func (c Cause) String() string {
	if names := [...]string{"allocation", "writes", "limit", "request", "idle", "stress"}; int(c-1) < len(names) {
		return names[c-1]
	}
	return fmt.Sprintf("Cause(%d)", uint8(c))
}

// Events are queued, since a hook must not run under metadataMu or on the idle timer's goroutine.
type queuedEvent struct {
	Event
	isEnd bool
}

// reportStart returns the event of a collection that is about to start.
func (h *Heap) reportStart(generation Generation, cause policy.Cause) Event {
	event := Event{Heap: h.name, Generation: generation, Cause: Cause(cause), Before: h.writer.scope.Used()}
	if h.options.OnStart != nil {
		h.callbacks.events = append(h.callbacks.events, queuedEvent{Event: event})
		h.deliverEvents()
	}
	h.isCollecting.Store(true)
	return event
}

// reportEnd counts a collection. It requires metadataMu.
func (h *Heap) reportEnd(event Event) {
	h.history.collections[event.Generation]++
	h.history.promoted = h.collector.Cycle().PromotedBytes
	h.isCollecting.Store(h.collector.IsCycleActive())
	h.updateRecordBytes()
	event.After = h.countUsedBytes()
	if h.options.OnEnd != nil || h.options.Trace {
		h.callbacks.events = append(h.callbacks.events, queuedEvent{event, true})
	}
}

func (h *Heap) deliverEvents() {
	for events := &h.callbacks.events; len(*events) > 0 && !h.idle.isCollecting; {
		next := (*events)[0]
		*events = slices.Delete(*events, 0, 1)
		if !next.isEnd {
			h.options.OnStart(next.Event)
			continue
		}
		if h.options.Trace {
			fmt.Fprintln(os.Stderr, next.Event)
		}
		if h.options.OnEnd != nil {
			h.options.OnEnd(next.Event)
		}
	}
}
