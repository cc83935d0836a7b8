package collector

import (
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// workers is the pool that marks for every heap in the process. Its goroutines exit
// as soon as no marker has work.
var workers struct {
	sync.Mutex
	queue        []*Marker
	runningCount int
}

const (
	// processorsPerWorker limits the workers to a quarter of the processors, as Go does.
	processorsPerWorker = 4

	// A worker holds its marker for workerQuantum bytes, which bounds the mutator's
	// wait for it. After quantaPerTimeSlice of those it yields, so that the scheduler
	// rarely preempts it while it holds one, and other heaps are served.
	workerQuantum      = 16 << 10
	quantaPerTimeSlice = 128
)

// MinConcurrentBytes is the size of Gen2 from which marking uses a worker.
// Only tests change it.
var MinConcurrentBytes atomic.Int64

func init() { MinConcurrentBytes.Store(1 << 20) }

// CanMarkConcurrently reports whether a cycle over oldBytes would use a worker.
func CanMarkConcurrently(oldBytes int64) bool {
	return oldBytes >= MinConcurrentBytes.Load() && runtime.GOMAXPROCS(0) > 1
}

// schedule has a worker continue marking. The caller must not hold mu.
func (m *Marker) schedule() {
	if m.isScheduled.Swap(true) {
		return
	}
	workers.Lock()
	defer workers.Unlock()
	workers.queue = append(workers.queue, m)
	if workers.runningCount < max(runtime.GOMAXPROCS(0)/processorsPerWorker, 1) {
		workers.runningCount++
		go runWorker()
	}
}

// StarveWorkers starts no more workers, so that a test can show that cycles end without them.
func StarveWorkers() (restore func()) {
	addRunning := func(count int) {
		workers.Lock()
		defer workers.Unlock()
		workers.runningCount += count
	}
	addRunning(math.MaxInt32)
	return func() { addRunning(-math.MaxInt32) }
}

func runWorker() {
	debug.SetPanicOnFault(true)
	for m := takeMarker(nil); m != nil; {
		if m.runTimeSlice() {
			runtime.Gosched()
			m = takeMarker(m)
		} else {
			m.isScheduled.Store(false)
			m = takeMarker(nil)
		}
	}
}

// takeMarker queues unfinished, unless it is nil, and returns the next marker. If it
// returns nil, the worker must exit.
func takeMarker(unfinished *Marker) *Marker {
	workers.Lock()
	defer workers.Unlock()
	if len(workers.queue) == 0 {
		if unfinished == nil {
			workers.runningCount--
		}
		return unfinished
	}
	next, last := workers.queue[0], len(workers.queue)-1
	copy(workers.queue, workers.queue[1:])
	workers.queue[last] = unfinished
	if unfinished == nil {
		workers.queue = workers.queue[:last]
	}
	return next
}

// runTimeSlice marks for one time slice, and reports whether work is left.
func (m *Marker) runTimeSlice() bool {
	for range quantaPerTimeSlice {
		if m.isLockRequested.Load() || !m.mu.TryLock() || !m.runQuantum() {
			return false
		}
	}
	return true
}

// runQuantum marks and then unlocks mu. A corrupt heap can make marking panic, which
// is passed to the mutator so that it does not end the process.
func (m *Marker) runQuantum() (hasWork bool) {
	defer m.mu.Unlock()
	state := m.state
	if state == nil || state.failure != nil || !state.allowsWorker {
		return false
	}
	defer func() { state.failure = recover() }()
	return m.mark(workerQuantum)
}
