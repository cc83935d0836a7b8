//go:build linux && amd64

// This file searches a process for leaks while it runs:
//
//  1. The supervisor's goroutine stops the process's threads, forks it (snapshot.go), copies the
//     shim's tables, and resumes the threads. If it cannot fork, it searches the stopped process.
//  2. The requester's goroutine searches the snapshot, and then deletes it.
//  3. A lost block that the program has freed in the meantime is not reported: its pointer
//     was outside the process's memory, as in a pipe.

package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/reach"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
)

const (
	// maxStopAttempts limits how often a process is stopped to find it in a consistent state.
	maxStopAttempts = 20

	// firstStopTimeout is short because a thread in vfork cannot stop until the supervisor has
	// resumed its child. The timeout doubles after each expiry, up to threadStopTimeout.
	firstStopTimeout = 20 * time.Millisecond

	// confirmationDelay is the least time for which a lost block must remain allocated.
	confirmationDelay = 100 * time.Millisecond
)

var (
	errRetry          = errors.New("it was not in a consistent state at any stop")
	errProcessEnded   = errors.New("it ended or called exec")
	errSnapshotKilled = errors.New("its snapshot was killed, possibly for lack of memory")
)

// searchRunningProcesses searches each tracked process. With onlyNew, it omits the blocks that
// an earlier call has reported. The caller holds liveSearchMu, and is not the supervisor's goroutine.
func (s *supervisor) searchRunningProcesses(onlyNew bool) (searches report.LiveSearches) {
	var processes []*process
	s.runTask(func() {
		for _, pid := range slices.Sorted(maps.Keys(s.processes)) {
			if p := s.processes[pid]; p.image != nil {
				processes = append(processes, p)
				searches = append(searches, report.LiveSearch{Process: p.String(), OnlyNew: onlyNew})
			}
		}
	})
	for i, p := range processes {
		search := liveSearch{supervisor: s, process: p, output: &searches[i]}
		searches[i].Err = search.run()
	}
	return searches
}

// runWhileStopped calls task on the supervisor's goroutine while p's threads are stopped. If
// they do not stop, or if task returns errRetry, it lets them run and tries again.
func (s *supervisor) runWhileStopped(p *process, task func(threads stoppedThreads, isLastAttempt bool) error) error {
	for attempt, timeout := 1, firstStopTimeout; ; attempt++ {
		err := errProcessEnded
		s.runTask(func() {
			if s.processes[p.pid] != p || len(p.exitingThreads) > 0 {
				return
			}
			p.lastStopTime = time.Now()
			var threads stoppedThreads
			if threads, err = interruptThreads(p, timeout); err == nil {
				err = task(threads, attempt >= maxStopAttempts)
			}
		})
		switch {
		case errors.Is(err, errNotStopped) && timeout < threadStopTimeout:
			timeout *= 2
		case !errors.Is(err, errRetry) || attempt >= maxStopAttempts:
			return err
		}
		time.Sleep(time.Duration(attempt) * time.Millisecond)
	}
}

// A liveSearch is the state of one search of a running process.
type liveSearch struct {
	supervisor *supervisor
	process    *process
	output     *report.LiveSearch

	original    *image         // the process's image when the search began
	image       image          // another mapping of its tables, which stays valid if the process ends
	blockBuffer []tables.Block // for the copy of the tables

	// These are set during the stop.
	memory   *procmem.Process // of the running process
	snapshot *snapshot        // nil if the process itself is searched
	input    searchInput
	result   reach.Result
	stopTime time.Time
}

