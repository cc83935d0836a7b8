//go:build linux && amd64

package supervise

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/native/procmem"
)

// injectionMarker is the sixth argument of each injected call, which none of them uses. A child
// process inherits it in its registers.
const injectionMarker = 0x70616568_66666f

// The si_code of two kinds of ptrace stop.
const (
	cloneStop      = int32(unix.SIGTRAP) | unix.PTRACE_EVENT_CLONE<<8
	systemCallStop = int32(unix.SIGTRAP) | 0x80 // PTRACE_O_TRACESYSGOOD
)

// isInterruptStop reports whether code is the si_code of a PTRACE_INTERRUPT or a job-control stop.
func isInterruptStop(code int32) bool { return code>>8 == unix.PTRACE_EVENT_STOP }

var (
	errNoUsableThread = errors.New("each thread has its own seccomp filter, or is stopped for another reason")
	errCallCanceled   = errors.New("the thread was killed during the system call")
)

// An injector makes a stopped thread execute system calls, and restores its state after each.
type injector struct {
	tid         int
	instruction procmem.Addr // a SYSCALL in the thread's address space
}

// newInjector chooses one of threads, which interruptThreads has stopped.
func newInjector(threads stoppedThreads, memory *procmem.Process) (injector, error) {
	for tid, thread := range threads {
		code := readStopCode(tid)
		if (isInterruptStop(code) || code == systemCallStop) && !hasOwnSeccompFilter(tid) && (thread.IsInSystemCall || !mayBeInRestartableSequence(tid, memory)) {
			instruction, err := findSystemCallInstruction(memory)
			return injector{tid, instruction}, err
		}
	}
	return injector{}, errNoUsableThread
}

// readStopCode returns the si_code of the stop that thread tid is in, or 0.
func readStopCode(tid int) int32 {
	var info signalInfo
	ptraceRead(unix.PTRACE_GETSIGINFO, tid, &info)
	return info.code
}

// hasOwnSeccompFilter reports whether thread tid has a filter that it has not inherited from
// the supervisor. Such a filter may kill the process for an unexpected system call.
func hasOwnSeccompFilter(tid int) bool {
	status, ownStatus := readProcStatus(tid), readProcStatus(os.Getpid())
	mode, count := status.getField("Seccomp"), status.getField("Seccomp_filters")
	return mode != "0" && (count == "" || count != ownStatus.getField("Seccomp_filters") || mode != ownStatus.getField("Seccomp"))
}

// mayBeInRestartableSequence reports whether thread tid has an rseq critical section set. The
// kernel would clear it during an injected call, and then resume the section without aborting it.
func mayBeInRestartableSequence(tid int, memory *procmem.Process) bool {
	const criticalSectionOffset = 8 // of rseq_cs in struct rseq
	var configuration struct {
		area procmem.Addr
		_    [4]uint32
	}
	return !ptraceRead(unix.PTRACE_GET_RSEQ_CONFIGURATION, tid, &configuration) ||
		configuration.area != 0 && memory.ReadWord(configuration.area+criticalSectionOffset) != 0
}

// findSystemCallInstruction searches the vDSO, which every program has and none modifies.
func findSystemCallInstruction(memory *procmem.Process) (procmem.Addr, error) {
	mappings, err := memory.ReadMappings()
	if i := slices.IndexFunc(mappings, func(m procmem.Mapping) bool { return m.Name == "[vdso]" }); i >= 0 {
		if offset := bytes.Index(memory.NewReader().ReadPrefix(mappings[i].Span), []byte{0x0f, 0x05}); offset >= 0 {
			return mappings[i].Start + procmem.Addr(offset), nil
		}
	}
	return 0, cmp.Or(err, errors.New("the process has no vDSO"))
}

func setSignalMask(tid int, mask uint64) {
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SETSIGMASK, uintptr(tid), unsafe.Sizeof(mask), uintptr(unsafe.Pointer(&mask)), 0, 0)
}

// callSystem executes a system call whose other arguments are 0. If the call creates a
// process, childPID is its id in the supervisor's namespace, even with an error.
//
// The ptrace requests fail only if the thread has been killed, which ends the wait for it.
func (in injector) callSystem(number uint64, arguments [3]uint64) (result uint64, childPID int, err error) {
	var saved unix.PtraceRegs
	var savedMask uint64
	if unix.PtraceGetRegs(in.tid, &saved) != nil || !ptraceRead(unix.PTRACE_GETSIGMASK, in.tid, &savedMask) {
		return 0, 0, errCallCanceled
	}
	r := saved
	r.Rip, r.Rax, r.Orig_rax = uint64(in.instruction), number, noSystemCall
	r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9 = arguments[0], arguments[1], arguments[2], 0, 0, injectionMarker
	setKillOnTracerExit(in.tid, true) // a child inherits this
	_ = unix.PtraceSetRegs(in.tid, &r)
	setSignalMask(in.tid, math.MaxUint64)

	childPID, isComplete := in.runUntilCallReturns()
	_ = unix.PtraceGetRegs(in.tid, &r)
	_ = unix.PtraceSetRegs(in.tid, &saved)
	setSignalMask(in.tid, savedMask)
	setKillOnTracerExit(in.tid, false)
	if !isComplete {
		return 0, childPID, errCallCanceled
	}
	// The kernel restarts the thread's own system call only after an interrupt. This also returns
	// the thread to a job-control stop.
	_ = unix.PtraceInterrupt(in.tid)
	resumeThread(in.tid, 0)
	if int64(r.Rax) < 0 {
		return 0, childPID, unix.Errno(-r.Rax)
	}
	return r.Rax, childPID, nil
}

// runUntilCallReturns leaves the stop of a killed thread to handleWaitStatuses.
func (in injector) runUntilCallReturns() (childPID int, isComplete bool) {
	for hasEntered, sig := false, 0; ; {
		var info signalInfo
		if unix.PtraceSyscall(in.tid, sig) != nil || !waitForStop(in.tid, func() bool { return false }) ||
			!ptraceRead(unix.PTRACE_GETSIGINFO, in.tid, &info) {
			return childPID, false
		}
		switch sig = 0; {
		case isInterruptStop(info.code):
		case info.signal() == unix.SIGSTOP: // it cannot be blocked
			sig = int(unix.SIGSTOP)
		case info.code == cloneStop:
			message, _ := unix.PtraceGetEventMsg(in.tid)
			childPID = int(message)
		case info.code == systemCallStop && !hasEntered:
			hasEntered = true
		default:
			return childPID, info.code == systemCallStop
		}
	}
}
