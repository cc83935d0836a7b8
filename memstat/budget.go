package memstat

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// ErrBudgetSet is returned by [SetBudget] and [SetContainerBudget] while an
// earlier budget is active.
var ErrBudgetSet = errors.New("memstat: the process already has a budget; Stop that one first")

var activeBudget atomic.Pointer[Budget]

// totalRefreshInterval is the interval between reads of a container's limit.
const totalRefreshInterval = time.Second

// A Budget adjusts Go's memory limit to the memory that the rest of the process uses.
type Budget struct {
	policy    budgetPolicy
	meter     memoryMeter
	readTotal func() (int64, error) // nil if the total is constant
	stats     atomic.Pointer[BudgetStats]

	stopOnce   sync.Once
	stop, done chan struct{}
}

// BudgetStats are a budget's latest measurements, in bytes.
type BudgetStats struct {
	Total   int64 // the budget; 0 while a container's limit is removed
	Outside int64 // resident outside Go's heap
	GoLimit int64 // Go's memory limit

	// Shortfall is the number of bytes that the program must free to fit the
	// budget. While it is above zero, Go's limit is at its minimum. Data on Go's
	// heap counts until a collection finds it unreachable.
	Shortfall int64
}

// SetBudget keeps Go's memory limit at total bytes minus all that is resident
// outside Go's heap, until [Budget.Stop]. On Linux that includes C's memory;
// elsewhere only offheap's own memory is counted.
//
// The limit never rises above its value at this call, and is never so close to
// the size of Go's live data that the collector would thrash. A budget only
// lowers Go's limit and makes no allocation fail, so also set a limit on each heap.
func SetBudget(total int64) (*Budget, error) {
	if total <= 0 {
		return nil, fmt.Errorf("memstat: a budget must be a positive number of bytes, not %d", total)
	}
	return startBudget(total, nil)
}

func startBudget(total int64, readTotal func() (int64, error)) (*Budget, error) {
	b := &Budget{readTotal: readTotal, stop: make(chan struct{}), done: make(chan struct{})}
	b.stats.Store(&BudgetStats{Total: total})
	if !activeBudget.CompareAndSwap(nil, b) {
		return nil, ErrBudgetSet
	}
	b.policy = newBudgetPolicy(total, debug.SetMemoryLimit(-1))
	b.meter = newMemoryMeter()
	go b.runControlLoop(b.adjustLimit())
	return b, nil
}

// Stats returns the measurements of the latest adjustment.
func (b *Budget) Stats() BudgetStats { return *b.stats.Load() }

// Stop ends the budget and restores Go's earlier limit. It may be called again.
func (b *Budget) Stop() {
	b.stopOnce.Do(func() {
		close(b.stop)
		<-b.done
		b.meter.close()
		debug.SetMemoryLimit(b.policy.maxLimit)
		activeBudget.Store(nil)
	})
}

func (b *Budget) runControlLoop(plan budgetPlan) {
	defer close(b.done)
	var refreshTotal <-chan time.Time
	if b.readTotal != nil {
		refreshTotal = time.Tick(totalRefreshInterval)
	}
	for poll := time.NewTimer(plan.pollInterval); ; poll.Reset(plan.pollInterval) {
		select {
		case <-b.stop:
			return
		case <-refreshTotal:
			if total, err := b.readTotal(); err == nil { // otherwise the previous total stays
				b.policy.total = total
			}
		case <-poll.C:
		}
		plan = b.adjustLimit()

		// Go acts on a lower limit only when it next allocates, so an idle
		// program needs a forced collection.
		if start := time.Now(); b.policy.shouldCollect(start, plan) {
			debug.FreeOSMemory()
			end := time.Now()
			plan = b.adjustLimit()
			b.policy.recordCollection(start, end, plan)
		}
	}
}

func (b *Budget) adjustLimit() budgetPlan {
	now := time.Now()
	goMem, outside := b.meter.measure(now)
	plan := b.policy.computePlan(now, goMem, outside)
	if plan.limit != b.Stats().GoLimit {
		debug.SetMemoryLimit(plan.limit)
	}
	b.stats.Store(&BudgetStats{b.policy.total, outside, plan.limit, plan.shortfall})
	return plan
}
