package offheap_test

import (
	"bytes"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/vmem"
)

// blockSizes has a size for each kind of block.
var blockSizes = []int{48, 5000, 40_000, 200_000, 3 << 20, 40 << 20}

func TestBlockIsIdentifiedByItsFirstByte(t *testing.T) {
	h := newLeakCheckedHeap(t, 0)
	for _, size := range blockSizes {
		h.Free(must(h.Alloc(size, 0))[:0])
		h.Free(must(h.Alloc(size, 0))[:3])
		b := must(h.Alloc(size, 0))
		if got, expected := h.Used(), h.SizeFor(size, 0); got != expected {
			t.Errorf("Used = %d, expected %d", got, expected)
		}
		if !h.Owns(b) || !h.Owns(b[:0]) || h.Owns(b[8:]) || h.Owns(nil) || h.Owns(make([]byte, size)) {
			t.Errorf("Owns is not true for exactly the start of a block of %d bytes", size)
		}
		h.Free(b)
		if h.Owns(b) {
			t.Errorf("the heap owns %d bytes that were freed", size)
		}
	}
}

func TestInvalidFreesPanicAndLeaveHeapUnchanged(t *testing.T) {
	h, other := newLeakCheckedHeap(t, 0), newHeap(t, 0)
	local := h.Local()
	defer local.Close()
	for _, size := range blockSizes {
		live, freed := must(h.Alloc(size, 0)), must(h.Alloc(size, 0))
		h.Free(freed)
		for name, c := range map[string]struct {
			b        []byte
			expected offheap.Fault
		}{
			"freed":           {freed, offheap.DoubleFree},
			"near the start":  {live[8:], offheap.InteriorFree},
			"at the end":      {live[size-1:], offheap.InteriorFree},
			"on Go's heap":    {make([]byte, 16), offheap.ForeignFree},
			"of another heap": {must(other.Alloc(size, 0)), offheap.ForeignFree},
		} {
			if name == "freed" && size > 32<<20 {
				continue // its mapping was unmapped, and the address may have been reused
			}
			for _, call := range []func(){
				func() { h.Free(c.b) },
				func() { local.Free(c.b) },
				func() { must(h.Realloc(c.b, 100, 0)) },
			} {
				if e := catchFreeError(call); e == nil || e.Fault != c.expected || !strings.Contains(e.Error(), `"test"`) {
					t.Errorf("%d bytes %s: got %v, expected fault %d", size, name, e, c.expected)
				}
			}
		}
		h.Free(live)
	}
}

func TestOutOfBoundsWritesCannotCorruptTheHeap(t *testing.T) {
	h := newLeakCheckedHeap(t, 0)
	var blocks [][]byte
	for range 2000 {
		blocks = append(blocks, must(h.Alloc(64, 0)))
	}
	for _, b := range blocks {
		h.Free(b)
		for i := range 128 { // a use after free and a buffer overflow
			vmem.AddrOf(b).Bytes(128)[i] = 0xff //offheap:ignore the test writes out of bounds on purpose
		}
	}
	requireNoError(t, h.Check())
}

func TestRoundingOverheadIsBounded(t *testing.T) {
	h := newHeap(t, 0)
	for size := 1; size < 100<<20; size += 1 + size/97 {
		if got := int(h.SizeFor(size, 0)); got < size || got-size >= max(16, size/8) {
			t.Fatalf("SizeFor(%d) = %d", size, got)
		}
	}
	for size := 16; size <= 1<<30; size *= 2 {
		if got := h.SizeFor(size, 0); got != int64(size) {
			t.Errorf("SizeFor(%d) = %d", size, got)
		}
	}
}

func TestReallocResizesInPlaceWhenPossible(t *testing.T) {
	for _, sizes := range [][]int{{100, 112, 97}, {40_000, 900_000, 20 << 20, 50_000}, {90 << 20, 40 << 20, 80 << 20}} {
		h := newLeakCheckedHeap(t, 0)
		b := must(h.Alloc(sizes[0], 0))
		first := &b[0]
		for _, size := range sizes[1:] {
			b = must(h.Realloc(b, size, 0))
			if &b[0] != first {
				t.Errorf("Realloc to %d bytes moved the block", size)
			}
		}
		requireNoError(t, h.Check())
		must(h.Realloc(b, 0, 0))
	}
}

