//go:build linux && amd64

// This file hides ptrace's stops from blocking system calls. A stop makes some calls fail with
// EINTR, and makes a write return a short count. The stops are those of a live search, and those
// for ignored signals, which the kernel discards only in a process that is not traced.
//
//  1. At the stop, the thread is rewound to its SYSCALL instruction. For a short count, its
//     arguments are changed to the remaining bytes.
//  2. It runs under PTRACE_SYSCALL, so it stops again before it executes any other instruction.
//  3. At that stop its registers are restored, with the combined result. If the call is still
//     incomplete, and no signal handler is about to run, step 1 follows.

package supervise

import (
	"math"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	systemCallInstructionSize = 2
	noSystemCall              = math.MaxUint64 // as a value of Orig_rax
	errRestartSystemCall      = 512            // the kernel's ERESTARTSYS
)

// A restartedCall is a system call that a thread executes again, from its first interruption
// until it returns to the program.
type restartedCall struct {
	registers unix.PtraceRegs // the program's; Rax is -EINTR, or the number of bytes transferred
	startTime time.Time
	isRunning bool // the thread has other registers
	hasEnded  bool // it has a final result, even if that is a short count
}

func (c *restartedCall) isTransfer() bool { return int64(c.registers.Rax) > 0 }

func encodeErrno(errno unix.Errno) uint64 { return -uint64(errno) }

// isAtSystemCallEntry reports whether the stopped thread tid is about to execute a system call.
func isAtSystemCallEntry(tid int) bool {
	var r unix.PtraceRegs
	return readStopCode(tid) == systemCallStop && unix.PtraceGetRegs(tid, &r) == nil && r.Rax == encodeErrno(unix.ENOSYS)
}

// isSignalIgnored reports whether delivering sig to thread tid would have no effect.
func isSignalIgnored(tid int, sig unix.Signal) bool {
	status := readProcStatus(tid)
	isInMask := func(field string) bool {
		mask, _ := strconv.ParseUint(status.getField(field), 16, 64)
		return mask&(1<<(sig-1)) != 0
	}
	isIgnoredByDefault := sig == unix.SIGCHLD || sig == unix.SIGCONT || sig == unix.SIGURG || sig == unix.SIGWINCH
	return isInMask("SigIgn") || isIgnoredByDefault && !isInMask("SigCgt")
}

// resumeInterruptedThread resumes thread tid and delivers sig, unless that is 0. If the program
// would not observe sig, it restarts the system call that the stop has interrupted.
//
// The ptrace requests in this file fail only if the thread has been killed.
func (p *process) resumeInterruptedThread(tid int, sig unix.Signal) {
	call := p.restartedCalls[tid]
	delete(p.restartedCalls, tid)
	if call == nil {
		call = new(restartedCall)
		_ = unix.PtraceGetRegs(tid, &call.registers)
	}
	r, isIncomplete := p.prepareRestart(tid, call)
	// A write that raises SIGPIPE has failed, and each restart would raise it again.
	if !isIncomplete || sig == unix.SIGPIPE || sig != 0 && !isSignalIgnored(tid, sig) {
		resumeThread(tid, sig)
		return
	}
	if call.startTime.IsZero() {
		call.startTime = time.Now()
	} else if timeout, result := p.readTimeout(tid, &r); time.Since(call.startTime) >= timeout {
		// Each restart has the full timeout, so frequent signals could postpone it indefinitely.
		if !call.isTransfer() {
			call.registers.Rax = result
			_ = unix.PtraceSetRegs(tid, &call.registers)
		}
		resumeThread(tid, 0)
		return
	}
	if call.isTransfer() {
		setKillOnTracerExit(tid, true)
	}
	r.Rip, r.Rax, r.Orig_rax = r.Rip-systemCallInstructionSize, r.Orig_rax, noSystemCall
	_ = unix.PtraceSetRegs(tid, &r)
	_ = unix.PtraceSyscall(tid, 0)
	call.isRunning, p.restartedCalls[tid] = true, call
}

// prepareRestart returns the system call that completes call, if call is incomplete.
func (p *process) prepareRestart(tid int, call *restartedCall) (r unix.PtraceRegs, isIncomplete bool) {
	switch {
	case call.hasEnded:
		return r, false
	case call.isTransfer():
		return p.describeRemainder(tid, call.registers)
	}
	return call.registers, call.registers.Rax == encodeErrno(unix.EINTR) && failsAfterStop(call.registers.Orig_rax)
}

// restoreRegisters gives thread tid the program's registers, if it is running a restarted call.
// It must be stopped, but not at the entry of that call.
func (p *process) restoreRegisters(tid int) {
	call := p.restartedCalls[tid]
	var r unix.PtraceRegs
	if call == nil || !call.isRunning || unix.PtraceGetRegs(tid, &r) != nil {
		return
	}
	wasTransfer := call.isTransfer()
	switch {
	case r.Orig_rax == noSystemCall: // the call has not started
	case !wasTransfer:
		call.registers.Rax, call.hasEnded = r.Rax, int64(r.Rax) <= 0 && r.Rax != encodeErrno(unix.EINTR)
	case int64(r.Rax) > 0:
		call.registers.Rax += r.Rax
	default:
		call.hasEnded = r.Rax != encodeErrno(unix.EINTR) && r.Rax != encodeErrno(errRestartSystemCall)
	}
	_ = unix.PtraceSetRegs(tid, &call.registers)
	call.isRunning = false
	if wasTransfer {
		setKillOnTracerExit(tid, false)
	}
}

// cancelTransfers makes p's restarted transfers return their short counts, so that p can
// continue after the supervisor has exited.
func (p *process) cancelTransfers() {
	for tid, call := range p.restartedCalls {
		if call.isRunning && call.isTransfer() {
			_ = unix.PtraceInterrupt(tid)
			p.waitForInterrupt(tid, time.Now().Add(threadStopTimeout))
		}
	}
}
