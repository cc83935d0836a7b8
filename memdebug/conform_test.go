package memdebug_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/alloctest"
	"github.com/offheap/offheap/internal/race"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug"
)

func TestConformance(t *testing.T) {
	for name, o := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHeap(t, 0)
			d := memdebug.New(h, o)
			if err := alloctest.TestAllocator(d); err != nil {
				t.Error(err)
			}
			requireCleanClose(t, d)
			if s := d.Stats(); s.Blocks != 0 || s.Bytes != 0 || s.PeakBytes == 0 || h.Used() != 0 {
				t.Errorf("%+v, and the parent has %d bytes", s, h.Used())
			}
		})
	}
}

func TestOtherParents(t *testing.T) {
	inner := memdebug.ForTest(t)
	for name, parent := range map[string]offheap.Allocator{"Go's heap": offheap.GoHeap{}, "a debugger": inner} {
		t.Run(name, func(t *testing.T) {
			if err := alloctest.TestAllocator(memdebug.NewForTest(t, parent, memdebug.AllChecks())); err != nil {
				t.Error(err)
			}
		})
	}
}

// TestValidCallsMatchModel runs random valid calls and compares Stats with a model.
func TestValidCallsMatchModel(t *testing.T) {
	for name, o := range modes {
		t.Run(name, rapid.MakeCheck(func(rt *rapid.T) {
			h := must(offheap.NewHeap(offheap.Options{}))
			defer h.Close()
			d := memdebug.New(h, o)
			var blocks [8][]byte
			var expected memdebug.Stats

			for range rapid.IntRange(0, 40).Draw(rt, "calls") {
				b := &blocks[rapid.IntRange(0, len(blocks)-1).Draw(rt, "block")]
				size := rapid.IntRange(0, 9000).Draw(rt, "size")
				align := rapid.SampledFrom([]int{0, 1, 8, 64, 8192}).Draw(rt, "align")
				expected.Blocks += int64(min(size, 1) - min(len(*b), 1))
				expected.Bytes += int64(size - len(*b))
				expected.TotalBlocks += int64(min(size, 1))
				expected.TotalBytes += int64(size)
				expected.PeakBytes = max(expected.PeakBytes, expected.Bytes)

				if rapid.Bool().Draw(rt, "resize") {
					*b = must(d.Realloc(*b, size, align))
				} else {
					d.Free((*b)[:0])
					*b = must(d.AllocUninit(size, align))
				}
				copy(*b, bytes.Repeat([]byte{1}, size))

				got := d.Stats()
				expected.Overhead, expected.TotalOverhead = got.Overhead, got.TotalOverhead
				if o.SampleRate == 0 && got != expected || got.Overhead <= 0 || got.Overhead > got.TotalOverhead {
					rt.Fatalf("got %+v, expected %+v", got, expected)
				}
			}

			if err := d.Check(); err != nil {
				rt.Fatal(err)
			}
			for _, b := range blocks {
				if err := d.CheckBlock(b); err != nil {
					rt.Fatal(err)
				}
				d.Free(b)
			}
			if err := d.Close(); err != nil || h.Used() != 0 {
				rt.Fatalf("Close returned %v, and the parent has %d bytes", err, h.Used())
			}
		}))
	}
}

