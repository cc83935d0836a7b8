//go:build linux && amd64 && cgo

package main

import (
	"strings"
	"syscall"
	"testing"
)

func (r *run) expectCrash(status exitStatus, cause string, frames ...string) *run {
	r.t.Helper()
	headline := "offheap: " + r.Name + ": CRASHED: " + cause
	if r.status != int(status) || len(r.Crashes) != 1 || strings.Contains(r.stderr.String(), "no leaks, no faults") {
		r.failf("got status %d and %d crashes; expected %d and 1", r.status, len(r.Crashes), status)
	}
	r.expectStack(r.Crashes[0].Call.Stack, frames...)
	return r.expectText(headline).expectText("--all")
}

func TestRunReportsACrash(t *testing.T) {
	beginRunTest(t)
	const segv, abort = 128 + exitStatus(syscall.SIGSEGV), 128 + exitStatus(syscall.SIGABRT)
	program := compileFile(t, "crashes.c")
	for caseName, status := range map[string]exitStatus{
		"in_thread": segv, "handler_raises": segv, "handler_exits": 3, "handler_aborts": abort,
	} {
		t.Run(caseName, func(t *testing.T) {
			runOffheap(t, program, caseName).expectCrash(status, "SIGSEGV at address 0x10", "invalid_write@invalid_write", "run_invalid_write")
		})
	}
	t.Run("in a child", func(t *testing.T) {
		runOffheap(t, "sh", "-c", `"$0" invalid_write; true`, program).expectCrash(0, "SIGSEGV at address 0x10", "invalid_write@invalid_write", "main")
	})
	t.Run("invalid_call", func(t *testing.T) {
		runOffheap(t, program, "invalid_call").expectCrash(segv, "SIGSEGV at address 0x20", "", "invalid_call@invalid_call", "main")
	})
	t.Run("stack_overflow", func(t *testing.T) {
		runOffheap(t, program, "stack_overflow").expectCrash(segv, "SIGSEGV at address 0x7", "stack_overflow", "stack_overflow")
	})
	t.Run("corrupt_free_list", func(t *testing.T) {
		r := runOffheap(t, program, "corrupt_free_list").expectCrash(abort, "SIGABRT at instruction 0x")
		r.expectText(", in corrupt_free_list ").expectText(getMarkers()["corrupt_free_list"] + "\n    main")

		// The suggested flag finds the cause.
		runOffheap(t, "--all", program, "corrupt_free_list").expectText("write after free")
	})
	t.Run("cgo", func(t *testing.T) {
		runOffheap(t, compileGo(t), "crash").expectCrash(2, "SIGSEGV at address 0x0", "crash@cgo.crash", "main.main@go.crash")
	})
}

func TestRunReportsNoCrashAfterAHandledSignal(t *testing.T) {
	beginRunTest(t)
	runOffheap(t, compileFile(t, "crashes.c"), "handler_recovers").expectResult(3, 0, 0).expectText(": no leaks, no faults")
}
