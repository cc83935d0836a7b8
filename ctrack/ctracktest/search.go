package ctracktest

import (
	"errors"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/offheap/offheap/ctrack/internal/linked"
	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/goreach"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/reach"
	"github.com/offheap/offheap/internal/native/suppress"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
)

// maxRetryDelay limits how long finalizers and background threads have to free their blocks.
const maxRetryDelay = 500 * time.Millisecond

// A blockSet identifies blocks by their entries, since their addresses would make them reachable.
type blockSet map[tables.Entry]bool

type checker struct {
	earlierBlocks       blockSet // live when Check was called
	lastEarlierRegionID uint32
	suppressions        suppress.Patterns
	listsHeldBlocks     bool
}

func (c checker) isFromBeforeCheck(block tables.Block) bool {
	if block.IsMapping() {
		return block.RegionID() <= c.lastEarlierRegionID
	}
	return c.earlierBlocks[block.Entry]
}

// findings are the blocks of the test that are still live, and that C does not reach.
type findings struct {
	leaks    []report.Group
	heldByGo []report.Group // only with checker.listsHeldBlocks
}

// findPersistentLeaks repeats the search, with exponential backoff, for as long as a finalizer
// or a background thread could change its result. The process keeps running, so one search can
// miss a pointer that is being moved: a leak is a block that the last two both find lost.
func (c checker) findPersistentLeaks() (findings, error) {
	self := procmem.Self()
	defer self.Close()
	var lostEarlier blockSet
	for delay := time.Duration(0); ; delay = max(4*delay, time.Millisecond) {
		view, err := linked.NewView()
		if err != nil {
			return findings{}, err
		}
		// Most tests pass a first search that ignores Go's heap, and so needs no collection.
		goHeap := &goreach.Heap{}
		if delay > 0 {
			goHeap = traceOwnHeap(view, self)
		}
		result, err := c.searchBlocks(view, self, goHeap)
		if err != nil {
			return findings{}, err
		}
		if delay > maxRetryDelay {
			return findings{leaks: groupLeaks(view, self, result, lostEarlier)}, nil
		}
		lostEarlier = selectLostBlocks(result)
		if len(lostEarlier) == 0 && (!goHeap.HasPendingCalls || !slices.Contains(result.Classes, reach.HeldByGo)) {
			if !c.listsHeldBlocks {
				return findings{}, nil
			}
			return findings{heldByGo: view.GroupByStack(self, result, reach.HeldByGo)}, nil
		}
		time.Sleep(delay)
	}
}

// collectorMu is held while traceOwnHeap has Go's collector disabled.
var collectorMu sync.Mutex

// traceOwnHeap returns an empty heap on a Go release whose heap cannot be read.
func traceOwnHeap(view *native.View, self *procmem.Process) *goreach.Heap {
	process, err := view.DescribeGoProcess(self, view.CopyRegions())
	if err != nil {
		return &goreach.Heap{}
	}
	process.ExcludedGoroutine = stacks.GoroutineID()
	// Until the words are copied, no marked object may be freed, as one in a sync.Pool would be:
	// the search's own copies of the blocks' addresses could reuse its memory, and hide a leak.
	collectorMu.Lock()
	defer collectorMu.Unlock()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	// This collection frees the search's earlier copies of the blocks' addresses, and every object
	// that only a stale word on a stack points to.
	runtime.GC()
	heap, err := process.Trace()
	if err != nil || heap.CopyWords(self) != nil {
		return &goreach.Heap{}
	}
	return heap
}

func (c checker) searchBlocks(view *native.View, self *procmem.Process, goHeap *goreach.Heap) (reach.Result, error) {
	if view.DroppedCount > 0 {
		return reach.Result{}, errors.New("the tables are full, so some blocks were not recorded; raise ulimit -v and -f")
	}
	records, err := reach.CopyRecords(self, view.Tables, nil)
	if err != nil {
		return reach.Result{}, err
	}
	search, err := view.NewSearch(self, records, c.suppressions, c.isFromBeforeCheck)
	if err != nil {
		return reach.Result{}, err
	}
	search.TraceGoHeap = func([]tables.Region, []goreach.Thread) (*goreach.Heap, error) { return goHeap, nil }
	return search.Run(), nil
}

func isLost(class reach.Class) bool { return class == reach.Lost || class == reach.LostIndirectly }

func selectLostBlocks(result reach.Result) blockSet {
	lost := blockSet{}
	for i, class := range result.Classes {
		if isLost(class) {
			lost[result.Blocks[i].Entry] = true
		}
	}
	return lost
}

// groupLeaks groups the blocks that are lost in result and are in lostEarlier.
func groupLeaks(view *native.View, self *procmem.Process, result reach.Result, lostEarlier blockSet) []report.Group {
	for i, class := range result.Classes {
		result.Classes[i] = reach.Reachable
		if isLost(class) && lostEarlier[result.Blocks[i].Entry] {
			result.Classes[i] = reach.Lost
		}
	}
	return view.GroupByStack(self, result, reach.Lost)
}
