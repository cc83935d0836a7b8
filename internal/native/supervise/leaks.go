//go:build linux && amd64

package supervise

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/reach"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
)

// Reasons why a process was not searched for leaks.
var (
	errNotStopped   = errors.New("it could not be stopped")
	errStillRunning = errors.New("it was still running when the command ended; pass --wait to wait for it")
)

// A leakSearch is the result of searching one process, whose threads are stopped.
type leakSearch struct {
	reach.Result
	classes [reach.ClassCount]report.Class
	notes   []string
	mapped  tables.Amount // the mappings that are counted in classes
}

// A searchInput is a process at one instant.
type searchInput struct {
	view          *native.View
	memory        *procmem.Process // of the stopped process, or of its snapshot
	records       *reach.Records
	threads       []reach.Thread
	faultedBlocks map[blockKey]bool
	findsFaults   bool
}

func (o *Options) runSearch(input searchInput) (reach.Result, error) {
	search, err := input.view.NewSearch(input.memory, input.records, o.Suppressions.Leaks, func(block tables.Block) bool {
		return input.faultedBlocks[blockKey{block.Addr, block.ID()}]
	})
	if err != nil {
		return reach.Result{}, err
	}
	search.Threads, search.FindsFaults = input.threads, input.findsFaults
	return search.Run(), nil
}

// searchStoppedProcess searches p, whose threads are stopped or have been killed.
func (s *supervisor) searchStoppedProcess(p *process, view *native.View, threads stoppedThreads) (*leakSearch, error) {
	memory, err := procmem.Open(threads.getAnyID())
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	records, err := reach.CopyRecords(memory, view.Tables, nil)
	if err != nil {
		return nil, err
	}
	result, err := s.runSearch(searchInput{
		view: view, memory: memory, records: records, threads: slices.AppendSeq(slices.Clone(p.killedThreads), maps.Values(threads)),
		faultedBlocks: p.image.faultedBlocks, findsFaults: true,
	})
	if err != nil {
		return nil, err
	}
	return s.summarizeSearch(view, memory, result), nil
}

// summarizeSearch totals each class of result, and groups those that are listed.
func (o *Options) summarizeSearch(view *native.View, memory *procmem.Process, result reach.Result) *leakSearch {
	search := &leakSearch{Result: result}
	for i, block := range search.Blocks {
		class := search.Classes[i]
		if block.IsMapping() {
			if class == reach.Reachable { // the report has a separate line for these
				continue
			}
			search.mapped.Add(block.Amount())
		}
		search.classes[class].Blocks++
		search.classes[class].Bytes += block.Size()
	}
	for class := range reach.ClassCount {
		isListed := class != reach.Suppressed && class != reach.ReportedEarlier && (class != reach.Reachable || o.ListReachable)
		if isListed && search.classes[class].Blocks > 0 {
			search.classes[class].Groups = view.GroupByStack(memory, search.Result, class)
		}
	}
	if result.GoHeapErr != nil && search.classes[reach.HeldByGo].Blocks > 0 {
		search.notes = append(search.notes, fmt.Sprintf("Blocks that are held only from Go's heap may be leaks, because its unreachable objects could not be identified: %v.", result.GoHeapErr))
	}
	return search
}

// searchAtExit finishes the image of p, whose threads are stopped at their exit.
func (s *supervisor) searchAtExit(p *process) {
	s.finishImage(p, func(view *native.View) {
		if s.SampleRate != 0 {
			s.addLiveBlocks(view, view.IterateBlocks())
			return
		}
		search, err := s.searchStoppedProcess(p, view, p.exitingThreads)
		if err != nil {
			s.addUnsearchedBlocks(view, p, err)
			return
		}
		s.addLeakSearch(p, view, search)
	})
}

// handleLeakCheck does the search that p has requested through LeakSanitizer's interface.
func (s *supervisor) handleLeakCheck(p *process, event tables.Event) {
	view := s.readView(p)
	if view == nil || s.SampleRate != 0 {
		return
	}
	view.LeaksFound = false
	search, err := s.searchForLeakCheck(p, view, event)
	if err != nil {
		s.addUncheckedNote("%v requested a leak check, but %v.", p, err)
		return
	}
	leaks := s.selectLeaks(search.classes)
	view.LeaksFound = len(leaks) > 0
	switch {
	case !view.LeaksFound:
	case event.Kind == tables.FinalLeakCheck: // the shim exits next
		s.finishImage(p, func(view *native.View) { s.addLeakSearch(p, view, search) })
	default:
		fmt.Fprintf(s.Log, "offheap: %v requested a leak check:\n%s\n", p, report.FormatGroups(leaks, "leaked"))
	}
}

func (s *supervisor) searchForLeakCheck(p *process, view *native.View, event tables.Event) (*leakSearch, error) {
	threads, err := interruptThreads(p, threadStopTimeout)
	if err != nil {
		return nil, err
	}
	// The caller is identified by its stack, since event.TID may be from another PID namespace.
	for tid, thread := range threads {
		const maxShimStackSize = 4096
		if event.Address-thread.SP < maxShimStackSize {
			thread.SP, thread.Registers, thread.HasExactSP = event.Address, nil, true
			threads[tid] = thread
		}
	}
	return s.searchStoppedProcess(p, view, threads)
}

func (s *supervisor) isLeakClass(class reach.Class) bool {
	return class == reach.Lost || class == reach.HeldByGo && s.FailOnGoHeld
}

func (s *supervisor) selectLeaks(classes [reach.ClassCount]report.Class) (leaks []report.Group) {
	for class := range reach.ClassCount {
		if s.isLeakClass(class) {
			leaks = append(leaks, classes[class].Groups...)
		}
	}
	return leaks
}

// selectKept returns the classes that have blocks and are not leaks.
func (s *supervisor) selectKept(classes [reach.ClassCount]report.Class) (kept []report.Class) {
	for class := range reach.ClassCount {
		if total := classes[class]; total.Blocks > 0 && !s.isLeakClass(class) {
			total.Reason = classReasons[class]
			kept = append(kept, total)
		}
	}
	return kept
}
