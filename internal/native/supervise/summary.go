//go:build linux && amd64

package supervise

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/reach"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
)

// classReasons describe, in a report, the classes that are not leaks.
var classReasons = [reach.ClassCount]string{
	reach.Reachable:       "still reachable",
	reach.Suppressed:      "suppressed",
	reach.HeldByGo:        "held only from Go's heap",
	reach.LostIndirectly:  "lost through another leak",
	reach.ReportedEarlier: "reported by the last search",
}

// A summary accumulates the findings in the processes that have ended.
type summary struct {
	result  Result
	faults  []*fault
	classes [reach.ClassCount]report.Class
	mapped  tables.Amount // the mappings that are not counted in classes
	largest []largeBlock
}

// A largeBlock is symbolized only if it is still among the largest at the end.
type largeBlock struct {
	report.Block
	trace native.Trace
}

func (s *summary) addNote(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.result.Report.Notes, note) {
		s.result.Report.Notes = append(s.result.Report.Notes, note)
	}
}

// addUncheckedNote adds a note that makes the report incomplete.
func (s *summary) addUncheckedNote(format string, args ...any) {
	s.result.HasUncheckedProcess = true
	s.addNote(format, args...)
}

func (s *supervisor) addLeakSearch(p *process, view *native.View, search *leakSearch) {
	s.addLiveBlocks(view, slices.Values(search.Blocks))
	s.mapped.Add(tables.Amount{Blocks: -search.mapped.Blocks, Bytes: -search.mapped.Bytes})
	for _, note := range search.notes {
		s.addNote("%s", note)
	}
	for _, event := range search.Faults {
		s.addFault(p, view, event)
	}
	for class, found := range search.classes {
		total := &s.classes[class]
		total.Blocks += found.Blocks
		total.Bytes += found.Bytes
		total.Groups = append(total.Groups, found.Groups...)
	}
}

func (s *supervisor) addUnsearchedBlocks(view *native.View, p *process, reason error) {
	s.addLiveBlocks(view, view.IterateBlocks())
	if s.SampleRate == 0 {
		s.addUncheckedNote("%v was not searched for leaks: %v.", p, reason)
	}
}

// addLiveBlocks counts the heap blocks and the mappings that a process had at its end.
func (s *supervisor) addLiveBlocks(view *native.View, blocks iter.Seq[tables.Block]) {
	live := view.SumMapped()
	s.mapped.Add(live)
	var largest []tables.Block
	for block := range blocks {
		if block.State() != tables.Live || block.IsMapping() {
			continue
		}
		live.Add(block.Amount())
		if len(largest) < report.MaxLargest || block.Size() > largest[len(largest)-1].Size() {
			largest = insertBySize(largest, block, tables.Block.Size)
		}
	}
	s.result.Report.Stats.Blocks += live.Blocks
	s.result.Report.Stats.Bytes += live.Bytes
	for _, block := range largest {
		s.largest = insertBySize(s.largest, largeBlock{native.DescribeBlock(block), view.ReadTrace(block.Stack)},
			func(b largeBlock) int64 { return b.Size })
	}
}

// insertBySize inserts item in a list that is sorted by decreasing size, and truncates the
// list to report.MaxLargest items.
func insertBySize[T any](list []T, item T, getSize func(T) int64) []T {
	i := len(list)
	for i > 0 && getSize(list[i-1]) < getSize(item) {
		i--
	}
	list = slices.Insert(list, i, item)
	return list[:min(len(list), report.MaxLargest)]
}

// finishImage adds the statistics of p's image, if it has one, and closes it. addBlocks
// accounts for the live blocks. It is nil after an exec, which frees them all.
func (s *supervisor) finishImage(p *process, addBlocks func(*native.View)) {
	s.handleEvents(p)
	if view := s.readView(p); view != nil {
		s.addStatistics(p, view, addBlocks == nil)
		if addBlocks != nil {
			addBlocks(view)
		}
	}
	if p.image != nil {
		p.image.close()
		p.image = nil
	}
}

