package offheap_test

import (
	"bytes"
	"errors"
	"testing"
	"unsafe"

	"github.com/offheap/offheap"
)

func newArena(t *testing.T, parent offheap.Allocator) *offheap.Arena {
	a := offheap.NewArena(parent)
	t.Cleanup(func() { requireNoError(t, a.Close()) })
	return a
}

func TestArenaAlignsAValueAfterAByte(t *testing.T) {
	for _, parent := range []offheap.Allocator{nil, offheap.GoHeap{}} {
		a := newArena(t, parent)
		must(a.Alloc(1, 1))
		p := must(offheap.New[struct{ n int64 }](a))
		p.n++
		if uintptr(unsafe.Pointer(p))%unsafe.Alignof(*p) != 0 {
			t.Errorf("the value at %p is misaligned", p)
		}
	}
}

func TestResetReusesChunksAndFreesUnusedOnes(t *testing.T) {
	h := newLeakCheckedHeap(t, 0)
	a := newArena(t, h)
	allocateAndReset := func(blockCount int) (retained int64) {
		for i := range blockCount {
			b := must(a.Alloc(100+i%100*2000, 0))
			if bytes.Count(b, []byte{0}) != len(b) {
				t.Fatal("a block is not zero")
			}
			touchPages(b)
		}
		if a.Used() < int64(100*blockCount) {
			t.Errorf("Used = %d after %d blocks", a.Used(), blockCount)
		}
		a.Reset()
		if a.Used() != 0 {
			t.Errorf("Used = %d after Reset", a.Used())
		}
		return h.Used()
	}
	first, second, small := allocateAndReset(200), allocateAndReset(200), allocateAndReset(1)
	if second != first || small > 4096 {
		t.Errorf("the arena retained %d, %d and then %d bytes", first, second, small)
	}
}

func TestArenaGrowsItsNewestBlockInPlace(t *testing.T) {
	a := newArena(t, nil)
	b := must(a.Alloc(10, 0))
	grown := must(a.Realloc(b, 1000, 0))
	if &grown[0] != &b[0] {
		t.Error("the block moved")
	}
}

func TestArenaFillsParentLimit(t *testing.T) {
	const limit = 3 << 20
	a := newArena(t, newLeakCheckedHeap(t, limit))
	var err error
	for err == nil {
		_, err = a.Alloc(100, 0)
	}
	if !errors.Is(err, offheap.ErrOutOfMemory) || a.Used() < limit*9/10 {
		t.Errorf("after %d bytes: %v", a.Used(), err)
	}
	requireNoError(t, a.Close())
	if _, err := a.Alloc(1, 0); !errors.Is(err, offheap.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestArenaFreesRetainedChunksForALargeBlock(t *testing.T) {
	const limit = 4 << 20
	a := newArena(t, newLeakCheckedHeap(t, limit))
	for a.Used() < limit/2 {
		must(a.Alloc(1000, 0))
	}
	a.Reset()
	_, err := a.Alloc(limit, 0)
	requireNoError(t, err)
}
