//go:build !race

package offheap_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/vmem"
)

// readProcSize returns the field name, such as VmRSS, of a /proc file, in bytes.
func readProcSize(path, name string) (bytes int) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(path))), name+":")
	must(fmt.Sscan(rest, &bytes))
	return bytes << 10
}

func TestHolesDoNotExhaustMappings(t *testing.T) {
	if testing.Short() {
		t.Skip("needs 28 GiB of address space")
	}
	h := newHeap(t, 0)
	blocks := make([][]byte, 200_000)
	for i := range blocks {
		var err error
		blocks[i], err = h.Alloc(130<<10, 0)
		if err != nil {
			t.Skipf("this system does not overcommit: %v", err)
		}
	}
	for i := 0; i < len(blocks); i += 2 {
		h.Free(blocks[i])
	}
	h.Trim()
	if n := bytes.Count(must(os.ReadFile("/proc/self/maps")), []byte("\n")); n > 4000 {
		t.Errorf("the process has %d mappings", n)
	}
}

// Go's runtime crashes if it cannot create a mapping.
func TestMappingCountStaysBelowTheKernelLimit(t *testing.T) {
	var maxMapCount int
	must(fmt.Sscan(string(must(os.ReadFile("/proc/sys/vm/max_map_count"))), &maxMapCount))
	if maxMapCount > 1<<17 {
		t.Skip("vm.max_map_count is too high to reach quickly")
	}
	for range 2 { // closing the first heap frees its mappings for the second
		h, reservationCount := newHeap(t, 0), 0
		r, err := h.Reserve(1 << 20)
		for ; err == nil; r, err = h.Reserve(1 << 20) {
			must(r.Grow(1))
			reservationCount++
		}
		mappingCount := bytes.Count(must(os.ReadFile("/proc/self/maps")), []byte("\n"))
		requireNoError(t, h.Close())
		if !errors.Is(err, offheap.ErrOutOfMemory) || reservationCount < maxMapCount/4 || mappingCount > maxMapCount-1000 {
			t.Errorf("%d reservations used %d of %d mappings; the last error was %v", reservationCount, mappingCount, maxMapCount, err)
		}
	}
}

func TestClosedHeapsLeaveNothingResident(t *testing.T) {
	const roundCount, heapSize = 50, 8 << 20
	before := readProcSize("/proc/self/status", "VmRSS")
	for range roundCount {
		h := must(offheap.NewHeap(offheap.Options{Limit: heapSize}))
		for b, err := h.Alloc(3000, 0); err == nil; b, err = h.Alloc(3000, 0) {
			touchPages(b)
		}
		requireNoError(t, h.Close())
	}
	if after := readProcSize("/proc/self/status", "VmRSS"); after > before+roundCount*heapSize/5 {
		t.Errorf("the resident size grew from %d to %d", before, after)
	}
}

func TestOnlyTouchedPagesBecomeResident(t *testing.T) {
	const size = 1 << 20
	h, resident := newHeap(t, 0), 0
	blocks := make([][]byte, 100)
	for i := range blocks {
		blocks[i] = must(h.Alloc(size, 0))
		blocks[i][0] = 1
	}
	for _, b := range blocks {
		resident += vmem.ResidentBytes(vmem.AlignUp(vmem.AddrOf(b), vmem.PageSize()), size/2)
	}
	if resident == 0 || resident > len(blocks)*size/8 {
		t.Errorf("%d bytes are resident for %d that were written", resident, len(blocks))
	}
}

// This test sets RLIMIT_AS, as ulimit -v does.
func TestAddressSpaceLimitIsAnError(t *testing.T) {
	if !runInChildProcess(t) {
		return
	}
	h := newLeakCheckedHeap(t, 0)
	blocks := make([][]byte, 0, 1<<16)
	virtualSize := readProcSize("/proc/self/status", "VmSize")
	var limit unix.Rlimit
	requireNoError(t, unix.Getrlimit(unix.RLIMIT_AS, &limit))
	requireNoError(t, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: uint64(virtualSize) + 1<<30, Max: limit.Max}))
	defer func() { requireNoError(t, unix.Setrlimit(unix.RLIMIT_AS, &limit)) }()

	// Each size needs the address space that the previous one left idle.
	for _, size := range []int{100_000, 300 << 20, 3 << 20, 100_000} {
		b, err := h.Alloc(size, 0)
		for ; err == nil; b, err = h.Alloc(size, 0) {
			blocks = append(blocks, b)
		}
		if !errors.Is(err, offheap.ErrOutOfMemory) || !errors.Is(err, unix.ENOMEM) || h.Used() < 512<<20 {
			t.Errorf("blocks of %d bytes: got %v, expected ErrOutOfMemory and ENOMEM after at least 512 MiB", size, err)
		}
		for _, b := range blocks {
			h.Free(b)
		}
		blocks = blocks[:0]
	}
}

// runInChildProcess returns true in a child process that runs only the calling
// test. In the parent it reports the child's result, and returns false.
func runInChildProcess(t *testing.T) (isChild bool) {
	isChild, output, err := startChildProcess(t)
	if err != nil {
		t.Errorf("%v:\n%s", err, output)
	} else if strings.Contains(output, "--- SKIP") {
		t.Skip(output)
	}
	return isChild
}
