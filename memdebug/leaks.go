package memdebug

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/guard"
)

// A Mark is a point in time, for [Debugger.Since]. The zero Mark is the creation of the
// debugger.
type Mark struct {
	lastID uint64
	stats  Stats
}

// Mark returns the current point in time, for [Debugger.Since].
func (d *Debugger) Mark() Mark { return Mark{d.global.NewIDBoundary(), d.Stats()} }

// Report describes every live block. Other goroutines may use d concurrently.
func (d *Debugger) Report() *Report { return d.Since(Mark{}) }

// Since describes the blocks that were allocated after m and are still live. Its
// statistics count only from m, except for the peak and the overhead.
func (d *Debugger) Since(m Mark) *Report {
	scan := liveScan{d: d, afterID: m.lastID}
	d.shards.forEach(scan.visitShard)
	r := scan.buildReport()

	stats := d.Stats()
	stats.TotalBlocks -= m.stats.TotalBlocks
	stats.TotalBytes -= m.stats.TotalBytes
	if d.options.Track {
		stats.Blocks, stats.Bytes = scan.live.Blocks, scan.live.Bytes
	} else {
		stats.Blocks -= m.stats.Blocks
		stats.Bytes -= m.stats.Bytes
		if stats.Blocks > 0 {
			r.Leaks = []Leak{{Blocks: stats.Blocks, Bytes: stats.Bytes}}
		}
	}
	r.Name, r.SampleRate, r.Stats = d.options.Name, d.options.SampleRate, report.Stats(stats)
	r.Faults = d.reporter.listDeferredFaults()
	if d.options.Stacks {
		r.Peak = d.listPeakSites()
	}

	if len(r.Leaks) > 0 && !d.options.Stacks {
		r.Notes = append(r.Notes, "Set Options.Stacks to see where blocks were allocated.")
	}
	if n := d.untrackedCount.Load(); n > 0 {
		r.Incomplete = true
		r.Notes = append(r.Notes, fmt.Sprintf("There was not enough memory to track %s.", report.FormatCount(n, "block")))
	}
	if n := d.guards.SkippedCount(); n > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s got no guard pages, because the limit of %d guarded blocks was reached.", report.FormatCount(n, "block"), guard.MaxBlocks))
	}
	return r
}

// Close checks every block, empties the quarantine, and returns a [*ReportError]
// if there are leaks or faults. It also reports a trace that could not be written.
// Later calls return nil.
//
// It neither closes the parent nor frees leaked blocks. The debugger stays usable, so
// that a finalizer may still free through it.
func (d *Debugger) Close() error {
	r, err := d.closeAndReport()
	if r == nil || r.Clean() {
		return err
	}
	if err == nil {
		return &ReportError{r}
	}
	return errors.Join(&ReportError{r}, err)
}

// closeAndReport returns the final report, or nil if d is already closed.
func (d *Debugger) closeAndReport() (*Report, error) {
	if d.closed.Swap(true) {
		return nil, nil
	}
	d.member.Hide() // it stays in registry.Owners, because its leaked blocks can still be misused
	d.reporter.deferFaults(d.drainQuarantine()...)
	d.reporter.deferFaults(d.checkAllBlocks(withRepair)...)
	r := d.Report()
	d.shards.forEach(func(s *shard) { s.table.ReleaseIfEmpty() })
	return r, d.hooks.endTrace()
}

// Forever marks the block that starts at p as permanent, so that no report counts it as
// a leak. For a slice, pass &b[0]. It does nothing if no debugger tracks the block, so
// it can stay in production code.
func Forever[T any](p *T) {
	for d := range registry.Owners[Debugger]() {
		d.shards.markPermanent(vmem.Addr(unsafe.Pointer(p)))
	}
}
