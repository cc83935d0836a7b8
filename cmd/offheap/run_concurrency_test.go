//go:build linux && amd64 && cgo

package main

import "testing"

func TestRunDoesNotBreakUnusualPrograms(t *testing.T) {
	beginRunTest(t)
	for _, caseName := range []string{"threads_after_fork", "switched_stack", "stop_the_world", "real_time", "limited_address_space"} {
		t.Run(caseName, func(t *testing.T) {
			for _, flag := range []string{"--fences", "--sample=4KiB", "--guard=10"} {
				runOffheap(t, flag, compileFile(t, "concurrency.c"), caseName).expectResult(0, 0, 0)
			}
		})
	}
}

func TestRunReportsNothingOnAnExitDuringRealloc(t *testing.T) {
	beginRunTest(t)
	for range 5 {
		runOffheap(t, compileFile(t, "concurrency.c"), "exit_during_realloc").expectResult(0, 0, 0)
		runOffheap(t, "--all", compileFile(t, "concurrency.c"), "exit_during_realloc").expectResult(0, 0, 0)
	}
}

func TestRunAccountsForEveryChildOfAFork(t *testing.T) {
	beginRunTest(t)
	t.Run("vfork", func(t *testing.T) {
		runOffheap(t, compileFile(t, "concurrency.c"), "vfork_after_fork").expectResult(statusFinding, 0, 1)
	})
	t.Run("sandbox", func(t *testing.T) {
		runOffheap(t, compileFile(t, "concurrency.c"), "sandbox_after_fork").expectResult(statusUnchecked, 0, 0).expectText("was not tracked")
	})
}

func TestRunFindsALeakInAnEndedThreadsVariable(t *testing.T) {
	beginRunTest(t)
	r := runOffheap(t, compileFile(t, "concurrency.c"), "ended_thread").expectResult(statusFinding, 1, 0)
	r.expectStack(r.Leaks[0].Stack, "fill_per_thread@ended_thread")
}

func TestRunNamesALibraryLoadedDuringDlclose(t *testing.T) {
	beginRunTest(t)
	wrapper := compile(t, "gcc", "-shared", "-fPIC", "-o", "OUT", "reloading_dlclose.c")
	r := newRun(t, compileC(t), "plugins", compilePlugin(t, "first", "1000"))
	r.Env = append(r.Env, "LD_PRELOAD="+wrapper, "NEXT_PLUGIN="+compilePlugin(t, "second", "500"))
	r.start().wait().expectResult(statusFinding, 2, 0)
	r.expectStack(r.Leaks[0].Stack, "first", "entry", "plugins")
	r.expectStack(r.Leaks[1].Stack, "second", "entry", "plugins")
}

func TestRunThrowsInAPluginWithAStaticCXXLibrary(t *testing.T) {
	beginRunTest(t)
	library := compile(t, "g++", "-O2", "-w", "-shared", "-fPIC", "-static-libstdc++", "-Wl,-z,nodelete", "-o", "OUT", "bad_alloc.cc")
	runOffheap(t, compileC(t), "plugins", library).expectResult(0, 0, 0)
}

func TestProcessesOutliveAKilledSupervisor(t *testing.T) {
	beginRunTest(t)
	r := newRun(t, compileFile(t, "concurrency.c"), "orphan")
	input, lines := r.startWithPipes(&r.Stdout)
	waitForLine(t, lines, "(ready)")
	requireNoError(t, r.Process.Kill())
	_, err := r.Process.Wait()
	requireNoError(t, err)
	requireNoError(t, input.Close())
	waitForLine(t, lines, "(done)")
}
