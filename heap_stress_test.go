package offheap_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/race"
)

// Goroutines exchange blocks while another calls every method that detaches their
// caches, and changes the number of Ps, under the profiler and the tracer.
func TestAllOperationsConcurrently(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	if trace.Start(io.Discard) == nil {
		defer trace.Stop()
	}
	for _, withLocals := range []bool{false, true} {
		h := newLeakCheckedHeap(t, 0)
		allocators := []offheap.Allocator{h, h, h, h, h, h}
		if withLocals {
			allocators = newHeapAndLocalAllocators(t, h, len(allocators))
		}
		var table [512]atomic.Pointer[[]byte]
		var done atomic.Bool
		var wg sync.WaitGroup
		for i, a := range allocators {
			wg.Go(func() {
				for rng := rand.New(rand.NewPCG(2, uint64(i))); !done.Load(); runtime.Gosched() {
					for range 20 {
						swapBlock(t, a, rng, &table[rng.IntN(len(table))])
					}
				}
			})
		}
		for i := range 12 {
			runtime.GOMAXPROCS(1 + i*3%5)
			h.SetLimit(int64(i % 4 << 20))
			time.Sleep(2 * time.Millisecond)
			h.Trim()
			for range h.Walk {
				h.Used()
			}
			if err := h.Check(); err != nil || h.Stats().Live < 0 {
				t.Error(err)
			}
		}
		done.Store(true)
		wg.Wait()
		for i := range table {
			if b := table[i].Load(); b != nil {
				h.Free(*b)
			}
		}
	}
}

// swapBlock stores a new block, filled with one byte value, in slot and frees
// the old block.
func swapBlock(t *testing.T, a offheap.Allocator, rng *rand.Rand, slot *atomic.Pointer[[]byte]) {
	b, err := a.Alloc(1+rng.IntN(16<<rng.IntN(13)), 0)
	if errors.Is(err, offheap.ErrOutOfMemory) {
		return
	} else if err != nil || bytes.Count(b, []byte{0}) != len(b) {
		t.Errorf("Alloc returned a nonzero block or an unexpected error: %v", err)
		return
	}
	b[0] = byte(1 + rng.IntN(255))
	for n := 1; n < len(b); n *= 2 {
		copy(b[n:], b[:n])
	}
	old := slot.Swap(&b)
	if old != nil {
		if bytes.Count(*old, (*old)[:1]) != len(*old) {
			t.Error("a live block was overwritten")
		}
		smaller, err := a.Realloc(*old, 1+len(*old)*rng.IntN(4)/4, 0)
		if err != nil {
			t.Errorf("Realloc to a smaller size: %v", err)
		} else {
			a.Free(smaller)
		}
	}
}

// Finalizers can free blocks during Close.
func TestFreesMayRaceWithClose(t *testing.T) {
	for range 20 {
		h := newHeap(t, 0)
		blocks := make([][]byte, 20_000)
		for i := range blocks {
			blocks[i] = must(h.AllocUninit(32, 0))
		}
		started := make(chan bool)
		var wg sync.WaitGroup
		wg.Go(func() {
			close(started)
			e := catchFreeError(func() {
				for _, b := range blocks {
					h.Free(b)
				}
			})
			if e != nil && e.Fault != offheap.FreeAfterClose {
				t.Error(e)
			}
		})
		<-started
		requireNoError(t, h.Close())
		wg.Wait()
	}
}

func TestAllocAndReallocMayRaceWithClose(t *testing.T) {
	for round := range 16 {
		h := newHeap(t, 0)
		size := []int{30 << 10, 2 << 20}[round%2]
		started := make(chan bool)
		var wg sync.WaitGroup
		wg.Go(func() {
			notifyStarted := sync.OnceFunc(func() { close(started) })
			var err error
			freeErr := catchFreeError(func() {
				for i := 0; err == nil; i++ {
					var b []byte
					b, err = h.Alloc(size, 0)
					if err == nil {
						b, err = h.Realloc(b, size/2, 0)
					}
					h.Free(b)
					if i == 3 {
						notifyStarted()
					}
				}
			})
			notifyStarted()
			if !errors.Is(err, offheap.ErrClosed) && (freeErr == nil || freeErr.Fault != offheap.FreeAfterClose) {
				t.Errorf("got the error %v and the panic %v", err, freeErr)
			}
		})
		<-started
		time.Sleep(200 * time.Microsecond) // so that the two goroutines run on different Ps
		requireNoError(t, h.Close())
		wg.Wait()
	}
}

// Trim or Close unmaps the block's chunk while other goroutines look the block up.
func TestOwnsAndADoubleFreeMayRaceWithUnmapping(t *testing.T) {
	for name, unmap := range map[string]func(*offheap.Heap){
		"Trim":  (*offheap.Heap).Trim,
		"Close": func(h *offheap.Heap) { requireNoError(t, h.Close()) },
	} {
		for range 5 {
			h := newHeap(t, 0)
			b := must(h.Alloc(3<<20, 0))
			h.Free(b)
			var done atomic.Bool
			var wg sync.WaitGroup
			for range 3 * runtime.GOMAXPROCS(0) {
				wg.Go(func() {
					for !done.Load() {
						if h.Owns(b) || catchFreeError(func() { h.Free(b) }) == nil { //offheap:ignore the test expects the panic
							t.Errorf("%s: a freed block is treated as live", name)
						}
					}
				})
			}
			time.Sleep(time.Millisecond)
			unmap(h)
			done.Store(true)
			wg.Wait()
		}
	}
}

// The other goroutine is nearly always preempted with the only P's cache acquired.
func TestContendedCacheCannotStarveTrim(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	h := newLeakCheckedHeap(t, 0)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	var wg sync.WaitGroup
	wg.Go(func() {
		var b []byte
		for ctx.Err() == nil {
			b = must(h.Realloc(must(h.Realloc(b, 4<<20, 0)), 28<<10, 0))
		}
		h.Free(b)
	})
	for range 15 {
		runtime.Gosched()
		h.Trim()
	}
	if ctx.Err() != nil {
		t.Error("Trim blocked until the other goroutine stopped")
	}
	cancel()
	wg.Wait()
}

func TestRaceDetectorChecksBlocks(t *testing.T) {
	if !race.Enabled {
		t.Skip("needs -race")
	}
	isChild, output, _ := startChildProcess(t)
	if !isChild {
		if !strings.Contains(output, "DATA RACE") {
			t.Errorf("no race was reported:\n%s", output)
		}
		return
	}
	b := must(newHeap(t, 0).Alloc(100, 0))
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			for range 1000 {
				b[0]++
			}
		})
	}
	wg.Wait()
}

// Only the heap's own synchronization orders these goroutines' writes.
func TestReuseIsNotReportedAsARace(t *testing.T) {
	h := newLeakCheckedHeap(t, 0)
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Go(func() {
			for i := range 500 {
				h.Free(touchPages(must(h.AllocUninit(blockSizes[(g+i)%5], 0))))
				runtime.Gosched()
			}
		})
	}
	for range 20 {
		h.Trim()
	}
	wg.Wait()
}
