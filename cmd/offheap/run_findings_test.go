//go:build linux && amd64 && cgo

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/profile"
)

var languages = []struct {
	name    string
	compile func(*testing.T, ...string) string
	callers []string
}{
	{"C", compileC, []string{"run_fault", "main"}},
	{"C++", compileCXX, []string{"run_fault", "main"}},
	{"cgo", compileGo, []string{"run_fault_from_go", "main.callC@go.callC", "main.runFault@go.runFault", "main.main@go.main"}},
}

func TestRunFindsEachFault(t *testing.T) {
	beginRunTest(t)
	faults := []struct {
		name   string
		kind   report.Kind
		offset int64
		flag   string
	}{
		{"double_free", report.DoubleFree, 0, "--fences"},
		{"interior_free", report.InteriorFree, 24, "--fences"},
		{"unknown_free", report.UnknownFree, 0, "--fences"},
		{"overrun", report.Overrun, 13, "--fences"},
		{"overrun_unfreed", report.Overrun, 42, "--fences"},
		{"overrun_realloc", report.Overrun, 16, "--fences"},
		{"underrun", report.Underrun, -1, "--fences"},
		{"write_after_free", report.WriteAfterFree, 9, "--all"},
	}
	for _, language := range languages {
		for _, c := range faults {
			t.Run(language.name+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				r := runOffheap(t, c.flag, "--", language.compile(t), c.name).expectResult(statusFinding, 0, 1)
				f := r.Faults[0]
				if f.Kind != c.kind || f.Offset != c.offset || (f.Block == nil) != (c.kind == report.UnknownFree) {
					r.failf("expected %s at offset %d", c.kind, c.offset)
				}
				stacks := map[string]report.Stack{".freed": f.Freed.Stack, ".found": f.Found.Stack}
				if f.Block != nil {
					stacks[""] = f.Block.Allocated.Stack
				}
				for suffix, stack := range stacks {
					if getMarkers()[c.name+suffix] != "" {
						r.expectStack(stack, append([]string{c.name + "@" + c.name + suffix}, language.callers...)...)
					}
				}
			})
		}
	}
}

func TestRunFindsALeak(t *testing.T) {
	beginRunTest(t)
	for _, language := range languages {
		r := runOffheap(t, language.compile(t), "leak").expectResult(statusFinding, 1, 0).expectText("leaked message")
		if g := r.Leaks[0]; g.Blocks != 1 || g.Bytes != 100 {
			r.failf("expected one block of 100 bytes")
		}
		r.expectStack(r.Leaks[0].Stack, append([]string{"leak@leak"}, language.callers...)...)
	}
}

func TestRunFindsNothingInACorrectProgram(t *testing.T) {
	beginRunTest(t)
	programs := []string{compileC(t), compileCXX(t), compileCXX(t, "-DREPLACE_NEW"), compileGo(t)}
	for _, program := range programs {
		for _, flag := range []string{"--fences", "--no-fences", "--all", "--quarantine=1000", "--sample=4KiB", "--depth=1"} {
			runOffheap(t, flag, program, "correct").expectResult(0, 0, 0)
		}
	}
	runOffheap(t, compileC(t), "exit_holding").expectResult(0, 0, 0).expectText("no leaks, no faults")
	runOffheap(t, compileC(t), "exit_holding_register").expectResult(0, 0, 0)
}

func TestRunFindsMismatches(t *testing.T) {
	beginRunTest(t)
	for name, detail := range map[string]string{
		"new_free":         "allocated by new, freed by free",
		"new_realloc":      "allocated by new, freed by free",
		"malloc_delete":    "allocated by malloc, freed by delete",
		"array_delete":     "allocated by new[], freed by delete",
		"objects_delete":   "allocated by new[], freed by delete",
		"new_array_delete": "allocated by new, freed by delete[]",
		"aligned_delete":   "allocated by aligned new, freed by delete",
		"base_delete":      "deleted as 8 bytes",
	} {
		r := runOffheap(t, compileCXX(t), name).expectResult(statusFinding, 0, 1).expectText("mismatched free").expectText(detail)
		r.expectStack(r.Faults[0].Block.Allocated.Stack, name+"@"+name, "main")
		r.expectStack(r.Faults[0].Found.Stack, name+"@"+name, "main")
	}
}

func TestRunCountsARepeatedFaultOnce(t *testing.T) {
	beginRunTest(t)
	runOffheap(t, compileC(t), "repeat").expectResult(statusFinding, 0, 1).expectText("40000 times")
}

func TestRunDistinguishesDirectAndIndirectLeaks(t *testing.T) {
	beginRunTest(t)
	r := runOffheap(t, compileC(t), "list").expectResult(statusFinding, 2, 0)
	if r.Leaks[0].Bytes != 40 || r.Leaks[1].Bytes != 16 || r.findClass("lost through another leak").Bytes != 40+9*16 {
		r.failf("expected the list's head and one block of the cycle, then the rest")
	}
	r = runOffheap(t, compileC(t), "ring").expectResult(statusFinding, 1, 0)
	if r.Leaks[0].Blocks != 1 || r.findClass("lost through another leak").Blocks != 99_999 {
		r.failf("expected one block of the cycle, then the rest")
	}
}

func TestRunListsReachableBlocksOnRequest(t *testing.T) {
	beginRunTest(t)
	for _, flag := range []string{"--reachable=false", "--reachable"} {
		r := runOffheap(t, flag, compileC(t), "correct").expectResult(0, 0, 0)
		reachable := r.findClass("still reachable")
		if reachable.Bytes < 8<<20 || (len(reachable.Groups) > 0) != (flag == "--reachable") || r.Largest[0].Size != 8<<20 {
			r.failf("the reachable blocks are wrong")
		}
		if mapped := r.findClass("mapped with mmap"); mapped.Blocks != 2 || mapped.Bytes != 2*4096 {
			r.failf("expected the two ends of a mapping")
		}
	}
}

