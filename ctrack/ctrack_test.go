//go:build linux && amd64 && cgo && !asan && !msan

package ctrack_test

import (
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/offheap/offheap/ctrack"
	"github.com/offheap/offheap/ctrack/testdata/clib"
	"github.com/offheap/offheap/memstat"
	"github.com/offheap/offheap/profile"
)

const mib = 1 << 20

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func setSampleRate(t *testing.T, rate int64) {
	t.Helper()
	if err := ctrack.SetSampleRate(rate); err != nil {
		t.Fatal(err)
	}
	clib.AllocateAndFree(1000, 1000) // so that this thread's next sample is due at the new rate
	t.Cleanup(func() { _ = ctrack.SetSampleRate(512 << 10) })
}

// sumSamplesUnder sums the samples that have a frame whose name contains function.
func sumSamplesUnder(function string) (sum profile.Sample) {
	for _, s := range profile.Collect("malloc") {
		if slices.ContainsFunc(s.Stack, func(f profile.Frame) bool { return strings.Contains(f.Function, function) }) {
			sum.LiveBlocks += s.LiveBlocks
			sum.LiveBytes += s.LiveBytes
			sum.TotalBytes += s.TotalBytes
		}
	}
	return sum
}

func expectWithin(t *testing.T, name string, got, expected int64, tolerance float64) {
	t.Helper()
	if math.Abs(float64(got-expected)) > tolerance*float64(expected) {
		t.Errorf("%s = %d, expected %d within %.0f%%", name, got, expected, 100*tolerance)
	}
}

func TestSamplesAreUnbiasedBySize(t *testing.T) {
	if rate := must(ctrack.ReadStats()).SampleRate; rate != 512<<10 {
		t.Errorf("the default rate is %d", rate)
	}
	setSampleRate(t, 16<<10)
	for _, size := range []int{32, 1000, 8191, 8192, 20_000, 4 * mib} {
		before, n := must(ctrack.ReadStats()), 32*mib/size
		list := clib.NewList(n, size)
		got := sumSamplesUnder(t.Name())
		expectWithin(t, "the live bytes", got.LiveBytes, int64(n*size), 0.05)
		expectWithin(t, "the live blocks", got.LiveBlocks, int64(n), 0.05)
		expectWithin(t, "the growth of Bytes", must(ctrack.ReadStats()).Bytes-before.Bytes, int64(n*size), 0.05)
		list.Free()
		if live := sumSamplesUnder(t.Name()).LiveBytes; live != 0 {
			t.Errorf("%d bytes are live after the free", live)
		}
	}
}

func TestConcurrentAllocationsAreAllFreed(t *testing.T) {
	setSampleRate(t, 4<<10)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { clib.AllocateAndFree(100_000, 400) })
	}
	sumSamplesUnder(t.Name()) // reading concurrently must be safe
	wg.Wait()
	got := sumSamplesUnder(t.Name())
	expectWithin(t, "the bytes allocated", got.TotalBytes, 8*100_000*600, 0.05)
	if got.LiveBytes != 0 {
		t.Errorf("%d bytes are live", got.LiveBytes)
	}
}

func TestMappingsAreExact(t *testing.T) {
	before := must(ctrack.ReadStats()).MappedBytes
	unmap := clib.MapAnonymous(8 * mib)
	for _, step := range []struct{ offset, size, remaining int }{{0, 0, 8}, {2, 1, 7}, {0, 4, 4}, {0, 8, 0}} {
		unmap(step.offset*mib, step.size*mib)
		mapped, live := must(ctrack.ReadStats()).MappedBytes-before, sumSamplesUnder(t.Name()).LiveBytes
		if expected := int64(step.remaining * mib); mapped != expected || live != expected {
			t.Errorf("after %+v: %d bytes in the statistics and %d in the profile", step, mapped, live)
		}
	}
}

func TestAForkDoesNotChangeTheParentsRecords(t *testing.T) {
	list := clib.NewList(4, mib)
	defer list.Free()
	if status := list.FreeInChild(); status != 0 {
		t.Fatalf("the child's status is %#x", status)
	}
	expectWithin(t, "the live bytes", sumSamplesUnder(t.Name()).LiveBytes, 4*mib, 0)
}

func TestHandlerServesAProfile(t *testing.T) {
	defer clib.NewList(1, 3*mib).Free()
	w := httptest.NewRecorder()
	ctrack.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	for _, s := range must(pprof.Parse(w.Body)).Sample {
		if s.Value[3] == 3*mib && slices.ContainsFunc(s.Location, func(l *pprof.Location) bool {
			return strings.HasSuffix(l.Line[0].Function.Name, t.Name())
		}) {
			return
		}
	}
	t.Error("the profile lacks the block")
}

func TestHandlerServesText(t *testing.T) {
	defer clib.NewList(1, 3*mib).Free()
	w := httptest.NewRecorder()
	ctrack.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?debug=1", nil))
	if !strings.Contains(w.Body.String(), t.Name()) {
		t.Errorf("the text lacks the block's stack:\n%q", w.Body)
	}
}

func TestInvalidRatesAreRejected(t *testing.T) {
	for _, rate := range []int64{-1, 1, 1 << 40} {
		if ctrack.SetSampleRate(rate) == nil {
			t.Errorf("a rate of %d was accepted", rate)
		}
	}
}

func TestWhereDistinguishesInUseFromRetained(t *testing.T) {
	ctrack.Trim()
	start := must(memstat.Where())
	expectUsage := func(stage string, inUse, retained int64) {
		t.Helper()
		now := must(memstat.Where())
		for kind, expected := range map[memstat.PartKind]int64{memstat.CInUse: inUse * mib, memstat.CRetained: retained * mib} {
			if difference := now.Bytes(kind) - start.Bytes(kind) - expected; max(difference, -difference) > 6*mib {
				t.Errorf("%s: %q is off by %d:\n%v", stage, kind, difference, now)
			}
		}
	}

	// The separators stay live, so glibc cannot return the freed blocks between them to the OS.
	var bulk, separators []clib.List
	for range 48 {
		bulk, separators = append(bulk, clib.NewList(256, 4<<10)), append(separators, clib.NewList(2, 4<<10))
	}
	// The large ones cannot fit in any free space that earlier tests left in an arena.
	unmap, large, untouched := clib.MapAnonymous(16*mib), clib.NewList(1, 128*mib), clib.NewUntouchedList(200*mib)
	expectUsage("at first", 48+16+128, 0)

	unmap(0, 16*mib)
	for _, list := range append(bulk, large, untouched) {
		list.Free()
	}
	expectUsage("after the frees", 0, 48)
	if !ctrack.Trim() {
		t.Error("Trim returned nothing to the OS")
	}
	expectUsage("after Trim", 0, 0)
	for _, list := range separators {
		list.Free()
	}
}
