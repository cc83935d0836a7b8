//go:build linux && amd64

package supervise

import (
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/unwind"
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
)

// maxCrashes is the most crashes in a report.
const maxCrashes = 100

func isCrashSignal(sig unix.Signal) bool {
	return slices.Contains([]unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGABRT, unix.SIGILL, unix.SIGFPE, unix.SIGTRAP, unix.SIGSYS}, sig)
}

// A crashSignal is the delivery of a signal for which isCrashSignal is true. It is not yet
// a crash, since runtimes such as Go's and Java's handle SIGSEGV and continue.
type crashSignal struct {
	tid       int
	info      signalInfo
	registers unwind.Registers
}

// signalInfo is Linux's siginfo_t, as it is for a hardware fault.
type signalInfo struct {
	number, _, code int32
	address         procmem.Addr
	_               [104]byte
}

func (i signalInfo) signal() unix.Signal { return unix.Signal(i.number) }

// isFromKernel reports whether an instruction caused the signal, and not kill or raise.
func (i signalInfo) isFromKernel() bool { return i.code > 0 }

// hasAddress reports whether i.address is the memory that an instruction could not access.
func (i signalInfo) hasAddress() bool {
	const codeWithoutAddress = 0x80 // SI_KERNEL, as for a non-canonical address
	return i.isFromKernel() && i.code != codeWithoutAddress && (i.signal() == unix.SIGSEGV || i.signal() == unix.SIGBUS)
}

// ptraceRead makes a request that stores its result in *result.
func ptraceRead[T any](request, tid int, result *T) bool {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), unsafe.Sizeof(*result), uintptr(unsafe.Pointer(result)), 0, 0)
	return errno == 0
}

// isHandlerRunning reports whether c's thread, which is stopped, is in the handler of c's
// signal. The kernel blocks a signal while its handler runs.
func (c *crashSignal) isHandlerRunning() bool {
	var blockedSignals uint64
	return ptraceRead(unix.PTRACE_GETSIGMASK, c.tid, &blockedSignals) && blockedSignals&(1<<(c.info.number-1)) != 0
}

// recordCrashSignal is called when a crash signal is about to be delivered to thread tid.
func (s *supervisor) recordCrashSignal(p *process, tid int) {
	delivered := &crashSignal{tid: tid}
	var r unix.PtraceRegs
	if !ptraceRead(unix.PTRACE_GETSIGINFO, tid, &delivered.info) || unix.PtraceGetRegs(tid, &r) != nil {
		return
	}
	// If a handler re-raises its signal or aborts, the original signal is the cause.
	if last := p.lastCrashSignal; last != nil && last.tid == tid && !delivered.info.isFromKernel() &&
		(last.info.number == delivered.info.number && last.info.isFromKernel() || last.isHandlerRunning()) {
		return
	}
	delivered.registers = unwind.Registers{PC: procmem.Addr(r.Rip), SP: procmem.Addr(r.Rsp), BP: procmem.Addr(r.Rbp)}
	p.lastCrashSignal = delivered
	s.checkForInvalidAccess(p, delivered)
}

// unwindSignal returns the stack at which a signal was received, or nil. Its thread must be stopped.
func (s *supervisor) unwindSignal(signal *crashSignal) native.Trace {
	trace, _ := unwind.Stack(signal.tid, signal.registers, s.Depth, &s.symbols) // fails only if the process has been killed
	return trace
}

func (s *supervisor) removeShimFrames(stack report.Stack) report.Stack {
	shimPath, _ := filepath.EvalSymlinks(s.Shim) // the form that the mappings have
	return slices.DeleteFunc(stack, func(frame stacks.Frame) bool { return frame.Module != "" && frame.Module == shimPath })
}

// checkForCrash is called when thread tid is stopped at its exit. It has crashed if it
// received the last crash signal, and is killed by one or fails from within the handler.
func (s *supervisor) checkForCrash(p *process, tid int, status unix.WaitStatus) {
	last := p.lastCrashSignal
	if last == nil || last.tid != tid || p.hasCrashed || status == 0 || !isCrashSignal(status.Signal()) && !last.isHandlerRunning() {
		return
	}
	crash := report.Crash{Signal: unix.SignalName(last.info.signal()), PC: report.Address(last.registers.PC), Call: report.Call{Thread: uint64(tid)}}
	if last.info.hasAddress() {
		crash.Address = new(report.Address(last.info.address))
	}
	crash.Call.Stack = s.removeShimFrames(s.unwindSignal(last).Symbolize())
	s.addCrash(p, crash)
}

func (s *supervisor) addCrash(p *process, crash report.Crash) {
	p.hasCrashed = true
	if p.hasInvalidAccess { // it is already reported, as a fault
		return
	}
	if len(s.result.Report.Crashes) == maxCrashes {
		s.addNote("Only the first %d crashes are listed.", maxCrashes)
		return
	}
	crash.Process = p.String()
	switch {
	case s.SampleRate != 0:
		crash.Advice = "to look for heap corruption, run it again with --all instead of --sample"
	case s.QuarantineBytes == 0 || !s.Junk || !s.Fences:
		crash.Advice = "to look for a use after free or an uninitialized read, run it again with --all --guard"
	default:
		crash.Advice = "a value of 0xdddddddddddddddd is from freed memory, and 0xcdcdcdcdcdcdcdcd is uninitialized; " +
			"a larger --quarantine detects later writes to freed blocks"
	}
	s.result.Report.Crashes = append(s.result.Report.Crashes, crash)
}
