// Package profiler builds the profile of a run from the shim's counters: what each stack
// allocated, what it had live at the peak, and the live bytes over time.
//
// The shim keeps no history. The supervisor samples its counters from outside while the
// program runs, and reads them once more as each image ends. Stacks are symbolized only at
// the end, and only those that are reported.
package profiler

import (
	"slices"
	"time"

	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/symbols"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
)

// A Profiler accumulates the profile of all the processes of a run.
type Profiler struct {
	isComplete bool
	symbols    *symbols.Table
	lookUp     symbols.LookUpFunc
	preloader  *preloader

	startTime time.Time
	table     siteTable
	timeline  timeline
	samples   map[*Process]sample // the latest of each process that has an image
}

// A Process is the profiler's state for one process. The zero value is ready to use.
type Process struct {
	// PeakBytes is the highest peak among its finished images, and peakSites are that image's.
	PeakBytes int64
	peakSites []siteAmount

	// These describe the current image.
	cache            *imageCache
	sampledPeakBytes int64
}

type siteAmount struct {
	site   siteID
	amount report.Amount
}

type stackCounts struct {
	stack tables.Ref
	tables.Counts
}

// New returns a profiler whose timeline starts now. If isComplete is set it reports every
// stack, with all debug information. Otherwise it symbolizes only the top sites.
func New(symbolTable *symbols.Table, isComplete bool) *Profiler {
	lookUp := (*symbols.File).LookUpFramesWithoutLibcDebugInfo
	if isComplete {
		lookUp = (*symbols.File).LookUpFrames
	}
	p := &Profiler{
		isComplete: isComplete, symbols: symbolTable, lookUp: lookUp, preloader: startPreloader(lookUp),
		startTime: time.Now(), samples: map[*Process]sample{},
		table: siteTable{locationIndexes: map[native.Location]uint32{}, siteIDs: map[siteKey]siteID{}},
	}
	p.timeline.addPoint(0, sample{})
	return p
}

// SampleInterval returns how often the timeline needs a point. It grows as the run goes on.
func (p *Profiler) SampleInterval() time.Duration { return p.timeline.getInterval() }

// SampleProcess reads what process has live, for the next [Profiler.RecordPoint]. If it has
// had a new peak since its last sample, that is read instead, so no peak is missed.
func (p *Profiler) SampleProcess(process *Process, t tables.Tables) {
	if process.cache == nil {
		process.cache = newImageCache()
	}
	liveBytes, peakBytes := t.SumBytes()
	totalBytes, isNewPeak := liveBytes, peakBytes > process.sampledPeakBytes
	if isNewPeak {
		totalBytes, process.sampledPeakBytes = peakBytes, peakBytes
	}
	largest := report.Largest[tables.Ref]{Limit: maxSampleSites}
	for stack, counts := range t.IterateStackCounts() {
		if isNewPeak {
			largest.Add(stack, counts.Peak.Bytes)
		} else {
			largest.Add(stack, counts.Live.Bytes)
		}
	}

	var view *native.View // created after the stacks are read, so that it has their modules
	s := sample{bytes: max(totalBytes, 0)}
	remainingBytes := s.bytes // the counts of a running program can be inconsistent
	for _, entry := range largest.Entries {
		id, ok := process.cache.siteIDs[entry.Key]
		if !ok {
			if view == nil {
				view = native.NewView(t, p.symbols)
			}
			id = p.table.internStack(process.cache, view, entry.Key)
			process.cache.siteIDs[entry.Key] = id
			p.preloader.requestModules(p.table.decodeTrace(id))
		}
		bytes := min(entry.Value, remainingBytes)
		s.sites, remainingBytes = append(s.sites, report.Entry[siteID]{Key: id, Value: bytes}), remainingBytes-bytes
	}
	p.samples[process] = s
}

