package profiler

import (
	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/symbols"
)

// maxPreloadedModules bounds the work in a run of many programs, most of which no report names.
const maxPreloadedModules = 16

// A preloader parses modules' debug information in the background while the program runs.
// If deferred until exit, parsing dominates the time to report on a short run.
type preloader struct {
	requests  chan native.Location
	requested map[*symbols.File]bool
}

func startPreloader(lookUp symbols.LookUpFunc) *preloader {
	p := &preloader{make(chan native.Location, maxPreloadedModules), map[*symbols.File]bool{}}
	go func() {
		for location := range p.requests {
			location.File.Preload(location.Addr, lookUp)
		}
	}()
	return p
}

// requestModules queues the modules of trace that were not requested before. It never blocks.
func (p *preloader) requestModules(trace native.Trace) {
	for _, location := range trace {
		if location.File != nil && !p.requested[location.File] && len(p.requested) < maxPreloadedModules {
			p.requested[location.File] = true
			p.requests <- location
		}
	}
}

// stop discards the queued requests, and does not wait for the current one.
func (p *preloader) stop() {
	close(p.requests)
	for range p.requests {
	}
}