// addStatistics sums each statistic over the processes, so that live <= peak <= total holds for
// the sums too. The peak of a process is the highest of its images' peaks.
func (s *supervisor) addStatistics(p *process, view *native.View, isReplaced bool) {
	r, previousPeakBytes := &s.result.Report, p.profile.PeakBytes
	stats, total, overhead := &r.Stats, s.profiler.FinishImage(&p.profile, view.Tables, isReplaced), p.image.measureOverhead()
	stats.TotalBlocks += total.Allocated.Blocks
	stats.TotalBytes += total.Allocated.Bytes
	r.ShortLivedBlocks += total.ShortLivedBlocks
	stats.PeakBytes += p.profile.PeakBytes - previousPeakBytes
	if previousPeakBytes == 0 && p.profile.PeakBytes > 0 {
		r.ProcessCount++
	}
	stats.Overhead = max(stats.Overhead, overhead)
	stats.TotalOverhead += overhead
	s.reportUnguardedBlocks(p, view)
	if view.DroppedCount > 0 {
		s.addUncheckedNote("%v ran out of address space for records, so some blocks were missed; raise ulimit -v and -f.", p)
	}
}

// finishProcess is called when p has ended. If it still has an image, it was not stopped at its exit.
func (s *supervisor) finishProcess(p *process, status unix.WaitStatus) {
	s.finishImage(p, func(view *native.View) { s.addUnsearchedBlocks(view, p, cmp.Or(p.attachError, errNotStopped)) })
	s.reportIfUnregistered(p, status.Signaled())
	switch {
	case !status.Signaled() || p.hasCrashed:
	case isCrashSignal(status.Signal()): // it was not traced
		s.addCrash(p, report.Crash{Signal: unix.SignalName(status.Signal())})
	case p == s.command:
		s.addNote("%v was ended by %s.", p, unix.SignalName(status.Signal()))
	}
	if p == s.command && !p.hasInvalidAccess { // else the failure is the fault's
		s.result.Status = status.ExitStatus()
		if status.Signaled() {
			s.result.Status = 128 + int(status.Signal())
		}
	}
}

// buildResult accounts for the processes that are still running, and completes the result.
func (s *supervisor) buildResult() *Result {
	for _, p := range s.processes {
		s.finishImage(p, func(view *native.View) { s.addUnsearchedBlocks(view, p, cmp.Or(p.attachError, errStillRunning)) })
		s.reportIfUnregistered(p, true)
	}

	r := &s.result.Report
	r.Name, r.SampleRate = s.Command[0], s.SampleRate
	r.Faults, r.Leaks, r.Kept = s.listFaults(), s.selectLeaks(s.classes), s.selectKept(s.classes)
	s.profiler.Finish(r)
	for _, block := range s.largest {
		block.Allocated.Stack = block.trace.SymbolizeWithoutDebugFiles()
		r.Largest = append(r.Largest, block.Block)
	}
	for _, total := range s.classes {
		if slices.ContainsFunc(total.Groups, func(group report.Group) bool { return native.LacksGoFrames(group.Stack) }) {
			s.addNote("Some stacks have no Go frames, because this version of offheap does not support the program's Go release.")
		}
	}
	if s.mapped.Blocks > 0 {
		r.Kept = append(r.Kept, report.Class{Reason: "mapped with mmap", Blocks: s.mapped.Blocks, Bytes: s.mapped.Bytes})
	}
	if s.SampleRate != 0 {
		s.addNote("Leaks are not searched for when sampling; a profile shows what is live.")
	}
	r.Incomplete = s.result.HasUncheckedProcess || s.SampleRate != 0
	r.Normalize()
	return &s.result
}

// listFaults returns copies of the faults so far, with their repetition counts.
func (s *summary) listFaults() (faults []*report.Fault) {
	for _, recorded := range s.faults {
		f := *recorded.Fault
		if recorded.count > 1 {
			f.Detail = strings.TrimPrefix(f.Detail+"; "+report.FormatCount(recorded.count, "time"), "; ")
		}
		faults = append(faults, &f)
	}
	return faults
}