func TestBlocksThatAreGrownAndFreedAreReused(t *testing.T) {
	h := newLeakCheckedHeap(t, 0)
	local := h.Local()
	defer local.Close()
	for range 1000 {
		local.Free(must(local.Realloc(must(local.AllocUninit(32<<10, 0)), 64<<10, 0)))
	}
	if s := h.Stats(); s.Resident > 1<<20 {
		t.Errorf("%d bytes are resident for one block at a time", s.Resident)
	}
}

func TestLastBlockFreedIsReusedFirstWithoutSystemCalls(t *testing.T) {
	h := newLeakCheckedHeap(t, 0)
	local := h.Local() // so that moving to another P does not change the order
	defer local.Close()
	blocks := make([][]byte, 300)
	for i := range blocks {
		blocks[i] = must(local.AllocUninit(256<<10, 0))
	}
	defer failSystemCalls(func(int) bool { return true })()
	for _, b := range blocks {
		local.Free(b)
	}
	for i := range 32 {
		b := must(local.AllocUninit(256<<10, 0))
		defer local.Free(b)
		if &b[0] != &blocks[len(blocks)-1-i][0] {
			t.Fatalf("block %d is not the one that was freed last", i)
		}
	}
}

func TestStatsDistinguishALeakFromFragmentation(t *testing.T) {
	const n, size = 10_000, 1024
	h := newHeap(t, 64<<20)
	blocks := make([][]byte, n)
	for i := range blocks {
		blocks[i] = must(h.Alloc(size, 0))
	}
	must(h.Alloc(2<<20, 0))
	if s := h.Stats(); s.Live != n*size+2<<20 || s.Blocks != n+1 || s.Slack > s.Live/20 || s.Limit != 64<<20 {
		t.Errorf("with every block live: %+v", s)
	}
	for i, b := range blocks {
		if i%4 != 0 {
			h.Free(b)
		}
	}
	h.Trim()
	s := h.Stats()
	if len(s.Classes) != 1 || s.Classes[0].Size != size || s.Classes[0].Blocks != n/4 || s.Classes[0].Free < n/2 ||
		s.Slack > s.Classes[0].Free*size || s.Slack < n/2*size || s.Resident > s.Reserved {
		t.Errorf("with one block in four live: %+v", s)
	}
}

func TestScavengerReleasesFreeMemory(t *testing.T) {
	t.Parallel()
	h, rng := newHeap(t, 0), rand.New(rand.NewPCG(1, 1))
	blocks := make([][]byte, 20_000)
	for i := range blocks {
		blocks[i] = must(h.Alloc(1+rng.IntN(16<<rng.IntN(13)), 0))
	}
	peak := h.Stats().Resident
	for _, i := range rng.Perm(len(blocks)) {
		h.Free(blocks[i])
	}
	waitUntil(t, "the memory is released", func() bool { return h.Stats().Resident < peak/20 })
}

func TestTrimReleasesAllFreeMemory(t *testing.T) {
	h := newHeap(t, 0)
	for _, size := range blockSizes {
		h.Free(must(h.Alloc(size, 0)))
	}
	h.Trim()
	if s := h.Stats(); s.Resident != 0 || s.Reserved != 0 {
		t.Errorf("after Trim: %+v", s)
	}
}

