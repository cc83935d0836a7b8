package scopelock

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func runOnOtherGoroutine(f func()) {
	var group sync.WaitGroup
	group.Go(f)
	group.Wait()
}

// The race detector also checks the accesses to writeCount and to each State.
func TestMutualExclusion(t *testing.T) {
	const goroutineCount, iterationCount = 8, 1000
	var lock Lock[int]
	var writeCount int
	var expectedWriteCount atomic.Int64
	writeUnderLock := func() {
		previous := writeCount
		runtime.Gosched()
		writeCount = previous + 1
		expectedWriteCount.Add(1)
		lock.Unlock()
	}
	readUnderLock := func(id int) {
		outer := lock.RLock()
		outer.State = id
		previous := writeCount
		runtime.Gosched()
		inner := lock.RLock()
		inner.State = -1
		if writeCount != previous || outer.State != id {
			t.Errorf("writeCount = %d, State = %d during a read, expected %d, %d", writeCount, outer.State, previous, id)
		}
		lock.RUnlock(inner)
		lock.RUnlock(outer)
	}
	var group sync.WaitGroup
	for id := range goroutineCount {
		group.Go(func() {
			for i := range iterationCount {
				switch operation := (i + id) % 16; {
				case operation == 0 && !lock.Lock():
					t.Error("Lock failed in a goroutine that does not hold the lock")
				case operation == 0, operation < 4 && lock.TryLock(time.Duration(operation-1)*time.Microsecond):
					writeUnderLock()
				default:
					readUnderLock(id)
				}
			}
		})
	}
	group.Wait()
	if expected := int(expectedWriteCount.Load()); writeCount != expected {
		t.Errorf("writeCount = %d, expected %d", writeCount, expected)
	}
}

func TestNestedReadsWhileWriterWaits(t *testing.T) {
	var lock Lock[int]
	var hasWritten atomic.Bool
	var writer sync.WaitGroup
	slots := []*Slot[int]{lock.RLock()}
	writer.Go(func() {
		hasWritten.Store(lock.Lock())
		lock.Unlock()
	})
	for lock.active.Load() != nil {
		runtime.Gosched()
	}
	for depth := 1; depth < 4*maxRetainedRows; depth++ { // grows the table
		slots = append(slots, lock.RLock())
		slots[depth].State = depth
	}
	if lock.Lock() {
		t.Fatal("Lock succeeded in a reader")
	}
	for depth, slot := range slices.Backward(slots) {
		runtime.Gosched()
		if slot.State != depth || hasWritten.Load() {
			t.Fatalf("depth %d: State = %d, hasWritten = %t", depth, slot.State, hasWritten.Load())
		}
		lock.RUnlock(slot)
	}
	writer.Wait()
	if !hasWritten.Load() {
		t.Error("Lock failed after the last read ended")
	}
}

func TestHeldLockRejectsTryLockAndReentry(t *testing.T) {
	var lock Lock[int]
	checkLockFails := func(mode string) {
		if lock.Lock() || lock.TryLock(time.Millisecond) {
			t.Fatalf("the holder of the %s lock acquired the write lock", mode)
		}
		runOnOtherGoroutine(func() {
			if lock.TryLock(time.Millisecond) {
				t.Errorf("TryLock succeeded while the %s lock was held", mode)
			}
		})
	}
	slot := lock.RLock()
	checkLockFails("read")
	runOnOtherGoroutine(func() { lock.RUnlock(lock.RLock()) }) // the failures must not block readers
	lock.RUnlock(slot)

	if !lock.TryLock(time.Millisecond) {
		t.Fatal("TryLock failed on an unlocked Lock")
	}
	checkLockFails("write")
	if lock.RLock() != nil {
		t.Error("RLock returned a slot to the writer")
	}
	lock.Unlock()
}
