package memdebug_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newHeap(t testing.TB, limit int64) *offheap.Heap {
	h := must(offheap.NewHeap(offheap.Options{Limit: limit}))
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func modifyOptions(o memdebug.Options, modify func(*memdebug.Options)) memdebug.Options {
	modify(&o)
	return o
}

// modes covers every code path of the debugger.
var modes = map[string]memdebug.Options{
	"counts":           {},
	"leaks":            memdebug.LeakChecks(),
	"all":              memdebug.AllChecks(),
	"fences":           {Fences: true},
	"poison":           {Poison: true, Junk: true},
	"small quarantine": {Fences: true, Quarantine: 5000},
	"guard":            {Guard: 1, Quarantine: 1 << 20},
	"some guards":      {Guard: 8, GuardStart: true},
	"sampled":          {SampleRate: 2000, Stacks: true},
	"sampled checks":   modifyOptions(memdebug.AllChecks(), func(o *memdebug.Options) { o.SampleRate = 2000 }),
	"hooks":            {Fences: true, CheckEvery: 500, Trace: io.Discard},
	"sampled hooks":    {SampleRate: 2000, Trace: io.Discard},
}

// getBytePointer returns the byte at an offset from b's start, in or out of bounds.
func getBytePointer(b []byte, offset int) *byte {
	addr := vmem.AddrOf(b).Add(offset)
	return (*byte)(addr.Pointer())
}

// requireFault returns the fault that f panics with.
func requireFault(t *testing.T, f func()) *memdebug.Fault {
	t.Helper()
	var fault *memdebug.Fault
	if err := memdebug.Catch(f); !errors.As(err, &fault) {
		t.Fatalf("got %v, expected a fault", err)
	}
	return fault
}

func requireCleanClose(t *testing.T, d *memdebug.Debugger) {
	t.Helper()
	if err := d.Close(); err != nil {
		t.Fatal(err)
	}
}

func requireCloseReport(t *testing.T, d *memdebug.Debugger) *memdebug.Report {
	t.Helper()
	var reportErr *memdebug.ReportError
	if err := d.Close(); !errors.As(err, &reportErr) {
		t.Fatalf("Close returned %v, expected a report", err)
	}
	return reportErr.Report
}

// checkFrame checks that a frame is in a function, on the line that ends with a
// comment.
func checkFrame(t *testing.T, stack []memdebug.Frame, i int, function, comment string) {
	t.Helper()
	if i >= len(stack) {
		t.Errorf("no frame %d, for %s, in %v", i, function, stack)
		return
	}
	f := stack[i]
	lines := strings.Split(string(must(os.ReadFile(filepath.Base(f.File)))), "\n")
	if !strings.Contains(f.Function, "memdebug_test."+function) || !strings.HasSuffix(strings.TrimSpace(lines[f.Line-1]), "// "+comment) {
		t.Errorf("frame %d is %v, expected %s at %q", i, f, function, comment)
	}
}
