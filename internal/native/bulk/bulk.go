// Package bulk allocates and fills arrays that have an element for each of millions of blocks.
package bulk

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/offheap/offheap/internal/vmem"
)

// MakeSlice is make([]T, length), on transparent huge pages if the slice is large enough.
// Page faults otherwise cost more than filling the slice.
func MakeSlice[T any](length int) []T {
	slice := make([]T, length)
	start := vmem.Addr(uintptr(unsafe.Pointer(unsafe.SliceData(slice))))
	padding := int(-start % vmem.HugePageSize)
	if size := (length*int(unsafe.Sizeof(*new(T))) - padding) &^ (vmem.HugePageSize - 1); size > 0 {
		vmem.AdviseHuge(start+vmem.Addr(padding), size, true)
	}
	return slice
}

// RunTasks calls runTask with each index below taskCount, in parallel.
func RunTasks(taskCount int, runTask func(index int)) {
	RunWorkers(taskCount, func() func(int) { return runTask })
}

// RunWorkers is [RunTasks] for tasks that need a buffer: each goroutine calls newWorker once,
// and then calls its result for each of its tasks. Tasks start in the order of their indexes.
func RunWorkers(taskCount int, newWorker func() (runTask func(index int))) {
	var startedCount atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), taskCount) {
		workers.Go(func() {
			runTask := newWorker()
			for index := startedCount.Add(1) - 1; index < int64(taskCount); index = startedCount.Add(1) - 1 {
				runTask(int(index))
			}
		})
	}
	workers.Wait()
}
