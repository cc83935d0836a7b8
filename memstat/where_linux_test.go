package memstat_test

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/registry/registrytest"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug"
	"github.com/offheap/offheap/memstat"
)

const (
	mib       = 1 << 20
	tolerance = 8 * mib
)

func measureSplit(t *testing.T) memstat.Split {
	t.Helper()
	split, err := memstat.Where()
	requireNoError(t, err)
	var sum int64
	for _, p := range split.Parts {
		if p.Bytes < 0 {
			t.Errorf("%s is negative", p.Label())
		}
		sum += p.Bytes
	}
	if sum != split.Resident || sum == 0 {
		t.Fatalf("the parts add up to %d, not %d:\n%v", sum, split.Resident, split)
	}
	return split
}

func checkGrowth(t *testing.T, before, after memstat.Split, kind memstat.PartKind, expected int64) {
	t.Helper()
	if got := after.Bytes(kind) - before.Bytes(kind); got < expected-tolerance || got > expected+tolerance {
		t.Errorf("%q grew by %d, expected about %d; before:\n%vafter:\n%v", kind, got, expected, before, after)
	}
}

func checkHeapPart(t *testing.T, split memstat.Split, name string, expected int64) {
	t.Helper()
	if os.Getpagesize() != 4*1024 { // the emulator passes on the host's /proc/self/pagemap, which has other indexes
		testenv.SkipUnderQEMU(t)
	}
	i := slices.IndexFunc(split.Parts, func(p memstat.Part) bool { return p.Name == name })
	if i < 0 || split.Parts[i].Bytes < expected-tolerance || split.Parts[i].Bytes > expected+tolerance {
		t.Errorf("expected about %d MiB in the heap %q:\n%v", expected/mib, name, split)
	}
}

func touchPages(b []byte) []byte {
	for i := 0; i < len(b); i += os.Getpagesize() {
		b[i] = 1
	}
	return b
}

// mapPages returns resident memory that no heap owns, like C's.
func mapPages(t *testing.T, size int) []byte {
	t.Helper()
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_POPULATE)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, unix.Munmap(b)) })
	return b
}

func TestWhereTracksGoHeap(t *testing.T) {
	const size = 64 * mib
	debug.FreeOSMemory()
	before := measureSplit(t)
	data := bytes.Repeat([]byte{1}, size)
	checkGrowth(t, before, measureSplit(t), memstat.GoHeap, size)
	runtime.KeepAlive(data)

	debug.FreeOSMemory()
	after := measureSplit(t)
	checkGrowth(t, before, after, memstat.GoHeap, 0)
	checkGrowth(t, before, after, memstat.GoHeapIdle, 0)
}

func TestWhereNamesEachHeap(t *testing.T) {
	const size, blockSize = 48 * mib, 4096
	before := measureSplit(t)
	heap := newHeap(t, offheap.Options{Name: "pages"})
	for range size / blockSize {
		allocateBlock(t, heap, blockSize)[0] = 1
	}
	after := measureSplit(t)
	checkHeapPart(t, after, "pages", size)
	// The total may grow by less, because the scavenger shrinks the heaps of earlier tests.
	if growth := after.Bytes(memstat.OffHeap) - before.Bytes(memstat.OffHeap); growth > size+tolerance {
		t.Errorf("the heap is counted twice:\n%v", after)
	}
	checkGrowth(t, before, after, memstat.GoHeap, 0)
	if !strings.Contains(after.String(), `offheap "pages"`) {
		t.Errorf("the heap is not named:\n%v", after)
	}
}

func TestWhereCountsOnlyWrittenPages(t *testing.T) {
	touchPages(allocateBlock(t, newHeap(t, offheap.Options{Name: "sparse"}), 256*mib)[:16*mib])
	touchPages(allocateBlock(t, newHeap(t, offheap.Options{Name: "dense"}), 150*mib))
	split := measureSplit(t)
	checkHeapPart(t, split, "sparse", 16*mib)
	checkHeapPart(t, split, "dense", 150*mib)
}

