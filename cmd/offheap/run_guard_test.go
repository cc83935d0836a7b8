//go:build linux && amd64 && cgo

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/testenv"
)

// missingFeatures selects each method of protection, as far as the kernel has it.
var missingFeatures = map[string]string{"userfaultfd": "none", "guard regions": "userfaultfd", "mprotect": "guard_regions"}

// runRestricted is runOffheap on a kernel that lacks the features of testdata/run/restrict.c.
func runRestricted(t *testing.T, features string, args ...string) *run {
	t.Helper()
	r := newRun(t, args...)
	r.Path = compileFile(t, "restrict.c")
	r.Args = slices.Insert(r.Args, 0, r.Path, features)
	return r.start().wait()
}

func compileGuardC(t *testing.T) string {
	t.Helper()
	return compileFile(t, "guard.c")
}

func compileGuardGo(t *testing.T) string {
	t.Helper()
	return compile(t, "go", "build", "-buildvcs=false", "-o", "OUT", "./cgoguard")
}

// expectFault checks that one fault, and no crash, fails the run.
func (r *run) expectFault(kind report.Kind, offset int64) report.Fault {
	r.t.Helper()
	if r.status != int(statusFinding) || len(r.Crashes) > 0 || len(r.Faults) != 1 || r.Faults[0].Kind != kind || r.Faults[0].Offset != offset {
		r.failf("got status %d; expected %d, no crash, and one fault: %s at offset %d", r.status, statusFinding, kind, offset)
	}
	return *r.Faults[0]
}

// An access is an argument of run_access in testdata/run/guard_faults.h.
type access struct {
	operation, state string
	size, offset     int64
	expected         report.Kind
}

func (a access) String() string {
	return fmt.Sprintf("%s %s %d %d", a.operation, a.state, a.size, a.offset)
}

// expectAccess checks that a ended the program, and that each stack includes outerFrame.
func (r *run) expectAccess(a access, outerFrame string) {
	r.t.Helper()
	fault := r.expectFault(a.expected, a.offset)
	if r.stdout.Len() > 0 || fault.Block.Size != a.size {
		r.failf("expected the program to end at its access to a block of %d bytes", a.size)
	}
	r.expectStack(fault.Found.Stack, a.operation+"_byte@guard."+a.operation, "access_block", outerFrame)
	r.expectStack(fault.Block.Allocated.Stack, "allocate_bytes@guard.allocate", "access_block", outerFrame)
	if a.state == "freed" {
		r.expectStack(fault.Freed.Stack, "free_bytes@guard.free", "access_block", outerFrame)
	}
}

var basicAccesses = []access{
	{"read", "live", 32, 32, report.Overrun},
	{"write", "live", 32, 32, report.Overrun},
	{"read", "freed", 100, 0, report.UseAfterFree},
	{"write", "freed", 100, 99, report.UseAfterFree},
}

func TestGuardCatchesEachAccessInEachLanguage(t *testing.T) {
	beginRunTest(t)
	for _, c := range []struct{ language, program, outerFrame string }{
		{"C", compileGuardC(t), "main"},
		{"C++", compileFile(t, "guard.cc"), "main"},
		{"cgo", compileGuardGo(t), "main.main@guard.go"},
	} {
		for method, features := range missingFeatures {
			t.Run(c.language+" with "+method, func(t *testing.T) {
				t.Parallel()
				for _, a := range basicAccesses {
					runRestricted(t, features, "--guard", c.program, a.String()).expectAccess(a, c.outerFrame)
				}
			})
		}
	}
}

func TestGuardCoversEachSize(t *testing.T) {
	beginRunTest(t)
	for _, a := range []access{
		{"read", "live", 0, 0, report.Overrun},
		{"read", "live", 10, 16, report.Overrun},
		{"read", "live", 4080, 4080, report.Overrun},
		{"write", "live", 4096, 6000, report.Overrun},
		{"read", "live", 4080, -17, report.Underrun},
		{"read", "freed", 100_000, 50_000, report.UseAfterFree},
		{"write", "live", 1 << 30, 1 << 30, report.Overrun},
		{"read", "freed", 100 << 20, 99 << 20, report.UseAfterFree},
	} {
		runOffheap(t, "--guard", compileGuardC(t), a.String()).expectAccess(a, "main")
	}
}

func TestGuardCatchesAnAccessByGoCode(t *testing.T) {
	beginRunTest(t)
	r := runOffheap(t, "--guard", compileGuardGo(t), "in_go")
	r.expectStack(r.expectFault(report.UseAfterFree, 0).Found.Stack, "main.main@guard.in_go")
}

func TestGuardWorksWithoutPtrace(t *testing.T) {
	beginRunTest(t)
	for program, outerFrame := range map[string]string{compileGuardC(t): "main", compileGuardGo(t): "main.main@guard.go"} {
		for _, a := range basicAccesses[1:3] {
			runRestricted(t, "ptrace", "--guard", program, a.String()).expectAccess(a, outerFrame)
		}
	}
}

func TestGuardPassesCorrectPrograms(t *testing.T) {
	beginRunTest(t)
	for method, features := range missingFeatures {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			runRestricted(t, features, "--guard", compileGuardC(t), "correct").expectResult(0, 0, 0)
			runRestricted(t, features, "--guard=3", "--all", compileGuardC(t), "correct").expectResult(0, 0, 0)
		})
	}
	runOffheap(t, "--guard", compileGo(t), "profiled").expectResult(0, 0, 0)
}

