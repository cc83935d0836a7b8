//go:build linux && amd64

package supervise

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const traceOptions = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK |
	unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACEEXIT | unix.PTRACE_O_TRACESYSGOOD

var errReservedForDebugger = errors.New("it was not traced, so that a debugger can attach")

// ptrace makes a request for which x/sys has no function.
func ptrace(request, tid, data int) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, uintptr(data), 0, 0); errno != 0 {
		return os.NewSyscallError("ptrace", errno)
	}
	return nil
}

// resumeThread fails only if the thread has been killed, which wait4 reports.
func resumeThread(tid int, sig unix.Signal) { _ = unix.PtraceCont(tid, int(sig)) }

// setKillOnTracerExit is enabled while thread tid has registers that are not the program's. If
// the supervisor were killed then, the thread would continue with them, and could corrupt data.
func setKillOnTracerExit(tid int, isEnabled bool) {
	options := traceOptions
	if isEnabled {
		options |= unix.PTRACE_O_EXITKILL
	}
	_ = unix.PtraceSetOptions(tid, options) // fails only if the thread has been killed
}

// getPtraceEvent returns the PTRACE_EVENT of a stop, or 0 for the delivery of a signal.
func getPtraceEvent(status unix.WaitStatus) int { return int(status >> 16) }

// attachProcess starts tracing p, which has one thread.
func (s *supervisor) attachProcess(p *process) {
	switch {
	case s.tracedThreads[p.pid] != nil: // it inherited the tracer from its parent
	case s.hasBreakpoint():
		p.attachError = errReservedForDebugger
	default:
		p.attachError = ptrace(unix.PTRACE_SEIZE, p.pid, traceOptions)
		if p.attachError == nil {
			s.addRunningThread(p, p.pid)
		}
	}
}

func (s *supervisor) addRunningThread(p *process, tid int) {
	s.tracedThreads[tid], p.runningThreads[tid] = p, true
}

// A procStatus is the text of /proc/TID/status. It is empty if the thread no longer exists.
type procStatus string

func readProcStatus(tid int) procStatus {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", tid))
	return procStatus(text)
}

