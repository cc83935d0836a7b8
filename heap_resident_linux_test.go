//go:build !race

package offheap_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/internal/vmem"
)

const mib = 1 << 20

// countResidentBytes returns the resident bytes of the pages that b overlaps.
func countResidentBytes(b []byte) int {
	start := vmem.AlignDown(vmem.AddrOf(b), vmem.PageSize())
	return vmem.ResidentBytes(start, int(vmem.AlignUp(vmem.AddrOf(b).Add(len(b)), vmem.PageSize())-start))
}

// A chunkSet holds the base addresses of the 64 MiB chunks that contain the
// allocated blocks. Their residency, unlike the process's, does not include
// Go's heap.
type chunkSet map[vmem.Addr]bool

func (s chunkSet) add(b []byte) []byte {
	s[vmem.AlignDown(vmem.AddrOf(b), 64*mib)] = true
	return b
}

func (s chunkSet) sumResidentBytes() (total int) {
	for base := range s {
		total += vmem.ResidentBytes(base, 64*mib)
	}
	return total
}

func requireSmallOSPages(t *testing.T) {
	if vmem.PageSize() != 4096 {
		t.Skip("the expected sizes assume 4 KiB pages")
	}
}

func TestCachesOfManyProcessorsShareOneBound(t *testing.T) {
	const goroutineCount, limit = 64, 64 * mib
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(goroutineCount))
	for _, test := range []struct {
		name                         string
		minSize, maxSize, blockCount float64
		useLocals                    bool
	}{
		{"large blocks", 4 << 10, mib, 4, false},
		{"large blocks in Locals", 4 << 10, mib, 4, true},
		{"small blocks in Locals", 1 << 10, 32 << 10, 64, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHeap(t, limit)
			var peaks [goroutineCount]int64
			var wg sync.WaitGroup
			for g := range goroutineCount {
				var a offheap.UninitAllocator = h
				if test.useLocals {
					local := h.Local()
					defer local.Close()
					a = local
				}
				wg.Go(func() {
					rng, blocks := rand.New(rand.NewPCG(3, uint64(g))), make([][]byte, int(test.blockCount))
					for step := range 2000 {
						i := rng.IntN(len(blocks))
						a.Free(blocks[i])
						// A failure at the limit leaves the element nil.
						blocks[i], _ = a.AllocUninit(int(test.minSize*math.Pow(test.maxSize/test.minSize, rng.Float64())), 0)
						if step%200 == 199 {
							peaks[g] = max(peaks[g], h.Stats().Resident)
							runtime.Gosched()
						}
					}
				})
			}
			wg.Wait()
			for _, peak := range peaks {
				if peak >= 2*limit {
					t.Fatalf("%d MiB resident under a limit of %d MiB", peak/mib, limit/mib)
				}
			}
		})
	}
}

func TestIdlePagesAreReleasedWhenALimitedHeapGrows(t *testing.T) {
	const limit = 48 * mib
	h := newHeap(t, limit)
	first, second := must(h.Alloc(limit/2, 0)), must(h.Alloc(limit/2, 0))
	h.Free(first)
	h.Free(second)
	must(h.Alloc(limit, 0)) // an extent, which cannot reuse the chunk's pages
	if resident := h.Stats().Resident; resident > limit*3/2 {
		t.Errorf("%d MiB resident under a limit of %d MiB", resident/mib, limit/mib)
	}
}

// fragmentHeap allocates 8 MiB of blocks of size and frees 99% of them. It returns the
// rest, and the bytes in the pages that those overlap.
func fragmentHeap(h *offheap.Heap, chunks chunkSet, size int) (survivors [][]byte, livePageBytes int) {
	blocks := make([][]byte, 8*mib/size)
	for i := range blocks {
		blocks[i] = touchPages(chunks.add(must(h.Alloc(size, 0))))
		blocks[i][size-1] = 1
	}
	livePages, rng := map[vmem.Addr]bool{}, rand.New(rand.NewPCG(4, uint64(size)))
	for _, b := range blocks {
		if rng.IntN(100) > 0 {
			h.Free(b)
			continue
		}
		survivors = append(survivors, b)
		for page := vmem.AddrOf(b) / 4096; page <= vmem.AddrOf(b[size-1:])/4096; page++ {
			livePages[page] = true
		}
	}
	return survivors, len(livePages) * 4096
}

func TestTrimReleasesFreePagesInsideSlabs(t *testing.T) {
	requireSmallOSPages(t)
	for _, size := range []int{32, 240, 1024, 3840, 8192, 30 << 10} {
		h, chunks := newHeap(t, 32*mib), chunkSet{}
		survivors, livePageBytes := fragmentHeap(h, chunks, size)
		h.Trim()
		stats := h.Stats()
		if resident := chunks.sumResidentBytes(); resident > livePageBytes+int(stats.Overhead)+64<<10 {
			t.Errorf("size %d: %d bytes resident for %d in pages with live blocks", size, resident, livePageBytes)
		}
		if reported := stats.Live + stats.Slack; reported != int64(livePageBytes) {
			t.Errorf("size %d: Live + Slack = %d, expected %d", size, reported, livePageBytes)
		}
		fragmentHeap(h, chunks, size) // reuses the released pages
		for _, b := range survivors {
			if b[0] != 1 || b[size-1] != 1 {
				t.Fatalf("size %d: the contents of a live block changed", size)
			}
		}
	}
}