func TestRunClassifiesGoHeldBlocksSeparately(t *testing.T) {
	beginRunTest(t)
	r := runOffheap(t, compileGo(t), "held").expectResult(0, 0, 0)
	held := r.findClass("held only from Go's heap")
	if len(held.Groups) != 1 {
		r.failf("expected one group held from Go")
	}
	r.expectStack(held.Groups[0].Stack, "main._Cfunc_CString", "main.main@go.held")
	runOffheap(t, "--go-held", compileGo(t), "held").expectResult(statusFinding, 1, 0)
}

func TestRunStacks(t *testing.T) {
	beginRunTest(t)
	for _, flags := range [][]string{nil, {"-O0"}, {"-no-pie", "-gdwarf-4", "-gz"}} {
		r := runOffheap(t, compileC(t, flags...), "frames").expectResult(statusFinding, 1, 0)
		r.expectStack(r.Leaks[0].Stack, "allocate_inlined@allocate_inlined", "allocate_in_realigned_frame@allocate_in_realigned_frame", "compare_and_allocate@compare", "frames@frames", "main")
	}

	r := runOffheap(t, compileCXX(t), "cart").expectResult(statusFinding, 1, 0)
	r.expectStack(r.Leaks[0].Stack, "shop::Cart<int>::fill@cart", "cart", "main")

	r = runOffheap(t, compileC(t), "two_callers").expectResult(statusFinding, 2, 0)
	r.expectStack(r.Leaks[0].Stack, "call_malloc", "right")
	r.expectStack(r.Leaks[1].Stack, "call_malloc", "left")
	if r.Leaks[0].Bytes != 100_000 || r.Leaks[1].Bytes != 100 {
		r.failf("blocks were attributed to the wrong caller")
	}
}

func TestRunStacksCrossCallbacks(t *testing.T) {
	beginRunTest(t)
	r := runOffheap(t, "--go-held", compileGo(t), "callback").expectResult(statusFinding, 1, 0)
	r.expectStack(r.Leaks[0].Stack, "leak@leak", "main.callC@go.callC", "main.goCallback@go.goCallback",
		"call_back@call_back", "main.main@go.callback")
}

func TestRunNamesGoFramesInAStrippedProgram(t *testing.T) {
	beginRunTest(t)
	program := compileGo(t, "-buildmode=pie", "-ldflags=-s -w")
	r := runOffheap(t, program, "leak").expectResult(statusFinding, 1, 0).expectText(program + "+0x")
	stack := slices.DeleteFunc(r.Leaks[0].Stack, func(f profile.Frame) bool { return f.Module != "" })
	r.expectStack(stack, "main._Cfunc_run_fault_from_go", "main.callC@go.callC", "main.runFault@go.runFault", "main.main@go.main")
}

func TestRunFindsADebugFileByBuildID(t *testing.T) {
	beginRunTest(t)
	objcopy, dir := testenv.Tool(t, "objcopy"), t.TempDir()
	full, stripped := compileC(t, "-Wl,--build-id=0xabcdef0123456789"), filepath.Join(dir, "stripped")
	debug := filepath.Join(dir, ".build-id/ab/cdef0123456789.debug")
	requireNoError(t, os.MkdirAll(filepath.Dir(debug), 0o755))
	requireNoError(t, exec.Command(objcopy, "--only-keep-debug", full, debug).Run())
	requireNoError(t, exec.Command(objcopy, "--strip-all", full, stripped).Run())

	r := runOffheap(t, stripped, "leak").expectResult(statusFinding, 1, 0)
	if f := r.Leaks[0].Stack[0]; f.Function != "" || f.Module != stripped || f.Offset == 0 {
		r.failf("expected a module and an offset, got %+v", f)
	}
	r = runOffheap(t, "--debug-dir", dir, stripped, "leak").expectResult(statusFinding, 1, 0)
	r.expectStack(r.Leaks[0].Stack, "leak@leak", "main")
}

func TestRunNamesFramesInUnloadedLibraries(t *testing.T) {
	beginRunTest(t)
	r := runOffheap(t, compileC(t), "plugins", compilePlugin(t, "first", "1000"), compilePlugin(t, "second", "500")).expectResult(statusFinding, 2, 0)
	r.expectStack(r.Leaks[0].Stack, "first", "entry", "plugins", "main")
	r.expectStack(r.Leaks[1].Stack, "second", "entry", "plugins", "main")
}

func TestRunSuppressions(t *testing.T) {
	beginRunTest(t)
	runWithRules := func(rules, caseName string) *run {
		path := filepath.Join(t.TempDir(), "rules")
		requireNoError(t, os.WriteFile(path, []byte(rules), 0o644))
		return runOffheap(t, "--suppressions", path, compileC(t), caseName)
	}
	r := runWithRules("# known\nleak:^li*t$\n", "list").expectResult(0, 0, 0)
	if r.findClass("suppressed").Blocks != 12 {
		r.failf("expected every block suppressed")
	}
	runWithRules("leak:^lis$\n", "list").expectResult(statusFinding, 2, 0)
	runWithRules("fault:faults.h\n", "overrun").expectResult(0, 0, 0)
	r = runWithRules("\nrace:list\n", "list")
	if r.status == 0 || !strings.Contains(r.stderr.String(), "rules:2") {
		r.failf("expected an error that names the line")
	}
}
