// Package scopelock is a reader-writer lock for scopes. Its readers write no shared
// cache line, and it detects a goroutine that would wait for itself.
//
// A reader claims a slot of its own, and then checks that the slots are still active.
// A writer deactivates them, and waits for each to be released. A reader that finds
// them inactive queues behind the writer on an ordinary sync.RWMutex, and activates
// them again. BRAVO (Dice and Kogan, 2019) is the same scheme with one global table.
package scopelock

import (
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/offheap/offheap/internal/percpu"
	"github.com/offheap/offheap/internal/stacks"
)

// A Lock has a reusable State for each concurrent reader. The zero Lock is unlocked.
type Lock[State any] struct {
	active atomic.Pointer[slotTable[State]] // nil from a write until the next read

	rwMutex sync.RWMutex
	writer  atomic.Uint64 // the goroutine that holds rwMutex

	mu       sync.Mutex
	table    *slotTable[State] // includes the slots of the tables that it replaced
	released sync.Cond
}

// A slotTable has a column for each processor, so that a slot stays in one cache. It grows
// by rows when goroutines block or are preempted while they read. Both counts are powers of two.
type slotTable[State any] struct {
	slots       []*Slot[State]
	columnCount int
}

// A Slot belongs to one reader at a time.
type Slot[State any] struct {
	owner atomic.Uint64 // a goroutine ID, or 0
	State State
	_     cpu.CacheLinePad
}

// maxRetainedRows bounds what a burst of blocked readers adds to each later write.
const maxRetainedRows = 32

// RLock returns the caller's slot, or nil if the caller holds the write lock. A reader
// can lock again, even while a writer waits.
func (l *Lock[State]) RLock() *Slot[State] {
	goroutine := stacks.GoroutineID()
	table := l.active.Load()
	if table == nil {
		return l.rLockSlow(goroutine)
	}
	slot := table.slots[0]
	if len(table.slots) > 1 || !slot.owner.CompareAndSwap(0, goroutine) {
		slot = table.claim(goroutine)
	}
	if slot != nil {
		if l.active.Load() == table {
			return slot
		}
		l.RUnlock(slot)
	}
	return l.rLockSlow(goroutine)
}

// claim takes a free slot in the current processor's column. It returns nil if there is none.
func (t *slotTable[State]) claim(goroutine uint64) *Slot[State] {
	processor := percpu.PinUnordered()
	percpu.UnpinUnordered(processor)
	first := int(goroutine)*t.columnCount + processor&(t.columnCount-1)
	for i := 0; i < len(t.slots); i += t.columnCount {
		if slot := t.slots[(first+i)&(len(t.slots)-1)]; slot.owner.Load() == 0 && slot.owner.CompareAndSwap(0, goroutine) {
			return slot
		}
	}
	return nil
}

// grow returns a table with more slots, which includes those of t.
func (t *slotTable[State]) grow() *slotTable[State] {
	grown := &slotTable[State]{slices.Clone(t.slots), max(t.columnCount, 1<<bits.Len(uint(runtime.GOMAXPROCS(0)-1)))}
	for len(grown.slots) < max(2*len(t.slots), grown.columnCount) {
		grown.slots = append(grown.slots, new(Slot[State]))
	}
	return grown
}

func (l *Lock[State]) rLockSlow(goroutine uint64) *Slot[State] {
	if !l.rwMutex.TryRLock() {
		if l.writer.Load() == goroutine {
			return nil
		}
		if l.isReader(goroutine) { // the writer cannot start before the outer read ends
			return l.claimOrGrow(goroutine, false)
		}
		l.rwMutex.RLock()
	}
	defer l.rwMutex.RUnlock()
	return l.claimOrGrow(goroutine, true)
}

func (l *Lock[State]) claimOrGrow(goroutine uint64, activate bool) *Slot[State] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.table == nil {
		l.table, l.released.L = &slotTable[State]{[]*Slot[State]{new(Slot[State])}, 1}, &l.mu
	}
	slot := l.table.claim(goroutine)
	for ; slot == nil; slot = l.table.claim(goroutine) {
		l.table = l.table.grow()
	}
	if activate {
		l.active.Store(l.table)
	}
	return slot
}

func (l *Lock[State]) isReader(goroutine uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.table != nil && slices.ContainsFunc(l.table.slots, func(slot *Slot[State]) bool { return slot.owner.Load() == goroutine })
}

// RUnlock releases a slot.
func (l *Lock[State]) RUnlock(slot *Slot[State]) {
	slot.owner.Store(0)
	if l.active.Load() == nil {
		l.wakeWriter()
	}
}

func (l *Lock[State]) wakeWriter() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.released.Broadcast()
}

// Lock takes the write lock. It returns false if the caller already holds the lock in either mode.
func (l *Lock[State]) Lock() bool {
	goroutine := stacks.GoroutineID()
	if !l.rwMutex.TryLock() {
		if l.writer.Load() == goroutine || l.isReader(goroutine) {
			return false
		}
		l.rwMutex.Lock()
	}
	return l.excludeReaders(goroutine, time.Time{})
}

// TryLock takes the write lock if there is no writer, and the current readers unlock
// within timeout. New readers wait meanwhile.
func (l *Lock[State]) TryLock(timeout time.Duration) bool {
	return l.rwMutex.TryLock() && l.excludeReaders(stacks.GoroutineID(), time.Now().Add(timeout))
}

// excludeReaders completes a Lock whose caller holds rwMutex. If it fails, it releases
// rwMutex. The zero deadline is none.
func (l *Lock[State]) excludeReaders(goroutine uint64, deadline time.Time) bool {
	if table := l.active.Load(); table != nil {
		l.active.Store(nil)
		for _, slot := range table.slots {
			if slot.owner.Load() == 0 {
				continue
			}
			if l.isReader(goroutine) || !l.waitForReaders(table, deadline) {
				l.active.Store(table)
				l.rwMutex.Unlock()
				return false
			}
			break
		}
		if len(table.slots) > maxRetainedRows*table.columnCount {
			l.mu.Lock()
			l.table = nil
			l.mu.Unlock()
		}
	}
	l.writer.Store(goroutine)
	return true
}

func (l *Lock[State]) waitForReaders(table *slotTable[State], deadline time.Time) bool {
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), l.wakeWriter).Stop()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, slot := range table.slots {
		for slot.owner.Load() != 0 {
			if !deadline.IsZero() && !time.Now().Before(deadline) {
				return false
			}
			l.released.Wait()
		}
	}
	return true
}

// Unlock releases the write lock.
func (l *Lock[State]) Unlock() {
	l.writer.Store(0)
	l.rwMutex.Unlock()
}
