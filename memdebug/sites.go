package memdebug

import (
	"io"

	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
	"github.com/offheap/offheap/memdebug/internal/counters"
	"github.com/offheap/offheap/memdebug/internal/records"
	"github.com/offheap/offheap/profile"
)

// WriteProfile writes a heap profile for go tool pprof, with the live and the total
// allocations of each stack.
func (d *Debugger) WriteProfile(w io.Writer) error {
	return profile.Write(w, profile.Symbolize(d.options.getDisplayName(), d.collectSites()))
}

// collectSites returns the statistics of each stack that has allocated.
func (d *Debugger) collectSites() []registry.Site {
	var liveByStack []counters.Amount
	d.shards.forEach(func(s *shard) {
		s.stats.FlushSites(&d.siteTotals)
		if !d.options.Track {
			growToIndex(&liveByStack, 0).Add(s.stats.Live)
		}
		for r := range s.table.All() {
			growToIndex(&liveByStack, r.Stack()).Add(d.sampling.estimate(r.Layout(), r.Size()))
		}
	})

	var sites []registry.Site
	for stack, counts := range d.siteTotals.All() {
		live := growToIndex(&liveByStack, stack)
		sites = append(sites, registry.Site{
			Stack:      d.reporter.stacks.PCs(stack),
			LiveBlocks: live.Blocks, LiveBytes: live.Bytes,
			TotalBlocks: counts.Allocated.Blocks, TotalBytes: counts.Allocated.Bytes,
		})
	}
	return sites
}

// listPeakSites returns the stacks that had the most bytes live at the peak.
func (d *Debugger) listPeakSites() []Site {
	type peakSite struct {
		stack stacks.ID
		counters.Amount
	}
	epoch := counters.Epoch(d.global.Peak())
	d.shards.forEach(func(s *shard) { s.stats.FlushSites(&d.siteTotals) })
	largest := report.Largest[peakSite]{Limit: report.RankingCandidateCount}
	for stack, counts := range d.siteTotals.All() {
		amount := counts.GetLiveAtPeak(epoch)
		largest.Add(peakSite{stack, amount}, amount.Bytes)
	}

	var builder report.ProfileBuilder
	for _, entry := range largest.Entries {
		stack := d.reporter.symbolizeCall(records.Call{Stack: entry.Key.stack}).Stack
		builder.AddSite(stack, false, report.Counts{Peak: report.Amount(entry.Key.Amount)})
	}
	var ranked report.Report
	ranked.RankSites(&builder.Profile)
	return ranked.Peak
}

// growToIndex returns a pointer to (*list)[index], first extending list if necessary.
func growToIndex[T any](list *[]T, index stacks.ID) *T {
	if int(index) >= len(*list) {
		*list = append(*list, make([]T, int(index)+1-len(*list))...)
	}
	return &(*list)[index]
}
