//go:build linux && amd64

package supervise

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/reach"
)

// threadStopTimeout is how long to wait for all the threads of a process to stop.
const threadStopTimeout = 2 * time.Second

// stoppedThreads are the threads of one process, by id.
type stoppedThreads map[int]reach.Thread

// getAnyID returns an id through which the process's memory can be opened. The process's
// own id is not one after its main thread has exited.
func (t stoppedThreads) getAnyID() int { return slices.Min(slices.Collect(maps.Keys(t))) }

// interruptThreads stops p's threads. It does not consume their wait statuses, so
// handleWaitStatuses resumes them later, also after an error.
func interruptThreads(p *process, timeout time.Duration) (stoppedThreads, error) {
	if p.attachError != nil {
		return nil, p.attachError
	}
	for tid := range p.runningThreads {
		_ = unix.PtraceInterrupt(tid) // a failure causes the timeout below
	}
	threads, deadline := stoppedThreads{}, time.Now().Add(timeout)
	for tid := range p.runningThreads {
		var registers unix.PtraceRegs
		if !p.waitForInterrupt(tid, deadline) || unix.PtraceGetRegs(tid, &registers) != nil {
			return nil, errNotStopped
		}
		threads[tid] = readThread(tid, &registers, tid == p.pid)
	}
	if len(threads) == 0 {
		return nil, errNotStopped
	}
	return threads, nil
}

// waitForInterrupt reports whether thread tid, which has been interrupted, stops by deadline.
// It then has the program's registers.
func (p *process) waitForInterrupt(tid int, deadline time.Time) bool {
	for waitForStop(tid, func() bool { return time.Now().After(deadline) }) {
		if !isAtSystemCallEntry(tid) {
			p.restoreRegisters(tid)
			return true
		}
		_, _ = unix.PtraceInterrupt(tid), unix.PtraceSyscall(tid, 0) // these fail only if it has been killed
	}
	return false
}

// waitForStop reports whether thread tid stops before it ends or isTimedOut returns true. It
// polls, because wait4 blocks indefinitely on a main thread that has ended before the others.
func waitForStop(tid int, isTimedOut func() bool) bool {
	for {
		if _, err := unix.PtraceGetEventMsg(tid); err == nil {
			return true
		}
		if _, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", tid)); errors.Is(err, os.ErrNotExist) || isTimedOut() {
			return false
		}
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil) // time.Sleep takes at least 1 ms
	}
}

// readThread describes the stopped thread tid, whose general registers are r.
func readThread(tid int, r *unix.PtraceRegs, isMain bool) reach.Thread {
	const unblockableSignals = 1<<(unix.SIGKILL-1) | 1<<(unix.SIGSTOP-1)
	const standardSignals = 1<<31 - 1
	var blockedSignals uint64
	ptraceRead(unix.PTRACE_GETSIGMASK, tid, &blockedSignals)
	thread := reach.Thread{
		PC: procmem.Addr(r.Rip), SP: procmem.Addr(r.Rsp), BP: procmem.Addr(r.Rbp), TCB: procmem.Addr(r.Fs_base),
		IsMain: isMain, IsInSystemCall: int64(r.Orig_rax) >= 0,
		BlocksAllSignals: (blockedSignals|unblockableSignals)&standardSignals == standardSignals,
	}
	for _, value := range []uint64{r.Rax, r.Rbx, r.Rcx, r.Rdx, r.Rsi, r.Rdi, r.Rbp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15} {
		thread.Registers = append(thread.Registers, procmem.Addr(value))
	}
	if !thread.IsInSystemCall { // no vector register is preserved across a call of the wrapper
		thread.Registers = append(thread.Registers, readVectorRegisters(tid)...)
	}
	return thread
}

// readVectorRegisters returns the non-zero words of the XSAVE area of thread tid. During a
// memmove or a swap, they have the only copy of a pointer.
func readVectorRegisters(tid int) (words []procmem.Addr) {
	const ntX86XState, avx512StateSize = 0x202, 2688
	state := make([]byte, avx512StateSize)
	vector := unix.Iovec{Base: &state[0], Len: uint64(len(state))}
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETREGSET, uintptr(tid), ntX86XState, uintptr(unsafe.Pointer(&vector)), 0, 0)
	for word := range slices.Chunk(state, procmem.WordSize) {
		if value := binary.LittleEndian.Uint64(word); value != 0 {
			words = append(words, procmem.Addr(value))
		}
	}
	return words
}
