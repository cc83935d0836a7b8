package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/memdebug"
	"github.com/offheap/offheap/memstat"
	"github.com/offheap/offheap/rc"
)

type config struct {
	duration, phaseDuration time.Duration
	workersPerJob           int
	seed                    uint64
}

// A fixture is the state that the goroutines share. Its memory comes from heap,
// except that of cache and of limitedHeap, whose limit is often reached.
type fixture struct {
	heap, limitedHeap *offheap.Heap
	debugger          *memdebug.Debugger
	shared            *listHeap
	bufferQueue       chan rc.Buffer
	cache             *cache.Cache
	directory         string // for temporary files

	phaseIndex, roundCount atomic.Int64
}

// A job does one round of work, and frees all that it allocated.
type job func(*fixture, *rand.Rand) error

var jobs = map[string]job{
	"heap":       func(f *fixture, r *rand.Rand) error { return f.allocateAndFree(r, f.heap) },
	"limit":      func(f *fixture, r *rand.Rand) error { return f.allocateAndFree(r, f.limitedHeap) },
	"debugger":   func(f *fixture, r *rand.Rand) error { return f.allocateAndFree(r, f.debugger) },
	"local":      (*fixture).useLocal,
	"arena":      (*fixture).useArena,
	"buffers":    (*fixture).enqueueBuffers,
	"cache":      (*fixture).useCache,
	"private gc": (*fixture).usePrivateHeap,
	"shared gc":  func(f *fixture, r *rand.Rand) error { return f.shared.updateAndCheck(f, r) },
}

func runSoak(ctx context.Context, c config, progress io.Writer) (err error) {
	tracer := rc.StartTrace()
	defer func() { err = cmp.Or(err, tracer.Stop()) }()
	budget, err := memstat.SetBudget(2 << 30)
	if err != nil {
		return err
	}
	defer budget.Stop()
	directory, err := os.MkdirTemp("", "offheap-soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	f, err := newFixture(directory)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, c.duration)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for name, job := range jobs {
		for i := range c.workersPerJob {
			group.Go(func() error {
				var seed [32]byte
				copy(seed[:], fmt.Sprint(i, c.seed, name))
				for r := rand.New(rand.NewChaCha8(seed)); ; f.roundCount.Add(1) {
					if err := job(f, r); err != nil {
						return fmt.Errorf("%s: %w", name, err)
					} else if ctx.Err() != nil {
						return nil
					}
					runtime.Gosched() // otherwise advancePhases waits for every job's time slice
				}
			})
		}
	}
	group.Go(func() error { return f.advancePhases(ctx, c, progress) })
	group.Go(func() error { return f.runInspections(ctx, c) })
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Fprintf(progress, "%d rounds\n", f.roundCount.Load())
	return f.close()
}

func newFixture(directory string) (f *fixture, err error) {
	f = &fixture{bufferQueue: make(chan rc.Buffer, 256), directory: directory}
	if f.heap, err = offheap.NewHeap(offheap.Options{Name: "soak"}); err != nil {
		return nil, err
	}
	if f.limitedHeap, err = offheap.NewHeap(offheap.Options{Name: "limited", Limit: 1 << 20}); err != nil {
		return nil, err
	}
	if f.cache, err = cache.New(cache.Options{Name: "soak", Limit: maxCacheLimit}); err != nil {
		return nil, err
	}
	f.debugger = memdebug.New(f.heap, memdebug.AllChecks())
	f.shared, err = newListHeap(gc.Options{Name: "shared", Allocator: f.heap}, 4096)
	return f, err
}

func (f *fixture) close() error {
	close(f.bufferQueue)
	for b := range f.bufferQueue {
		b.Release()
	}
	errs := []error{f.shared.close(), f.debugger.Close(), f.cache.Close()}
	for _, h := range []*offheap.Heap{f.heap, f.limitedHeap} {
		if h.Used() != 0 {
			errs = append(errs, fmt.Errorf("%d bytes are still allocated in heap %q", h.Used(), h.Name()))
		}
		errs = append(errs, h.Check(), h.Close())
	}
	return errors.Join(errs...)
}

// advancePhases changes the sizes, the limits and GOMAXPROCS in each phase, and samples the resident size.
func (f *fixture) advancePhases(ctx context.Context, c config, progress io.Writer) error {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))

	var resident []int64
	start, lastProgressTime := time.Now(), time.Now()
	for r := rand.New(rand.NewPCG(c.seed, 0)); ; f.phaseIndex.Add(1) {
		select {
		case <-ctx.Done():
			return checkResidentGrowth(resident)
		case <-time.After(c.phaseDuration):
		}
		runtime.GOMAXPROCS(1 + r.IntN(2*runtime.NumCPU()))
		f.limitedHeap.SetLimit(1 << (16 + r.IntN(8)))
		f.cache.SetLimit(minCacheLimit + r.Int64N(maxCacheLimit-minCacheLimit))

		if breakdown, err := memstat.Where(); err == nil {
			resident = append(resident, breakdown.Resident)
		}
		if time.Since(lastProgressTime) > c.duration/20 && len(resident) > 0 {
			lastProgressTime = time.Now()
			fmt.Fprintf(progress, "%6v  %8d rounds  %4d MiB resident\n", time.Since(start).Round(time.Second), f.roundCount.Load(), resident[len(resident)-1]>>20)
		}
	}
}

// runInspections runs the checks and the readers concurrently with the jobs.
func (f *fixture) runInspections(ctx context.Context, c config) error {
	for {
		memstat.Read()
		err := errors.Join(f.heap.Check(), f.debugger.Check(), f.debugger.WriteProfile(io.Discard), f.shared.checkSnapshot(), f.inspectCache())
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(c.phaseDuration):
		}
	}
}

// checkResidentGrowth compares the last third of a run with the middle one. The first is
// warm-up, and a short run is not checked.
func checkResidentGrowth(resident []int64) error {
	third := len(resident) / 3
	if third < 4*len(sizeRanges) {
		return nil
	}
	computeMedian := func(s []int64) int64 { return slices.Sorted(slices.Values(s))[len(s)/2] }
	if middle, last := computeMedian(resident[third:2*third]), computeMedian(resident[2*third:]); last > middle+middle/5 {
		return fmt.Errorf("the resident size rose from %d to %d MiB", middle>>20, last>>20)
	}
	return nil
}