func TestScavengerReleasesFreePagesInsideSlabs(t *testing.T) {
	t.Parallel()
	requireSmallOSPages(t)
	h, chunks := newHeap(t, 0), chunkSet{}
	_, livePageBytes := fragmentHeap(h, chunks, 240)
	waitUntil(t, "the free pages are released", func() bool { return chunks.sumResidentBytes() < livePageBytes+mib })
}

func TestScatteredWritesMakeOnlyTheirPagesResident(t *testing.T) {
	const size, stride = 1 << 30, vmem.HugePageSize
	for name, allocate := range map[string]func(*offheap.Heap) []byte{
		"Alloc":       func(h *offheap.Heap) []byte { return must(h.Alloc(size, 0)) },
		"AllocUninit": func(h *offheap.Heap) []byte { return must(h.AllocUninit(size, 0)) },
		"Reserve":     func(h *offheap.Heap) []byte { return must(must(h.Reserve(size)).Grow(size)) },
		"Realloc of a full block": func(h *offheap.Heap) []byte {
			return must(h.Realloc(touchPages(must(h.Alloc(34*mib, 0))), size, 0))[34*mib:]
		},
		"Alloc of reused pages": func(h *offheap.Heap) []byte {
			h.Free(must(h.Alloc(30*mib, 0)))
			return must(h.Alloc(30*mib, 0))
		},
		"Alloc after dense growth": func(h *offheap.Heap) []byte {
			for range 72 {
				touchPages(must(h.Alloc(mib, 0)))
			}
			return must(h.Alloc(30*mib, 0))[stride:] // the first frame is shared with a dense block
		},
	} {
		t.Run(name, func(t *testing.T) {
			b, writeCount := allocate(newHeap(t, 0)), 0
			for i := 0; i < len(b); i += stride {
				b[i] = 1
				writeCount++
			}
			if resident := countResidentBytes(b); resident > (writeCount+2)*vmem.PageSize() {
				t.Errorf("%d bytes resident after %d writes", resident, writeCount)
			}
		})
	}
}

func TestHugePagesDoNotIncreaseResidentSize(t *testing.T) {
	requireSmallOSPages(t)
	h, chunks := newHeap(t, 0), chunkSet{}
	for size := 8 << 10; h.Used() < 96*mib; size = max(size*2%(512<<10), 8<<10) {
		touchPages(chunks.add(must(h.Alloc(size, 4096))))
		if size != 8<<10 {
			continue
		}
		if live, resident := int(h.Used()), chunks.sumResidentBytes(); resident > live+live/32+256<<10 {
			t.Fatalf("%d bytes resident for %d live", resident, live)
		}
	}
}

func readHugePageBytes() int { return readProcSize("/proc/self/smaps_rollup", "AnonHugePages") }

func TestDenseMemoryGetsHugePages(t *testing.T) {
	testenv.SkipUnderQEMU(t)
	setting, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	m := must(vmem.Reserve(vmem.HugePageSize, vmem.HugePageSize))
	defer func() { requireNoError(t, m.Unmap()) }()
	requireNoError(t, vmem.Commit(m.Base, m.Size))
	err := unix.Madvise(touchPages(m.Base.Bytes(m.Size)), unix.MADV_COLLAPSE)
	if err != nil || strings.Contains(string(setting), "[never]") {
		t.Skipf("transparent huge pages are unavailable: %v", err)
	}
	for _, test := range []struct{ blockSize, batchSize, total int }{
		{64 << 10, 1, 16 * mib}, {64 << 10, 1, 128 * mib}, {40 * mib, 1, 40 * mib}, {mib, 16, 16 * mib},
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			h, before := newHeap(t, 0), readHugePageBytes()
			batch := make([][]byte, test.batchSize) // allocated before any of it is written
			for range test.total / test.blockSize / test.batchSize {
				for i := range batch {
					batch[i] = must(h.Alloc(test.blockSize, 0))
				}
				for _, b := range batch {
					touchPages(b)
				}
			}
			waitUntil(t, "half of the heap is on huge pages", func() bool { return readHugePageBytes()-before >= test.total/2 })
		})
	}
}

func TestLockedMemoryIsCommittedOnDemandAndReleased(t *testing.T) {
	if !runInChildProcess(t) {
		return
	}
	if err := unix.Mlockall(unix.MCL_FUTURE); err != nil {
		t.Skipf("cannot lock memory: %v", err)
	}
	defer func() { requireNoError(t, unix.Munlockall()) }()
	h, chunks := newHeap(t, 0), chunkSet{}
	small, err := h.Alloc(100, 0)
	if errors.Is(err, unix.EAGAIN) {
		t.Skip("RLIMIT_MEMLOCK is too low")
	}
	requireNoError(t, err)
	touchPages(chunks.add(small))
	if resident := chunks.sumResidentBytes() + countResidentBytes(must(h.Alloc(64*mib, 0))); resident > mib {
		t.Errorf("%d bytes resident after one write", resident)
	}
	if locked := readProcSize("/proc/self/status", "VmLck"); locked < 128*mib {
		t.Errorf("only %d bytes of address space are locked", locked)
	}
	h.Free(touchPages(must(h.Alloc(8*mib, 0))))
	h.Trim()
	if resident := chunks.sumResidentBytes(); resident > mib {
		t.Errorf("%d bytes resident after Trim", resident)
	}
}