func (l *liveSearch) run() error {
	s, err := l.supervisor, errProcessEnded
	s.runTask(func() {
		if l.original = l.process.image; l.original != nil {
			l.image.file, err = duplicateFile(l.original.file)
		}
	})
	if err != nil {
		return err
	}
	defer l.close()
	t, err := l.image.mapTables()
	if err != nil {
		return err
	}
	l.blockBuffer = t.CopyLiveBlocks(nil) // so that the copy during the stop has no page faults

	err = s.runWhileStopped(l.process, l.captureProcess)
	if l.snapshot != nil {
		defer s.deleteSnapshot(l.process, l.snapshot)
		if err == nil {
			err = l.searchSnapshot()
		}
	}
	if err != nil {
		return err
	}
	l.selectBlocksToReport()
	search := s.summarizeSearch(l.input.view, l.input.memory, l.result)
	l.output.Leaks, l.output.Kept = s.selectLeaks(search.classes), s.selectKept(search.classes)
	l.output.Notes = append(l.output.Notes, search.notes...)
	return nil
}

func duplicateFile(file *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return os.NewFile(uintptr(fd), file.Name()), err
}

func (l *liveSearch) close() {
	l.image.close()
	if l.memory != nil {
		l.memory.Close()
	}
}

// captureProcess runs while the threads are stopped.
func (l *liveSearch) captureProcess(threads stoppedThreads, isLastAttempt bool) error {
	s, p := l.supervisor, l.process
	defer func() { l.stopTime, l.output.Stop = time.Now(), time.Since(p.lastStopTime) }()
	if p.image != l.original {
		return errProcessEnded
	}
	t, err := l.image.mapTables()
	switch {
	case err != nil:
		return err
	case t.IsUpdatingRegions(), t.IsInRealloc() && !isLastAttempt:
		return errRetry
	case t.IsInRealloc():
		l.output.Notes = append(l.output.Notes, "A thread was in realloc at every stop, so pointers in freed memory may hide leaks.")
	}
	if l.memory, err = procmem.Open(threads.getAnyID()); err != nil {
		return err
	}

	l.input = searchInput{
		view: native.NewView(t, &s.symbols), memory: l.memory,
		threads: slices.Collect(maps.Values(threads)), faultedBlocks: maps.Clone(p.image.faultedBlocks),
	}
	var copier sync.WaitGroup
	copier.Go(func() { l.input.records, err = reach.CopyRecordsForFork(l.memory, t, l.blockBuffer) })
	var forkErr error
	l.snapshot, forkErr = forkSnapshot(threads, l.memory)
	s.hasSnapshot = l.snapshot != nil
	copier.Wait()
	if err != nil || l.snapshot != nil {
		return cmp.Or(err, forkErr)
	}
	l.output.Notes = append(l.output.Notes, fmt.Sprintf("It was stopped for the whole search, because it could not be forked: %v.", forkErr))
	l.result, err = s.runSearch(l.input)
	return err
}

func (l *liveSearch) searchSnapshot() (err error) {
	l.input.memory = l.snapshot.memory
	l.result, err = l.supervisor.runSearch(l.input)
	if !l.snapshot.isIntact() {
		return errSnapshotKilled
	}
	return err
}

// selectBlocksToReport reclassifies the blocks that are not to be listed, and records the others
// for the next search.
func (l *liveSearch) selectBlocksToReport() {
	getLiveBlocks := sync.OnceValue(func() tables.BlockSet {
		time.Sleep(confirmationDelay - time.Since(l.stopTime))
		return l.input.view.NewBlockSet()
	})
	reported := map[tables.Entry]reach.Class{}
	for i, class := range l.result.Classes {
		if class == reach.Reachable || class == reach.Suppressed {
			continue
		}
		block := l.result.Blocks[i]
		if class != reach.HeldByGo && !getLiveBlocks().Contains(block) {
			l.result.Classes[i] = reach.Reachable
			continue
		}
		// A block that Go held at the last search is new once it is lost.
		if previous, ok := l.original.reportedBlocks[block.Entry]; ok && l.output.OnlyNew && previous == class {
			l.result.Classes[i] = reach.ReportedEarlier
		}
		reported[block.Entry] = class
	}
	l.original.reportedBlocks = reported
}