// The heap's pages map the kernel's zero page, in a mapping whose other half is resident.
func TestWhereDoesNotCountPagesThatWereOnlyRead(t *testing.T) {
	const name = "read only"
	pages := mapPages(t, 64*mib)[:32*mib]
	requireNoError(t, unix.Madvise(pages, unix.MADV_DONTNEED))
	if bytes.IndexByte(pages, 1) >= 0 {
		t.Fatal("released pages are not zero")
	}
	owner := &registry.Range{Start: vmem.AddrOf(pages), Size: len(pages)}
	defer runtime.KeepAlive(owner)
	defer registry.Register(owner, registry.Hooks[registry.Range]{
		Stats:  func(*registry.Range, registry.Detail) registry.Stats { return registry.Stats{Name: name} },
		Ranges: func(r *registry.Range) []registry.Range { return []registry.Range{*r} },
	}).Unregister()
	checkHeapPart(t, measureSplit(t), name, 0)
}

func TestWhereNamesCollectedHeaps(t *testing.T) {
	const size = 32 * mib
	for name, allocator := range map[string]offheap.Allocator{
		"shared allocator": nil,
		"own allocator":    newHeap(t, offheap.Options{Name: "parent"}),
		"debugger":         memdebug.New(newHeap(t, offheap.Options{}), memdebug.Options{}),
		"Go's heap":        offheap.GoHeap{},
	} {
		t.Run(name, func(t *testing.T) {
			debug.FreeOSMemory()
			before := measureSplit(t)
			heap, err := gc.NewHeap(gc.Options{Name: name, Allocator: allocator})
			requireNoError(t, err)
			defer heap.Close()
			requireNoError(t, heap.Write(func(s *gc.Scope) error {
				touchPages(gc.MakeFixedSlice[byte](s, size).Edit(s))
				return nil
			}))
			after := measureSplit(t)
			checkHeapPart(t, after, name, size)
			if growth := after.Bytes(memstat.OffHeap) - before.Bytes(memstat.OffHeap); growth > size+tolerance {
				t.Errorf("the heap is counted twice:\n%v", after)
			}
			checkGrowth(t, before, after, memstat.GoHeap, 0)
		})
	}
}

func TestCacheAppearsInWhereAndMetrics(t *testing.T) {
	const entryCount, valueSize = 32 << 10, 1 << 10
	name := registrytest.NewName()
	c, err := cache.New(cache.Options{Name: name, Limit: 256 * mib})
	requireNoError(t, err)
	defer c.Close()
	value := bytes.Repeat([]byte{1}, valueSize)
	for i := range entryCount {
		requireNoError(t, c.Set(fmt.Sprint(i), value))
	}
	checkHeapPart(t, measureSplit(t), name, entryCount*valueSize)

	for _, key := range []string{"1", "2", "absent"} {
		c.Get(nil, key)
	}
	requireNoError(t, c.Close())
	requireMetric(t, 2, "cache.hits", name)
	requireMetric(t, 1, "cache.misses", name)
}

func TestWhereSeparatesLazilyFreedPages(t *testing.T) {
	testenv.SkipUnderQEMU(t)
	const size = 64 * mib
	debug.FreeOSMemory()
	before := measureSplit(t)
	requireNoError(t, unix.Madvise(mapPages(t, size), unix.MADV_FREE))
	checkGrowth(t, before, measureSplit(t), memstat.Reclaimable, size)
}

func ExampleWhere() {
	split, err := memstat.Where()
	if err != nil {
		fmt.Println(err)
		return
	}
	// fmt.Print(split) prints the whole table.
	fmt.Println(split.Parts[0].Label(), split.Bytes(memstat.GoHeap) < split.Resident)
	// Output: Go heap, in use true
}
