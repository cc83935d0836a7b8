//go:build linux && amd64 && cgo

package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRunIgnoresStalePointersInRecycledMemory(t *testing.T) {
	beginRunTest(t)
	program := compileFile(t, "leaks.c")
	for _, ownerSize := range []string{"32", "5000", "100000"} {
		r := runOffheap(t, program, "recycled_memory", ownerSize).expectLeaked(20, 20_000)
		r.expectStack(r.Leaks[0].Stack, "leak_through_freed_owner@recycled")
	}
	runOffheap(t, program, "recycled_by_realloc").expectLeaked(1, 1000)
	runOffheap(t, program, "untouched_blocks").expectResult(0, 0, 0)
}

func TestRunFindsTheLivePartOfEachThreadsStack(t *testing.T) {
	beginRunTest(t)
	program := compileFile(t, "leaks.c")
	for _, guard := range []string{"default_guard", "no_guard"} {
		t.Run("idle/"+guard, func(t *testing.T) { runOffheap(t, program, "idle_threads", guard).expectLeaked(4, 4000) })
		t.Run("holding/"+guard, func(t *testing.T) {
			for range 5 { // the order of the threads varies
				runOffheap(t, program, "threads_hold_blocks", guard).expectResult(0, 0, 0)
			}
		})
	}
	t.Run("own stacks", func(t *testing.T) { runOffheap(t, program, "idle_threads_on_own_stacks").expectLeaked(4, 4000) })
	t.Run("blocked", func(t *testing.T) { runOffheap(t, program, "blocked_threads").expectLeaked(4, 4000) })
	t.Run("exiting", func(t *testing.T) { runOffheap(t, program, "leak_then_exit").expectLeaked(1, 1000) })
	t.Run("joined", func(t *testing.T) { runOffheap(t, program, "joined_thread").expectLeaked(1, 1000) })
	t.Run("cgo", func(t *testing.T) {
		r := runOffheap(t, compileGo(t), "other_thread").expectLeaked(1, 1000)
		r.expectStack(r.Leaks[0].Stack, "leak_in_deep_frame", "main.leakOnOtherThread.func1@go.other_thread")
	})
}

func TestRunFindsLostMappings(t *testing.T) {
	beginRunTest(t)
	program := compileFile(t, "leaks.c")
	r := runOffheap(t, program, "lost_mappings").expectLeaked(50, 50<<20)
	r.expectStack(r.Leaks[0].Stack, "mmap", "leak_mapping", "lost_mappings", "main")
	if r.findClass("lost through another leak").Bytes != 50*10 || r.findClass("mapped with mmap").Blocks != 0 {
		r.failf("expected each mapping's block to be lost indirectly, and no other mapping")
	}
	runOffheap(t, program, "lost_small_mappings").expectLeaked(100, 100*4096)
	runOffheap(t, program, "lost_reservation").expectLeaked(1, 10*4096)
	runOffheap(t, program, "referenced_mappings").expectResult(0, 0, 0)
}

func TestRunFindsUnusualReferences(t *testing.T) {
	beginRunTest(t)
	t.Run("roots", func(t *testing.T) { runOffheap(t, compileFile(t, "leaks.c"), "unusual_roots").expectResult(0, 0, 0) })
	t.Run("empty arrays", func(t *testing.T) {
		runOffheap(t, compileCXX(t), "empty_arrays").expectResult(0, 0, 0)
		runOffheap(t, compileCXX(t, "-DREPLACE_NEW"), "empty_arrays").expectResult(0, 0, 0)
		runOffheap(t, compileCXX(t), "lost_zeros").expectLeaked(1, 16)
	})
}

func TestRunSumsTheStatisticsOfProcesses(t *testing.T) {
	beginRunTest(t)
	r := runOffheap(t, compileFile(t, "leaks.c"), "several_processes").expectResult(0, 0, 0)
	if s := r.Stats; s.Bytes != 300_000 || s.PeakBytes != s.Bytes || s.TotalBytes != s.Bytes {
		r.failf("expected 300000 bytes live, at the peak and in total")
	}
	r.expectText("sums over 3 processes")
}

func TestRunSupportsLeakSanitizersInterface(t *testing.T) {
	beginRunTest(t)
	program := compileFile(t, "lsan.c")
	for _, caseName := range []string{"suppressed_by_default", "turned_off", "final_check_passes", "oversized_root_region"} {
		t.Run(caseName, func(t *testing.T) { runOffheap(t, program, caseName).expectResult(0, 0, 0) })
	}
	for _, caseName := range []string{"ignored", "disabled", "final_check_fails"} {
		t.Run(caseName, func(t *testing.T) { runOffheap(t, program, caseName).expectLeaked(1, 1) })
	}
	t.Run("recoverable_check", func(t *testing.T) {
		runOffheap(t, program, "recoverable_check").expectLeaked(1, 1).expectText("requested a leak check:\n\n1 byte in 1 block leaked")
	})
	t.Run("root_regions", func(t *testing.T) {
		r := runOffheap(t, program, "root_regions").expectLeaked(1, 4096)
		if r.findClass("lost through another leak").Bytes != 1 {
			r.failf("expected only the block in the unregistered region to be lost")
		}
	})
}

func TestRunMatchesSuppressionsAsLeakSanitizerDoes(t *testing.T) {
	beginRunTest(t)
	const template, intOverload, textOverload, scalarNew = 1, 2, 4, 8 // the sizes of the leaks
	for pattern, expectedBytes := range map[string]int64{
		"calloc":                           textOverload,
		"__interceptor_calloc":             textOverload,
		"^malloc$":                         template,
		"operator new":                     intOverload + scalarNew,
		"operator new[](unsigned long)":    intOverload,
		"void shop::create<int>":           template,
		"create<int>(int, char const*)$":   template,
		"shop::Loader::load(int)":          intOverload,
		"shop::Loader::load(char const*)":  textOverload,
		"^shop::Loader::load$":             intOverload + textOverload,
		"shop::Loader::load(unsigned int)": 0,
	} {
		t.Run(pattern, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "rules")
			requireNoError(t, os.WriteFile(path, []byte("leak:"+pattern), 0o644))
			r := runOffheap(t, "--suppressions", path, compileCXX(t), "overloads").expectText("leaked")
			if got := r.findClass("suppressed").Bytes; got != expectedBytes {
				r.failf("got %d suppressed bytes, expected %d", got, expectedBytes)
			}
		})
	}
}
