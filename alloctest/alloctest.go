// Package alloctest checks that an [offheap.Allocator] satisfies its contract,
// as [testing/fstest] does for a file system.
//
//	func TestMyAllocator(t *testing.T) {
//		if err := alloctest.TestAllocator(NewMyAllocator()); err != nil {
//			t.Fatal(err)
//		}
//	}
//
// It makes only correct calls, so it does not test how misuse is handled.
package alloctest

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/vmem"
)

// TestAllocator exercises a, and returns an error that lists each violation of the
// contract. It covers [offheap.UninitAllocator] and [offheap.Reserver] if a
// implements them.
//
// It uses a from several goroutines, has up to 16 MiB live at a time, allocates
// about 100 MiB in total, and frees every block. Each run makes the same calls.
func TestAllocator(a offheap.Allocator) error {
	var errs []error
	for _, test := range []struct {
		name string
		run  func(*tester)
	}{
		{"empty blocks", testEmpty},
		{"sizes", testSizes},
		{"alignment", testAlignment},
		{"resliced blocks", testResliced},
		{"Realloc", testRealloc},
		{"invalid requests", testInvalidRequests},
		{"concurrent use", testConcurrent},
		{"AllocUninit", testUninit},
		{"Reserve", testReserve},
	} {
		err := runTest(a, test.run)
		if err != nil {
			errs = append(errs, fmt.Errorf("alloctest: %s: %w", test.name, err))
		}
	}
	return errors.Join(errs...)
}

func testEmpty(t *tester) {
	t.Free(nil)
	t.Free([]byte{})
	t.Free(t.alloc(0, 0))
	t.Free(t.alloc(0, 4096))
	b := t.realloc(nil, 0, 0)
	b = t.realloc(b, 40, 0)
	b = t.realloc(b, 0, 0)
	t.Free(b)
	t.Free(t.realloc(nil, 40, 0))
}

// testedSizes are just below and above common size-class boundaries.
var testedSizes = []int{1, 7, 15, 16, 17, 100, 255, 257, 1000, 4095, 4096, 4097, 20_000, 32 << 10, 85_001, 1 << 20, 1<<20 + 1}

func testSizes(t *tester) {
	for range 2 { // the second round reuses memory that the first wrote to
		var blocks [][]byte
		for _, size := range testedSizes {
			blocks = append(blocks, t.alloc(size, 0), t.alloc(size, 0))
		}
		for _, b := range blocks {
			t.free(b)
		}
	}
}

func testAlignment(t *tester) {
	for align := 1; align <= 2<<20; align *= 2 {
		unaligned, small, large := t.alloc(1, 1), t.alloc(24, align), t.alloc(align+1, align)
		t.free(unaligned)
		t.free(t.realloc(small, 3000, align))
		t.free(large)
	}
	t.free(t.realloc(t.alloc(100, 0), 100, 8192))
}

func testResliced(t *tester) {
	for _, size := range []int{100, 200_000} {
		t.Free(t.alloc(size, 0)[:0])
		t.Free(t.alloc(size, 0)[:3])
		t.free(t.realloc(t.alloc(size, 0)[:3], 2*size, 0))
	}
}

func testRealloc(t *tester) {
	var b []byte
	for _, size := range testedSizes {
		b = t.realloc(b, size, 0)
		b = t.realloc(b, size-size/16-1, 0) // the truncated bytes must be zero after regrowth
		b = t.realloc(b, size, 0)
	}
	for i := range testedSizes {
		b = t.realloc(b, testedSizes[len(testedSizes)-1-i], 0)
	}
	t.free(b)
}

func testInvalidRequests(t *tester) {
	b := t.alloc(100, 0)
	for _, r := range []struct{ size, align int }{{-1, 0}, {8, 3}, {8, 48}, {8, -8}, {math.MaxInt, 0}, {1 << 60, 4096}} {
		_, allocErr := t.Alloc(r.size, r.align)
		_, reallocErr := t.Realloc(b, r.size, r.align)
		for call, err := range map[string]error{"Alloc": allocErr, "Realloc": reallocErr} {
			if err == nil {
				t.failf("%s of size %d and alignment %d returned no error", call, r.size, r.align)
			} else if r.size > 8 && !errors.Is(err, offheap.ErrOutOfMemory) {
				t.failf("%s of size %d and alignment %d returned %q, which does not wrap ErrOutOfMemory", call, r.size, r.align, err)
			}
		}
	}
	t.free(b)
}

// testConcurrent exchanges blocks through a table, so that most are resized and
// freed by a goroutine that did not allocate them.
func testConcurrent(t *tester) {
	const goroutineCount, stepCount = 4, 2000
	var (
		table [64]struct {
			sync.Mutex
			block []byte
		}
		errs [goroutineCount]error
		wg   sync.WaitGroup
	)
	exchangeBlocks := func(t *tester, rng *rand.Rand) {
		for range stepCount {
			size := 1 + rng.IntN(16<<rng.IntN(10))
			b, slot := t.alloc(size, 0), &table[rng.IntN(len(table))]
			slot.Lock()
			b, slot.block = slot.block, b
			slot.Unlock()
			if rng.IntN(4) == 0 {
				b = t.realloc(b, size, 0)
			}
			t.free(b)
		}
	}
	for g := range goroutineCount {
		wg.Go(func() {
			errs[g] = runTest(t.Allocator, func(t *tester) { exchangeBlocks(t, rand.New(rand.NewPCG(1, uint64(g)))) })
		})
	}
	wg.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		t.failf("%w", err)
	}
	for i := range table {
		t.free(table[i].block)
	}
}

func testUninit(t *tester) {
	a, ok := t.Allocator.(offheap.UninitAllocator)
	if !ok {
		return
	}
	for _, size := range append([]int{0}, testedSizes...) {
		b, err := a.AllocUninit(size, 64)
		t.checkSizeAndAlignment(fmt.Sprintf("AllocUninit(%d, 64)", size), b, err, size, 64)
		fillPattern(b)
		t.free(t.realloc(b, size+100, 64))
	}
}

func testReserve(t *tester) {
	a, ok := t.Allocator.(offheap.Reserver)
	if !ok {
		return
	}
	const capacity = 1 << 20
	r, err := a.Reserve(capacity)
	if errors.Is(err, errors.ErrUnsupported) { // from a wrapper whose parent is not a Reserver
		return
	} else if err != nil {
		t.failf("Reserve(%d): %w", capacity, err)
	}
	defer r.Free()
	var b []byte
	for _, size := range []int{1, 5000, 5000, 70_000, capacity} {
		call := fmt.Sprintf("Grow(%d)", size)
		grown, err := r.Grow(size)
		t.checkSizeAndAlignment(call, grown, err, size, vmem.PageSize())
		if b != nil && vmem.AddrOf(grown) != vmem.AddrOf(b) {
			t.failf("%s moved the block", call)
		}
		t.checkFilled(call, grown[:len(b)], vmem.AddrOf(b))
		t.checkZero(call, grown, len(b))
		b = fillPattern(grown)
	}
	if _, err := r.Grow(2 * capacity); err == nil {
		t.failf("Grow exceeded the capacity")
	}
}