func TestClosedHeapRejectsCalls(t *testing.T) {
	h := newHeap(t, 0)
	local, r := h.Local(), must(h.Reserve(1<<20))
	b := must(local.Alloc(100, 0))
	h.Free(must(h.Alloc(100, 0)))
	requireNoError(t, h.Close())

	for _, a := range []offheap.Allocator{h, local, h.Local()} {
		if _, err := a.Alloc(100, 0); !errors.Is(err, offheap.ErrClosed) {
			t.Errorf("Alloc returned %v", err)
		}
		if e := catchFreeError(func() { a.Free(b) }); e == nil || e.Fault != offheap.FreeAfterClose {
			t.Errorf("Free returned %v", e)
		}
	}
	if _, err := r.Grow(1); !errors.Is(err, offheap.ErrClosed) {
		t.Errorf("Grow returned %v", err)
	}
	local.Close()
	h.Trim()
	if s := h.Stats(); s.Live != 0 || s.Blocks != 0 || s.Reserved != 0 || h.Owns(b) {
		t.Errorf("after Close: %+v", s)
	}
}

// A channelWriter sends each write to a channel.
type channelWriter chan string

func (w channelWriter) Write(p []byte) (int, error) {
	w <- string(p)
	return len(p), nil
}

func TestUnreachableHeapIsReportedAndItsBlocksStayValid(t *testing.T) {
	reports := make(channelWriter, 16)
	log.SetOutput(reports) // where slog writes by default
	defer log.SetOutput(os.Stderr)

	must(offheap.NewHeap(offheap.Options{Name: "empty"}))
	b := must(must(offheap.NewHeap(offheap.Options{Name: "unclosed"})).Alloc(1000, 0))
	b[999] = 7
	waitUntil(t, "a warning is logged", func() bool { runtime.GC(); return len(reports) > 0 })
	report := <-reports
	if !strings.Contains(report, "heap=unclosed bytes=1024") {
		t.Errorf("the report is %q", report)
	}
	if b[999] != 7 {
		t.Error("the block has changed")
	}
}

func TestUnreachableLocalIsFlushed(t *testing.T) {
	h := newHeap(t, 0)
	h.Free(must(h.Local().Alloc(100, 0)))
	waitUntil(t, "the heap is empty", func() bool { runtime.GC(); h.Trim(); return h.Stats().Resident == 0 })
}

func TestHeapIsRegisteredUntilItCloses(t *testing.T) {
	findStats := func() (stats registry.Stats) {
		for _, s := range registry.All() {
			if got := s.Stats(registry.Full); got.Name == "registered" {
				stats = got
			}
		}
		return stats
	}
	h := must(offheap.NewHeap(offheap.Options{Name: "registered", Limit: 1000}))
	must(h.Alloc(64, 0))
	if stats := findStats(); stats.Kind != registry.Allocator || stats.Live != 64 || stats.Limit != 1000 || len(stats.Classes) != 1 {
		t.Errorf("stats = %+v", stats)
	}
	requireNoError(t, h.Close())
	if findStats().Name != "" {
		t.Error("a closed heap is still registered")
	}
}

func TestPackageFunctionsUseDefaultAllocator(t *testing.T) {
	h, original := newLeakCheckedHeap(t, 0), offheap.Default()
	if offheap.SetDefault(h) != original {
		t.Error("SetDefault did not return the previous allocator")
	}
	b := must(offheap.Realloc(must(offheap.Alloc(10, 0)), 1000, 0))
	if !h.Owns(b) {
		t.Error("the block does not belong to the new default allocator")
	}
	offheap.Free(b)
	offheap.SetDefault(nil)
	if offheap.Default() != original {
		t.Error("SetDefault(nil) did not restore the original allocator")
	}
}

func TestHugeBlockIsZeroWhenItIsReused(t *testing.T) {
	h := newLeakCheckedHeap(t, 0)
	for _, size := range []int{36<<20 + 1, 38 << 20, 33 << 20, 37 << 20} {
		b := must(h.Alloc(size, 0))
		if bytes.Count(b, []byte{0}) != size {
			t.Errorf("a block of %d bytes is not zero", size)
		}
		h.Free(touchPages(b))
		requireNoError(t, h.Check())
	}
	h.Trim()
	if h.Stats().Reserved != 0 {
		t.Errorf("after Trim: %+v", h.Stats())
	}
}
