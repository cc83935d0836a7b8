package memdebug_test

import (
	"errors"
	"io"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug"
)

// Each goroutine's frees fill the quarantine that the others must empty.
func TestQuarantineNeverCausesAllocationFailure(t *testing.T) {
	const goroutineCount, size = 4, 4000
	d := memdebug.New(newHeap(t, goroutineCount*4096), memdebug.AllChecks())
	var wg sync.WaitGroup
	for range goroutineCount {
		wg.Go(func() {
			for range 3000 {
				b, err := d.Alloc(size, 0)
				if err != nil {
					t.Error(err)
					return
				}
				d.Free(b)
			}
		})
	}
	wg.Wait()
	requireCleanClose(t, d)
}

// A smallOnlyAllocator fails requests of 1 MiB or more, after calling beforeFailure.
type smallOnlyAllocator struct {
	offheap.GoHeap
	beforeFailure func()
}

func (p *smallOnlyAllocator) Alloc(size, align int) ([]byte, error) {
	if size < 1<<20 {
		return p.GoHeap.Alloc(size, align)
	}
	p.beforeFailure()
	return nil, offheap.ErrOutOfMemory
}

func TestSecondFailureIsFinalDespiteConcurrentFrees(t *testing.T) {
	parent, attemptCount := new(smallOnlyAllocator), 0
	d := memdebug.New(parent, memdebug.AllChecks())
	parent.beforeFailure = func() { // simulates a concurrent free
		attemptCount++
		if attemptCount < 100 {
			d.Free(must(d.Alloc(10, 0)))
		}
	}
	if _, err := d.Alloc(1<<20, 0); !errors.Is(err, offheap.ErrOutOfMemory) || attemptCount != 2 {
		t.Errorf("got %v after %d attempts", err, attemptCount)
	}
	requireCleanClose(t, d)
}

func TestQuarantineCountsAlignment(t *testing.T) {
	const size = 1 << 20
	h := newHeap(t, 0)
	d := memdebug.New(h, memdebug.Options{Fences: true, Quarantine: size})
	for range 5000 {
		d.Free(must(d.Alloc(64, 4096)))
	}
	if usedBytes := h.Used(); usedBytes > 3*size {
		t.Errorf("a quarantine of %d uses %d", size, usedBytes)
	}
	requireCleanClose(t, d)
}

// A program's other goroutines keep running while main returns.
func TestStopMayRaceWithAllocations(t *testing.T) {
	s := must(memdebug.StartWith("all"))
	previousDefault := offheap.Default() // a call in progress has already loaded this
	s.Stop()
	offheap.Free(must(previousDefault.Alloc(100, 0)))
	offheap.Free(must(previousDefault.Realloc(must(offheap.Alloc(100, 0)), 200, 0)))
	if stats := s.Debugger().Stats(); stats.Blocks != 0 {
		t.Errorf("the closed debugger has %+v", stats)
	}
}

func TestEachSystemCallMayFail(t *testing.T) {
	errInjected := errors.New("injected failure")
	for _, failsPermanently := range []bool{false, true} {
		for failAt, reached := int64(0), true; reached; failAt++ {
			h := newHeap(t, 0)
			d := memdebug.New(h, memdebug.Options{Guard: 1, Quarantine: 8 << 10})
			var callCount atomic.Int64
			restore := vmem.InjectFaults(func(string) error {
				if n := callCount.Add(1) - 1; n == failAt || failsPermanently && n > failAt {
					return errInjected
				}
				return nil
			})
			var b []byte
			for _, size := range []int{100, 5000, 3000, 100_000, 10} {
				resized, err := d.Realloc(b, size, 0)
				if err != nil {
					if !errors.Is(err, offheap.ErrOutOfMemory) || !errors.Is(err, errInjected) {
						t.Errorf("call %d failed, and returned %v", failAt, err)
					}
					continue
				}
				if len(b) > 0 && resized[0] != 1 {
					t.Errorf("call %d failed, and the contents were lost", failAt)
				}
				b, resized[0] = resized, 1
			}
			d.Free(b)
			restore()
			reached = callCount.Load() > failAt

			requireCleanClose(t, d)
			if err, used := h.Check(), h.Used(); err != nil || used != 0 {
				t.Errorf("after call %d failed, the parent has %d bytes: %v", failAt, used, err)
			}
		}
	}
}

// The profiler's signals interrupt stack walks, and new Ps need new per-CPU counters.
func TestGOMAXPROCSChangesDuringProfiling(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	if trace.Start(io.Discard) == nil {
		defer trace.Stop()
	}
	const goroutineCount, size = 6, 300
	h := newHeap(t, 0)
	d := memdebug.New(h, modifyOptions(memdebug.AllChecks(), func(o *memdebug.Options) { o.Quarantine = 64 << 10 }))
	var roundCount atomic.Int64
	var done atomic.Bool
	var wg sync.WaitGroup
	for range goroutineCount {
		wg.Go(func() {
			for ; !done.Load(); runtime.Gosched() {
				d.Free(must(d.Realloc(must(d.Alloc(size, 0)), size/2, 0)))
				roundCount.Add(1)
			}
		})
	}
	for i := range 12 {
		runtime.GOMAXPROCS(1 + i*3%7)
		time.Sleep(2 * time.Millisecond)
		if err := d.Check(); err != nil {
			t.Error(err)
		}
	}
	done.Store(true)
	wg.Wait()
	if s := d.Stats(); s.TotalBlocks != 2*roundCount.Load() || s.Bytes != 0 || s.PeakBytes > goroutineCount*size {
		t.Errorf("after %d rounds: %+v", roundCount.Load(), s)
	}
	requireCleanClose(t, d)
	if h.Used() != 0 {
		t.Errorf("the parent has %d bytes", h.Used())
	}
}
