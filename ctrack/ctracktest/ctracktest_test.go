//go:build linux && amd64 && cgo && !asan && !msan

package ctracktest_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/ctrack"
	"github.com/offheap/offheap/ctrack/ctracktest"
	"github.com/offheap/offheap/ctrack/testdata/clib"
)

// A recorder is a testing.TB that stores its failure instead of reporting it.
type recorder struct {
	testing.TB
	cleanup func()
	failure string
}

func (r *recorder) Cleanup(f func())  { r.cleanup = f }
func (r *recorder) Error(args ...any) { r.failure += fmt.Sprint(args...) }

func captureFailure(t *testing.T, body func(), patterns ...string) string {
	r := &recorder{TB: t}
	ctracktest.Check(r, patterns...)
	body()
	r.cleanup()
	return r.failure
}

type holder struct {
	name string
	list clib.List
}

var (
	registry     = map[string]*holder{}
	getSingleton = sync.OnceValue(func() *holder { return &holder{"singleton", clib.NewList(3, 100)} })
)

// The leaks share one check, because a failing check repeats its search several times.
func TestLeaksFailTheTest(t *testing.T) {
	var line int
	failure := captureFailure(t, func() {
		_, _, line, _ = runtime.Caller(0)
		clib.NewList(3, 100)
		clib.LeakThroughRecycledBlock()
		clib.LeakOnThreads(3)
		clib.MapAnonymous(8192)
		registry["leaked"] = &holder{list: clib.NewList(1, 111)}
		delete(registry, "leaked")
		runtime.SetFinalizer(&holder{list: clib.NewList(1, 222)}, func(*holder) {})
	})
	for name, expected := range map[string]string{
		"the list":                        "\n300 bytes in 3 blocks leaked",
		"the Go line":                     fmt.Sprintf("ctracktest_test.go:%d\n", line+1),
		"the block with a stale pointer":  "\n1000 bytes in 1 block leaked",
		"the blocks of the other threads": "\n3000 bytes in 3 blocks leaked",
		"the block of a deleted holder":   "\n111 bytes in 1 block leaked",
		"the block of a finalized holder": "\n222 bytes in 1 block leaked",
		"the mapping":                     "clib.MapAnonymous\n",
	} {
		if !strings.Contains(failure, expected) {
			t.Errorf("the failure lacks %s, %q:\n%s", name, expected, failure)
		}
	}
}

func TestFullTablesFailTheCheck(t *testing.T) {
	if os.Getenv("TABLES_ARE_SMALL") != "" {
		ctracktest.Check(t)
		clib.NewList(3, 100)
		stats, _ := ctrack.ReadStats()
		t.Log("incomplete:", stats.Incomplete)
		return
	}
	// The tables are a file, and this limit leaves space for their header only.
	cmd := exec.Command("sh", "-c", `ulimit -f 20000; TABLES_ARE_SMALL=1 exec "$0" -test.run="$1"`, os.Args[0], t.Name())
	out, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(out), "ulimit") || !strings.Contains(string(out), "incomplete: true") {
		t.Errorf("expected a failure that names the cause; got %v:\n%s", err, out)
	}
}

func TestBlocksThatAreNotLeaks(t *testing.T) {
	earlier := clib.NewList(1, 100)
	defer earlier.Free()
	defer clib.MapAnonymous(4096)(0, 4096)
	for name, body := range map[string]func(){
		"freed":          func() { clib.NewList(1000, 100).Free() },
		"a C cache":      clib.FillCache,
		"ignored":        clib.AllocateIgnored,
		"freed by dlsym": clib.FreeThroughLibcHandle,
		"a pattern":      func() { clib.NewUntouchedList(8) },
		"by a cleanup":   func() { runtime.AddCleanup(new([64]byte), clib.List.Free, clib.NewList(1, 100)) },
		"by a finalizer": func() { runtime.SetFinalizer(&holder{list: clib.NewList(1, 100)}, func(h *holder) { h.list.Free() }) },
		"a Go singleton": func() { getSingleton() },
		"a Go map":       func() { registry["cached"] = &holder{list: clib.NewList(1, 100)} },
		"a reachable object's cleanup": func() {
			registry["owner"] = &holder{}
			runtime.AddCleanup(registry["owner"], clib.List.Free, clib.NewList(1, 100))
		},
		"a goroutine": func() {
			list := clib.NewList(1, 100)
			go func() {
				<-t.Context().Done()
				list.Free()
			}()
		},
		"new threads": func() {
			var wg sync.WaitGroup
			for range 20 {
				wg.Go(func() {
					runtime.LockOSThread()
					clib.AllocateAndFree(10, 100)
				})
			}
			wg.Wait()
		},
	} {
		if failure := captureFailure(t, body, "clib.NewUntouchedList$"); failure != "" {
			t.Errorf("%s: %s", name, failure)
		}
	}
}

var buffers [][]byte

// The search's records have the address of every mapping. They must not reuse the memory of a Go
// object that the search has found reachable, and that has become unreachable since.
func TestShortLivedGoObjectsDoNotHideALeak(t *testing.T) {
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	wg.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(time.Millisecond) {
			buffers = nil
			for size := 64; size <= 32<<10; size += size / 8 {
				buffers = append(buffers, make([]byte, size), make([]byte, size))
			}
		}
	})
	if failure := captureFailure(t, func() { clib.MapAnonymous(8192) }); !strings.Contains(failure, "clib.MapAnonymous\n") {
		t.Errorf("the failure lacks the mapping:\n%s", failure)
	}
}