func (s procStatus) getField(name string) string {
	_, rest, _ := strings.Cut(string(s), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// getNumber returns 0 if the field is missing.
func (s procStatus) getNumber(name string) int {
	number, _ := strconv.Atoi(s.getField(name))
	return number
}

// findOrAddThread returns the process of thread tid, which the kernel may have attached
// automatically. It returns nil if the thread is not traced.
func (s *supervisor) findOrAddThread(tid int) *process {
	if p := s.tracedThreads[tid]; p != nil {
		return p
	}
	status := readProcStatus(tid)
	if status.getNumber("TracerPid") != unix.Gettid() {
		return nil
	}
	p := s.getOrAddProcess(status.getNumber("Tgid"))
	if parent := s.processes[status.getNumber("PPid")]; parent != nil && p.program.path == "" {
		p.parentPID, p.program = parent.pid, program{path: parent.program.path, instanceAddress: parent.program.instanceAddress}
	}
	s.addRunningThread(p, tid)
	return p
}

// handleWaitStatuses handles the pending state changes of children and tracees. It also runs
// pending tasks, so that a program that stops constantly cannot starve its own requests.
func (s *supervisor) handleWaitStatuses() {
	for {
		var status unix.WaitStatus
		tid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED|unix.WALL|unix.WNOTHREAD, nil)
		switch {
		case err != nil || tid == 0:
			return
		case status.Stopped():
			s.handleStop(tid, status)
		default:
			s.handleTermination(tid, status)
		}
		select {
		case task := <-s.tasks:
			task()
		default:
		}
	}
}

func (s *supervisor) handleStop(tid int, status unix.WaitStatus) {
	if s.tracedThreads[tid] == nil && killUnclaimedSnapshot(tid) {
		return
	}
	p, sig, event := s.findOrAddThread(tid), status.StopSignal(), getPtraceEvent(status)
	if p == nil {
		s.handleCommandStop()
		return
	}
	if p.restartedCalls[tid] != nil && event != unix.PTRACE_EVENT_EXEC {
		if isAtSystemCallEntry(tid) {
			_ = unix.PtraceSyscall(tid, 0) // fails only if the thread has been killed
			return
		}
		p.restoreRegisters(tid)
	}
	message, _ := unix.PtraceGetEventMsg(tid)
	switch event {
	case 0:
		switch {
		case int32(sig) == systemCallStop:
			sig = 0
		case sig == s.LeakSignal:
			s.requestLiveSearch()
			sig = 0
		case isCrashSignal(sig):
			s.recordCrashSignal(p, tid)
		}
		p.resumeInterruptedThread(tid, sig)
	case unix.PTRACE_EVENT_STOP:
		if sig == unix.SIGTRAP { // a new thread, an interrupt, or the end of a job-control stop
			p.resumeInterruptedThread(tid, 0)
			break
		}
		_ = ptrace(unix.PTRACE_LISTEN, tid, 0)
		if tid == s.command.pid {
			s.handleCommandStop()
		}
	case unix.PTRACE_EVENT_EXEC:
		s.handleExec(p, int(message))
	case unix.PTRACE_EVENT_EXIT:
		s.handleExit(p, tid, unix.WaitStatus(message))
	default: // a clone or a fork
		s.findOrAddThread(int(message))
		resumeThread(tid, 0)
	}
}

// handleExec handles a new program. The thread that called exec now has the process's id.
func (s *supervisor) handleExec(p *process, formerTID int) {
	delete(s.tracedThreads, formerTID)
	clear(p.runningThreads)
	clear(p.restartedCalls)
	p.killedThreads, p.lastCrashSignal = nil, nil
	s.addRunningThread(p, p.pid)
	s.finishImage(p, nil)
	s.reportIfUnregistered(p, false)
	p.program = s.inspectProgram(p)
	if p.program.isIncompatible {
		s.detachProcess(p)
	} else {
		resumeThread(p.pid, 0)
	}
}

// detachProcess lets p, which has just called exec, run without the shim and the tracer.
// LeakSanitizer, for example, uses ptrace on its own threads.
func (s *supervisor) detachProcess(p *process) {
	s.reportIfUnregistered(p, false)
	if err := p.removeFromPreload(s.Shim); err != nil {
		s.addNote("The shim could not be removed from the environment of %v: %v.", p, err)
	}
	_ = unix.PtraceDetach(p.pid) // fails only if p has been killed
	delete(s.tracedThreads, p.pid)
	clear(p.runningThreads)
	if p != s.command {
		delete(s.processes, p.pid)
	}
}

// handleExit keeps a thread stopped if its whole process is exiting. A thread that exits
// alone, or because of an exec, is resumed, since the others may be waiting for it.
func (s *supervisor) handleExit(p *process, tid int, status unix.WaitStatus) {
	var registers unix.PtraceRegs
	err := unix.PtraceGetRegs(tid, &registers)
	delete(p.runningThreads, tid)
	if err != nil {
		resumeThread(tid, 0)
		return
	}
	s.checkForCrash(p, tid, status)
	thread := readThread(tid, &registers, tid == p.pid)
	calledThreadExit := registers.Orig_rax == unix.SYS_EXIT
	processIsExiting := len(p.runningThreads) == 0 || len(p.exitingThreads) > 0 ||
		!calledThreadExit && (status != 0 || registers.Orig_rax == unix.SYS_EXIT_GROUP)
	if !processIsExiting {
		resumeThread(tid, 0)
		// The cause may be exit(0) in a thread whose own stop has not been reported yet.
		if !calledThreadExit {
			p.killedThreads = append(p.killedThreads, thread)
		}
		return
	}
	p.exitingThreads[tid], p.lastExitTime = thread, time.Now()
	if len(p.runningThreads) == 0 {
		s.completeExit(p)
	}
}

// completeExit searches p, whose threads are stopped at their exit, and then resumes them.
func (s *supervisor) completeExit(p *process) {
	if p.image == nil { // after a fork, the shim may have started and failed to register
		if id := p.readInstanceID(); id != 0 && !s.registeredInstances[id] {
			p.program.registrationPending = true
		}
	}
	s.searchAtExit(p)
	for tid := range p.exitingThreads {
		resumeThread(tid, 0)
	}
	clear(p.exitingThreads)
}

// checkExitTimeout stops waiting for a thread that was already exiting when its process
// began to exit. The kernel does not stop such a thread again.
func (s *supervisor) checkExitTimeout(p *process) {
	if len(p.exitingThreads) > 0 && time.Since(p.lastExitTime) > threadStopTimeout {
		s.completeExit(p)
	}
}

func (s *supervisor) handleTermination(tid int, status unix.WaitStatus) {
	if p := s.tracedThreads[tid]; p != nil {
		delete(s.tracedThreads, tid)
		delete(p.runningThreads, tid)
		delete(p.restartedCalls, tid)
		if len(p.runningThreads) == 0 && len(p.exitingThreads) > 0 {
			s.completeExit(p)
		}
	}
	if p := s.processes[tid]; p != nil {
		delete(s.processes, tid)
		s.commandEnded = s.commandEnded || p == s.command
		s.finishProcess(p, status)
	}
}