func TestGuardIgnoresPagesThatTheProgramProtects(t *testing.T) {
	beginRunTest(t)
	for _, name := range []string{"protect_own_block", "protect_inherited_block"} {
		runOffheap(t, "--guard", compileGuardC(t), name).expectResult(0, 0, 0)
	}
}

func TestGuardDoesNotReadASizeFromACorruptHeader(t *testing.T) {
	beginRunTest(t)
	runOffheap(t, "--guard", compileGuardC(t), "corrupt_inherited_header").expectResult(0, 0, 0)
}

func TestGuardWorksWithLimitedAddressSpace(t *testing.T) {
	beginRunTest(t)
	runOffheap(t, "--guard", compileGuardC(t), "lower_limit").expectResult(0, 0, 0)

	r := newRun(t, "--guard", compileGuardC(t), basicAccesses[0].String())
	r.Path = testenv.Tool(t, "prlimit")
	r.Args = slices.Insert(r.Args, 0, r.Path, fmt.Sprint("--as=", 8<<30))
	r.start().wait().expectAccess(basicAccesses[0], "main")
}

func TestGuardStopsForADebugger(t *testing.T) {
	beginRunTest(t)
	r := newRun(t, "--guard", "--break", compileGuardC(t), basicAccesses[2].String())
	_, lines := r.startWithPipes(&r.Stderr)
	pid := waitForLine(t, lines, `gdb -p (\d+)`)
	waitUntilStopped(t, pid)
	requireNoError(t, r.Process.Signal(syscall.SIGCONT))
	r.wait().expectAccess(basicAccesses[2], "main")
}

func TestGuardFaultsCanBeSuppressed(t *testing.T) {
	beginRunTest(t)
	path := filepath.Join(t.TempDir(), "suppressions")
	requireNoError(t, os.WriteFile(path, []byte("fault:^read_byte$\n"), 0o644))
	runOffheap(t, "--guard=10", "--suppressions", path, compileGuardC(t), "count_faults").expectResult(0, 0, 0)
}

func TestGuardKeepsTheOtherChecks(t *testing.T) {
	beginRunTest(t)
	for method, features := range missingFeatures {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			runCase := func(name string) *run { return runRestricted(t, features, "--guard", compileGuardC(t), name) }
			runCase("leak_through_guarded_blocks").expectLeaked(1, 100)
			runCase("double_free").expectFault(report.DoubleFree, 0)
			runCase("write live 10 15").expectFault(report.Overrun, 15)
			runCase("write live 10 -1").expectFault(report.Underrun, -1)
			runCase("overrun_within_alignment").expectFault(report.Overrun, 10)
		})
	}
}

func TestGuardCatchesOtherKindsOfAccess(t *testing.T) {
	beginRunTest(t)
	runCase := func(name string) *run { return runOffheap(t, "--guard", "--all", compileGuardC(t), name) }

	r := runCase("read_after_realloc")
	r.expectStack(r.expectFault(report.UseAfterFree, 0).Freed.Stack, "read_after_realloc@guard.realloc")
	r = runCase("overrun_in_libc")
	r.expectStack(r.expectFault(report.Overrun, 64).Found.Stack[1:], "overrun_in_libc@guard.strlen")
	r = runCase("inherited_block")
	r.expectStack(r.expectFault(report.InvalidAccess, 0).Found.Stack, "read_byte@guard.read", "inherited_block")
	runCase("inherited_freed_block").expectFault(report.InvalidAccess, 0)
	runCase("reuse_slots").expectFault(report.UseAfterFree, 1)
	for _, name := range []string{"in_child", "close_descriptors", "lock_block"} {
		runCase(name).expectFault(report.UseAfterFree, 0)
	}
}

func TestGuardSamplesOneBlockInN(t *testing.T) {
	beginRunTest(t)
	r := runOffheap(t, "--guard=10", compileGuardC(t), "count_faults")
	r.expectFault(report.UseAfterFree, 0)
	// The count is binomial, with a mean of 200 and a standard deviation of 13.4.
	if count, err := strconv.Atoi(r.stdout.String()); err != nil || count < 110 || count > 290 {
		r.failf("expected about 200 of 2,000 blocks to be guarded")
	}
	r.expectText(r.stdout.String() + " times")
}

func TestGuardAtTheLimitOnMappings(t *testing.T) {
	beginRunTest(t)
	if exec.Command(compileFile(t, "restrict.c")).Run() == nil {
		runRestricted(t, missingFeatures["guard regions"], "--guard", compileGuardC(t), "many_blocks").expectFault(report.Overrun, 32)
	}
	if limit, _ := os.ReadFile("/proc/sys/vm/max_map_count"); strings.TrimSpace(string(limit)) == "65530" {
		r := runRestricted(t, missingFeatures["mprotect"], "--guard", compileGuardC(t), "many_blocks")
		r.expectText("blocks with no guard page")
		if !r.Incomplete || len(r.Crashes) > 0 {
			r.failf("expected an incomplete report, and no crash")
		}
	}
}

func TestGuardRejectsInvalidFlags(t *testing.T) {
	beginRunTest(t)
	for _, flag := range []string{"--guard=0", "--guard=-1", "--guard=yes", "--guard=4294967296"} {
		runOffheap(t, flag, "true").expectText("expected an integer from 1")
	}
	runOffheap(t, "--guard", "--sample=4KiB", "true").expectText("cannot be combined with --sample")
}