func TestManyBlocks(t *testing.T) {
	const n = 1_000_000 // enough for every table to be dense, and to shrink again
	if testing.Short() || race.Enabled {
		t.Skip("slow")
	}
	d := memdebug.New(newHeap(t, 0), memdebug.Options{Track: true})
	blocks := make([][]byte, n)
	for i := range blocks {
		blocks[i] = must(d.Alloc(16, 0))
	}
	// The addresses determine when each table grows. Immediately after it grows, a
	// table has 30.4 bytes per block plus 96 KiB.
	if s := d.Stats(); s.Blocks != n || s.Overhead > 37*n {
		t.Errorf("%+v", s)
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(n, func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
	for _, b := range blocks {
		d.Free(b)
	}
	if s := d.Stats(); s.Overhead > 10*n {
		t.Errorf("the tables did not shrink: %+v", s)
	}
	requireCleanClose(t, d)
}

// In TestParallelStats each round ends with every block live, so the peak is known.
func TestParallelStats(t *testing.T) {
	const goroutineCount, blocksPerGoroutine, roundCount = 4, 2000, 5
	d := memdebug.New(newHeap(t, 0), memdebug.Options{Fences: true, Quarantine: 1 << 16})
	var blocks [goroutineCount][blocksPerGoroutine][]byte
	forEachInParallel := func(f func(b *[]byte)) {
		var wg sync.WaitGroup
		for g := range blocks {
			wg.Go(func() {
				for i := range blocks[g] {
					f(&blocks[g][i])
				}
			})
		}
		wg.Wait()
	}
	for range roundCount {
		forEachInParallel(func(b *[]byte) { *b = must(d.Alloc(10, 0)) })
		mark := d.Mark()
		forEachInParallel(func(b *[]byte) { *b = must(d.Realloc(*b, 5, 0)) })
		if got := d.Since(mark).Stats.Blocks; got != goroutineCount*blocksPerGoroutine {
			t.Errorf("%d blocks since the mark", got)
		}
		if got := d.Since(d.Mark()).Stats.Blocks; got != 0 {
			t.Errorf("%d blocks since a new mark", got)
		}
		forEachInParallel(func(b *[]byte) { d.Free(*b) })
	}
	if s := d.Stats(); s.PeakBytes != goroutineCount*blocksPerGoroutine*10 || s.TotalBlocks != 2*goroutineCount*blocksPerGoroutine*roundCount || s.Bytes != 0 {
		t.Errorf("%+v", s)
	}
	requireCleanClose(t, d)
}

func TestLimitIgnoresQuarantine(t *testing.T) {
	rareSampling := memdebug.Options{SampleRate: 1 << 20, Quarantine: 16 << 20}
	for name, o := range map[string]memdebug.Options{"all": modes["all"], "guard": modes["guard"], "sampled": rareSampling} {
		d := memdebug.New(newHeap(t, 1<<20), o)
		for range 50 {
			d.Free(must(d.Alloc(400<<10, 0)))
		}
		b := must(d.Alloc(400<<10, 0))
		if _, err := d.Realloc(b, 2<<20, 0); !errors.Is(err, offheap.ErrOutOfMemory) {
			t.Errorf("%s: a request over the limit returned %v", name, err)
		}
		d.Free(b)
		requireCleanClose(t, d)
	}
}

func TestQuarantineIsBounded(t *testing.T) {
	const size = 1 << 20
	h := newHeap(t, 0)
	d := memdebug.New(h, memdebug.Options{Quarantine: size})
	for range 20_000 {
		d.Free(must(d.Alloc(256, 0)))
	}
	d.Free(must(d.Alloc(2*size, 0)))
	if usedBytes := h.Used(); usedBytes < size || usedBytes > size*9/8 {
		t.Errorf("a quarantine of %d uses %d", size, usedBytes)
	}
	requireCleanClose(t, d)
}

// TestMappingFailure fails every mapping, while the parent needs none.
func TestMappingFailure(t *testing.T) {
	d := memdebug.New(offheap.GoHeap{}, memdebug.Options{Track: true})
	guarded := memdebug.New(offheap.GoHeap{}, memdebug.Options{Guard: 1})
	restore := vmem.InjectFaults(func(string) error { return errors.New("injected failure") })
	_, guardErr := guarded.Alloc(1, 0)
	var blocks [][]byte
	var err error
	for err == nil && len(blocks) < 1<<20 {
		var b []byte
		b, err = d.Alloc(1, 0)
		blocks = append(blocks, b)
	}
	for i := range min(len(blocks)-1, 1000) { // some of these hash to a full table
		blocks[i] = must(d.Realloc(blocks[i], 40, 0))
	}
	restore()

	if !errors.Is(err, offheap.ErrOutOfMemory) || !errors.Is(guardErr, offheap.ErrOutOfMemory) {
		t.Errorf("got %v and %v", err, guardErr)
	}
	for _, b := range blocks {
		d.Free(b)
	}
	requireCleanClose(t, d)
	requireCleanClose(t, guarded)
}

func TestInvalidOptions(t *testing.T) {
	for _, o := range []memdebug.Options{{Depth: memdebug.MaxDepth + 1}, {Quarantine: -1}, {FailRate: math.NaN()}} {
		func() {
			defer func() {
				if err, _ := recover().(error); !errors.Is(err, offheap.ErrInvalid) {
					t.Errorf("%+v returned %v", o, err)
				}
			}()
			memdebug.New(nil, o)
		}()
	}
}
