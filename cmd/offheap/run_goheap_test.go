//go:build linux && amd64 && cgo

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"github.com/offheap/offheap/internal/report"
)

const heldByGo = "held only from Go's heap"

// compileHolders builds testdata/run/holders with the go command's arguments args.
func compileHolders(t *testing.T, args ...string) string {
	t.Helper()
	return compile(t, "go", append(args, "-buildvcs=false", "-o", "OUT", "./holders")...)
}

// listSizes returns the size of each of groups, which have one block each, in increasing order.
func listSizes(groups []report.Group) (sizes []int64) {
	for _, group := range groups {
		sizes = append(sizes, group.Bytes)
	}
	slices.Sort(sizes)
	return sizes
}

func listRange(first, last int64) (values []int64) {
	for value := first; value <= last; value++ {
		values = append(values, value)
	}
	return values
}

// holderPaths are patterns for the start of the Go path to each held block, by its size.
var holderPaths = map[int64]string{
	101: `main.singleton.handle$`,
	102: `main.sessions\["k"\].conn.handle$`,
	103: `main.anyValue.handle$`,
	104: `main.callback.*handle$`,
	105: `main.queue.*handle$`,
	106: `main.syncMap\["key"\].handle$`,
	107: `main.integer.address$`,
	108: `main.largeSlice\[99999\].handle$`,
	109: `main.contextValue.val.handle$`,
	110: `runtime/cgo.handles.*handle$`,
	111: `\(timers\)`,
	112: `\(cleanup\)`,
	113: `goroutine.* main.holdInLocal`,
	114: `goroutine.* main.holdBlocks.func1`,
	115: `goroutine.* main.holdBlocks.func2`,
	116: `goroutine|runtime.allgs`,
	117: `\(finalizer\)`,
	118: `\(cleanup\)`,
	119: `\(finalizer\)`,
	120: `\(cleanup\)`,
	121: `goroutine.* main.holdInStackObject`,
	122: `goroutine.* main.holdInDeferRecords`,
	123: `goroutine.* main.holdInDeferRecords`,
}

func TestRunTracesTheGoHeap(t *testing.T) {
	beginRunTest(t)
	for name, flags := range map[string][]string{"default": nil, "stripped PIE": {"-buildmode=pie", "-ldflags=-s -w"}} {
		t.Run(name, func(t *testing.T) {
			r := startLiveRun(t, compileHolders(t, append([]string{"build"}, flags...)...), "holders")
			expectPage(t, r.url+"/leaks", `in 9 blocks leaked`, `in 23 blocks `+heldByGo)
			r.waitForExit()
			if leaked := listSizes(r.Leaks); !slices.Equal(leaked, listRange(201, 209)) {
				r.failf("got leaks of sizes %v, expected 201 to 209", leaked)
			}
			if held := listSizes(r.findClass(heldByGo).Groups); !slices.Equal(held, listRange(101, 123)) {
				r.failf("got held blocks of sizes %v, expected 101 to 123", held)
			}
			for _, group := range r.findClass(heldByGo).Groups {
				pattern := holderPaths[group.Bytes]
				if isGlobal := group.Bytes <= 110; isGlobal && flags != nil {
					pattern = `\(global at 0x`
				}
				if !regexp.MustCompile("^" + pattern).MatchString(group.GoPath) {
					t.Errorf("the block of size %d is held by %q, expected %s", group.Bytes, group.GoPath, pattern)
				}
			}
			r.expectText("  held by: ")
		})
	}
}

// The binary is stripped, as it is under go test -exec.
func TestRunFailsAGoTestThatOmitsClose(t *testing.T) {
	beginRunTest(t)
	program := compileHolders(t, "test", "-c", "-ldflags=-s -w")
	runOffheap(t, program, "-test.run=TestCorrect").expectResult(0, 0, 0)
	// The threads' states at exit vary. In some runs one is in the scheduler, whose frames have stale pointers.
	for range 10 {
		r := runOffheap(t, program, "-test.run=TestOmitsClose").expectLeaked(1, 100<<20)
		if r.findClass(heldByGo).Bytes != 1000 {
			r.failf("expected the singleton to be held")
		}
	}
}

func TestRunReportsNoLeakInABusyGoProgram(t *testing.T) {
	beginRunTest(t)
	program := compileHolders(t, "build")
	for _, mode := range []string{"churn", "collect"} {
		r := startLiveRun(t, program, mode)
		for range 6 {
			expectPage(t, r.url+"/leaks", fmt.Sprintf(`pid %d\): no leaks;`, r.pid))
		}
		r.waitForExit().expectResult(0, 0, 0)
	}
}

func TestRunTreatsGoMemoryAsARootOnAnUnknownRelease(t *testing.T) {
	beginRunTest(t)
	content, err := os.ReadFile(compileHolders(t, "test", "-c", "-ldflags=-s -w"))
	requireNoError(t, err)
	const otherRelease = "go1.99"
	content = bytes.ReplaceAll(content, []byte(runtime.Version()), []byte(otherRelease+runtime.Version()[len(otherRelease):]))
	program := filepath.Join(t.TempDir(), "program")
	requireNoError(t, os.WriteFile(program+".data", content, 0o755))
	runTool(t, "", "cp", program+".data", program) // a concurrent fork may keep this process's descriptor open

	r := runOffheap(t, program, "-test.run=TestOmitsClose").expectResult(0, 0, 0).expectText(`unknown Go release "go1.99`)
	if r.findClass(heldByGo).Blocks != 2 {
		r.failf("expected both blocks to be held")
	}
}
