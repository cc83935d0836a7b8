package memdebug_test

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/memdebug"
)

func TestTrace(t *testing.T) {
	var trace strings.Builder
	d := memdebug.New(newHeap(t, 0), memdebug.Options{Track: true, Trace: &trace, FailAt: 3})
	b := must(d.Realloc(allocBlock(d, 24), 4000, 64))
	_, _ = allocInner(d, 9)
	freeBlock(d, b)
	v := must(d.Reserve(8192))
	must(v.Grow(10))
	v.Free()
	requireCleanClose(t, d)

	expected := regexp.MustCompile(`^alloc #1 0x\w+ 24 goroutine \d+ \S+\.allocInner .+fault_test.go:\d+
realloc #1 0x\w+ 24 -> #2 0x\w+ 4000 align 64 goroutine \d+ \S+\.TestTrace .+
alloc failed 9 goroutine .+
free #2 0x\w+ 4000 goroutine \d+ \S+\.freeInner .+
reserve 8192 goroutine .+
grow empty -> #3 0x\w+ 10 goroutine .+
free #3 0x\w+ 10 goroutine .+
$`)
	if !expected.MatchString(trace.String()) {
		t.Error(trace.String())
	}
}

func TestTraceError(t *testing.T) {
	r, w := io.Pipe()
	errDiskFull := errors.New("disk full")
	r.CloseWithError(errDiskFull)
	d := memdebug.New(nil, memdebug.Options{Trace: w})
	d.Free(allocBlock(d, 1))
	if err := d.Close(); !errors.Is(err, errDiskFull) {
		t.Errorf("Close returned %v", err)
	}
}

func listFailedRequests(t *testing.T, o memdebug.Options) (failed []int) {
	d := memdebug.NewForTest(t, nil, o)
	var b []byte
	for n := 1; n <= 2000; n++ {
		if resized, err := d.Realloc(b, n, 0); err == nil {
			b = resized
		} else if errors.Is(err, offheap.ErrOutOfMemory) {
			failed = append(failed, n)
		}
	}
	d.Free(b)
	return failed
}

func TestFailureInjection(t *testing.T) {
	if got := listFailedRequests(t, memdebug.Options{FailAt: 7}); !slices.Equal(got, []int{7}) {
		t.Errorf("FailAt 7 failed %v", got)
	}
	failWithSeed := func(seed uint64) []int { return listFailedRequests(t, memdebug.Options{FailRate: 0.25, Seed: seed}) }
	for seed := range uint64(4) {
		if got := failWithSeed(seed); len(got) < 400 || len(got) > 600 || !slices.Equal(got, failWithSeed(seed)) || slices.Equal(got, failWithSeed(seed+1)) {
			t.Errorf("seed %d failed %d of 2000, or does not determine which", seed, len(got))
		}
	}
}
