package offheap_test

import (
	"errors"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/internal/vmem"
)

// A testingT is a *testing.T or a *rapid.T.
type testingT interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

func requireNoError(t testingT, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newHeap returns a heap that is checked and closed when the test ends.
func newHeap(t testingT, limit int64) *offheap.Heap {
	h := must(offheap.NewHeap(offheap.Options{Name: "test", Limit: limit}))
	t.Cleanup(func() {
		requireNoError(t, h.Check())
		requireNoError(t, h.Close())
	})
	return h
}

// newLeakCheckedHeap is like newHeap, and fails the test if a block is not freed.
func newLeakCheckedHeap(t *testing.T, limit int64) *offheap.Heap {
	h := newHeap(t, limit)
	t.Cleanup(func() {
		if s := h.Stats(); s.Live != 0 || s.Blocks != 0 {
			t.Errorf("%d bytes in %d blocks are still allocated", s.Live, s.Blocks)
		}
	})
	return h
}

// catchFreeError returns the *FreeError that f panics with, or nil.
func catchFreeError(f func()) (e *offheap.FreeError) {
	defer func() {
		if p := recover(); p != nil {
			e = p.(*offheap.FreeError)
		}
	}()
	f()
	return nil
}

var errInjected = errors.New("injected fault")

// failSystemCalls makes the nth system call from now fail if shouldFail(n),
// until restore is called.
func failSystemCalls(shouldFail func(n int) bool) (restore func()) {
	var callCount atomic.Int64
	return vmem.InjectFaults(func(string) error {
		if shouldFail(int(callCount.Add(1) - 1)) {
			return errInjected
		}
		return nil
	})
}

// touchPages makes all of b resident.
func touchPages(b []byte) []byte {
	for i := 0; i < len(b); i += 4096 {
		b[i] = 1
	}
	return b
}

// waitUntil polls done until it returns true, for at most a minute.
func waitUntil(t *testing.T, condition string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", condition)
		}
	}
}

// startChildProcess reports whether this process runs only the calling test. If
// not, it runs the test in a child process, and returns its output and error.
func startChildProcess(t *testing.T) (isChild bool, output string, err error) {
	if os.Getenv("OFFHEAP_TEST_CHILD") != "" {
		return true, "", nil
	}
	testenv.SkipUnderQEMU(t)
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "OFFHEAP_TEST_CHILD=1")
	out, err := cmd.CombinedOutput()
	return false, string(out), err
}