// RecordPoint adds the sum of the processes' latest samples to the timeline. It adds nothing
// once they have all ended, so that the timeline ends with what was live at the exit.
func (p *Profiler) RecordPoint() {
	if len(p.samples) > 0 {
		p.timeline.addPoint(time.Since(p.startTime), sumSamples(p.samples))
	}
}

// FinishImage adds the counts of process's image to the profile, and returns their sum.
// isReplaced means that an exec has freed its live blocks.
func (p *Profiler) FinishImage(process *Process, t tables.Tables, isReplaced bool) (total report.Counts) {
	for range 2 { // the first may be of the peak
		p.SampleProcess(process, t)
		p.RecordPoint()
	}

	var stacks []stackCounts
	for stack, counts := range t.IterateStackCounts() {
		stacks = append(stacks, stackCounts{stack, counts})
	}
	view := native.NewView(t, p.symbols)
	var peakSites, liveSites []siteAmount
	var peakSum, liveSum int64
	for _, s := range slices.Backward(stacks) { // oldest first
		id := p.table.internStack(process.cache, view, s.stack)
		counts := report.Counts{Allocated: report.Amount(s.Allocated), ShortLivedBlocks: s.ShortLivedBlocks}
		if !isReplaced {
			counts.Live = report.Amount(s.Live)
		}
		p.table.sites[id].counts.Add(counts)
		total.Add(counts)
		peakSites, peakSum = appendPositive(peakSites, id, s.Peak), peakSum+s.Peak.Bytes
		liveSites, liveSum = appendPositive(liveSites, id, s.Live), liveSum+s.Live.Bytes
	}
	if liveSum > peakSum { // with several threads, the shim ignores a slightly higher peak
		peakSites = liveSites
	}
	if process.sampledPeakBytes > process.PeakBytes {
		p.addPeakSites(process.peakSites, -1)
		p.addPeakSites(peakSites, 1)
		process.PeakBytes, process.peakSites = process.sampledPeakBytes, peakSites
	}
	process.cache, process.sampledPeakBytes = nil, 0
	delete(p.samples, process)
	return total
}

func appendPositive(sites []siteAmount, id siteID, amount tables.Amount) []siteAmount {
	if amount.Blocks <= 0 {
		return sites
	}
	return append(sites, siteAmount{id, report.Amount(amount)})
}

func (p *Profiler) addPeakSites(sites []siteAmount, sign int64) {
	for _, s := range sites {
		p.table.sites[s.site].counts.Add(report.Counts{Peak: report.Amount{Blocks: sign * s.amount.Blocks, Bytes: sign * s.amount.Bytes}})
	}
}

// Finish sets the rankings, the timeline and, if it is complete, the profile of r. It must be
// the last call of p.
func (p *Profiler) Finish(r *report.Report) {
	p.preloader.stop()
	var builder report.ProfileBuilder
	for _, id := range p.listReportedSites() {
		builder.AddSite(p.table.decodeTrace(id).SymbolizeWith(p.lookUp), p.table.sites[id].isMapping, p.table.sites[id].counts)
	}
	r.RankSites(&builder.Profile)
	if p.isComplete {
		r.Profile = &builder.Profile
	}
	r.Timeline = p.timeline.build(func(id siteID) report.Stack {
		stack := p.table.decodeTrace(id).SymbolizeWith(p.lookUp)
		if p.table.sites[id].isMapping {
			stack = slices.Insert(stack, 0, report.MappingFrame)
		}
		return stack
	})
}

// listReportedSites returns every site of a complete profile, and otherwise those that a ranking may include.
func (p *Profiler) listReportedSites() (ids []siteID) {
	if p.isComplete {
		for id := range p.table.sites {
			ids = append(ids, siteID(id))
		}
		return ids
	}
	for _, ranking := range report.Rankings {
		largest := report.Largest[siteID]{Limit: report.RankingCandidateCount}
		for id := range p.table.sites {
			largest.Add(siteID(id), ranking(&p.table.sites[id].counts))
		}
		for _, entry := range largest.Entries {
			ids = append(ids, entry.Key)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
