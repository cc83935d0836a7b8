// Package supervise runs a command with the malloc shim preloaded, and reports on
// it and on every process that it starts.
//
// One goroutine handles every event. It is locked to one thread, as ptrace requires.
//
//  1. When the shim starts in a process, it registers: it connects to a socket and sends its
//     tables (socket.go). The supervisor maps them and sets the options (process.go).
//  2. The supervisor attaches to the process with ptrace, and is then notified of each new
//     thread, fork, exec, signal and exit (tracer.go). At an exec it checks whether the
//     new program can be tracked (program.go).
//  3. The shim connects again when it detects a fault (events.go).
//  4. When a process is exiting and all its threads have stopped, its memory still exists,
//     and is searched for leaks (leaks.go). The process cannot do this itself, because
//     neither a Go program nor a crash (crash.go) runs exit handlers.
//  5. On request, a running process is stopped briefly and forked, and the fork is searched (live.go).
package supervise

import (
	"io"
	"net"
	"syscall"

	"github.com/offheap/offheap/internal/native/suppress"
	"github.com/offheap/offheap/internal/report"
)

// Options specify what to run and what to check.
type Options struct {
	Command []string
	Shim    string // the library to preload; "" builds it

	Depth           int   // of stacks
	SampleRate      int64 // mean bytes between samples; 0 tracks every block
	Fences          bool
	Junk            bool
	Poison          bool
	QuarantineBytes int64
	GuardInterval   uint32 // one block in this many gets guard pages; 0 for none

	// Where to stop for a debugger. If any of these is set, the command is not traced.
	BreakOnFault bool
	BreakID      uint32
	BreakAddr    uint64
	BreakSite    string // a function, or FILE:LINE

	Suppressions     suppress.Rules
	ListReachable    bool
	FailOnGoHeld     bool // blocks held only from Go's heap are leaks
	Wait             bool // for processes that outlive the command
	DebugDirectories []string

	// LeakSignal, if not 0, starts a leak search of the running processes when the supervisor or
	// a traced process receives it. With OnlyNewLeaks, that omits what the last search reported.
	LeakSignal   syscall.Signal
	OnlyNewLeaks bool

	Log             io.Writer    // for messages while the command runs
	Trace           io.Writer    // for a line on each call, or nil
	HTTPListener    net.Listener // to serve profiles while the command runs, or nil
	CompleteProfile bool         // set the report's Profile, which symbolizes every stack
}

func (o *Options) hasBreakpoint() bool {
	return o.BreakOnFault || o.BreakID != 0 || o.BreakAddr != 0 || o.BreakSite != ""
}

// A Result is a command's exit status, and the findings in all its processes.
type Result struct {
	Status int // as in a shell: 128+N for signal N
	Report report.Report

	// HasUncheckedProcess means that some process could not be checked as requested. The
	// report's notes have the process and the reason.
	HasUncheckedProcess bool
}
