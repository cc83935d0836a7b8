//go:build linux && amd64 && cgo

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// compileCompat binds symbols at load time, because lazy binding needs several KiB of stack.
func compileCompat(t *testing.T) string {
	t.Helper()
	return compileFile(t, "compat.cc", "-Wl,-z,now")
}

func TestRunTracksCallsThatBypassInterposition(t *testing.T) {
	beginRunTest(t)
	t.Run("RTLD_DEEPBIND", func(t *testing.T) {
		runOffheap(t, compileCompat(t), "deepbind", compileFile(t, "deepbind_plugin.cc", "-shared", "-fPIC")).expectResult(0, 0, 0)
	})
	t.Run("dlsym", func(t *testing.T) { runOffheap(t, compileCompat(t), "libc_handle").expectResult(0, 0, 0) })
}

func TestRunWorksOnASmallStack(t *testing.T) {
	beginRunTest(t)
	for _, flag := range []string{"--fences", "--all", "--sample=4KiB", "--guard"} {
		runOffheap(t, flag, compileCompat(t), "small_stack").expectResult(0, 0, 0)
	}
}

func TestRunRejectsTheAlignmentsThatTheLibrariesReject(t *testing.T) {
	beginRunTest(t)
	expected := runTool(t, "", compileCompat(t), "alignments")
	for _, flag := range []string{"--fences", "--guard"} {
		r := runOffheap(t, flag, compileCompat(t), "alignments").expectResult(0, 0, 0)
		if r.stdout.String() != expected {
			r.failf("expected the output\n%s", expected)
		}
	}
}

func TestRunChecksTheSizePassedToFreeSized(t *testing.T) {
	beginRunTest(t)
	r := runOffheap(t, compileC(t), "wrong_free_size").expectResult(statusFinding, 0, 1).expectText("freed as 41 bytes")
	r.expectStack(r.Faults[0].Found.Stack, "wrong_free_size@wrong_free_size")
}

func compilePureGo(t *testing.T) string {
	t.Helper()
	return compile(t, "go", "build", "-buildvcs=false", "-ldflags=-s", "-o", "OUT", "./purego")
}

func TestRunPassesAGoProgramWithoutCgo(t *testing.T) {
	beginRunTest(t)
	program := compilePureGo(t)
	runOffheap(t, program).expectResult(0, 0, 0).expectText(": no leaks, no faults")
	runOffheap(t, "sh", "-c", `"$0"; true`, program).expectResult(0, 0, 0)

	// Its children are still checked.
	runOffheap(t, program, compileC(t), "leak").expectLeaked(1, 100)
	runOffheap(t, program, compileC(t, "-static"), "leak").expectResult(statusUnchecked, 0, 0).expectText("statically linked")
}

func TestRunLeavesIncompatibleProgramsUnchanged(t *testing.T) {
	beginRunTest(t)
	for _, c := range []struct {
		name, compiler, reason string
		flags                  []string
	}{
		{"musl", "musl-gcc", "not built for x86-64 and glibc", nil},
		{"AddressSanitizer", "gcc", "uses a sanitizer", []string{"-fsanitize=address"}},
		{"LeakSanitizer", "gcc", "uses a sanitizer", []string{"-fsanitize=leak"}},
		{"static AddressSanitizer", "gcc", "uses a sanitizer", []string{"-fsanitize=address", "-static-libasan", "-s"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			program := compile(t, c.compiler, append([]string{"-o", "OUT", "hello.c"}, c.flags...)...)
			script := filepath.Join(t.TempDir(), "script")
			requireNoError(t, os.WriteFile(script, []byte("#!"+program+"\n"), 0o755))
			for _, command := range [][]string{{program}, {script}, {"env", program}, {compilePureGo(t), program}} {
				r := runOffheap(t, command...).expectResult(statusUnchecked, 0, 0).expectText(c.reason)
				if r.stdout.String() != "hello\n" || !strings.HasPrefix(r.stderr.String(), "offheap: ") {
					r.failf("expected the program's own output, and no other")
				}
			}
		})
	}
}
