//go:build linux && amd64

package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/native/procmem"
)

// A snapshot is a copy-on-write copy of a process's private memory: a child of the process that
// never runs the program's code.
//
// The program does not observe it. It sends no SIGCHLD, wait ignores it, no atfork handler runs,
// and it has no descriptors, so one that the program closes is closed.
type snapshot struct {
	memory   *procmem.Process
	pid      int
	pidfd    int
	localPID uint64 // in the namespace of its parent
}

// forkSnapshot forks the process whose threads are stopped. If it returns a snapshot, with or
// without an error, the caller must pass it to deleteSnapshot.
func forkSnapshot(threads stoppedThreads, memory *procmem.Process) (*snapshot, error) {
	in, err := newInjector(threads, memory)
	if err != nil {
		return nil, err
	}
	localPID, pid, err := in.callSystem(unix.SYS_CLONE, [3]uint64{unix.CLONE_FILES})
	if pid == 0 {
		return nil, cmp.Or(err, errCallCanceled)
	}
	consumeWaitStatus(pid)
	optionsErr := unix.PtraceSetOptions(pid, unix.PTRACE_O_EXITKILL|unix.PTRACE_O_TRACESYSGOOD)
	pidfd, pidfdErr := unix.PidfdOpen(pid, 0)
	if pidfdErr != nil {
		_ = unix.Kill(pid, unix.SIGKILL) // it has not been reaped, so pid is not reused
		return nil, pidfdErr
	}
	releaseDescriptors(pid, in.instruction)
	// Copy-on-write may exhaust the memory, and then the kernel should kill the snapshot.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("1000"), 0)
	snapshotMemory, openErr := procmem.Open(pid)
	return &snapshot{snapshotMemory, pid, pidfd, localPID}, cmp.Or(err, optionsErr, openErr)
}

// killUnclaimedSnapshot kills the stopped tracee pid if it is a snapshot, and reports whether it
// is. The kernel does not report a fork whose parent is killed during it.
func killUnclaimedSnapshot(pid int) bool {
	var r unix.PtraceRegs
	if unix.PtraceGetRegs(pid, &r) != nil || r.R9 != injectionMarker {
		return false
	}
	_ = unix.Kill(pid, unix.SIGKILL) // it has not been reaped, so pid is not reused
	resumeThread(pid, 0)
	return true
}

// consumeWaitStatus waits for the next stop of tracee pid, so that handleWaitStatuses does not resume it.
func consumeWaitStatus(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, unix.WALL, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}

// releaseDescriptors gives the stopped snapshot pid an empty table of descriptors. The table that it
// shares would outlive an exec or an exit of its parent, and keep the parent's sockets open.
// Before Linux 5.9 the system call fails, and the table stays shared.
func releaseDescriptors(pid int, instruction procmem.Addr) {
	var r unix.PtraceRegs
	err := unix.PtraceGetRegs(pid, &r)
	r.Rip, r.Rax, r.Orig_rax = uint64(instruction), unix.SYS_CLOSE_RANGE, noSystemCall
	r.Rdi, r.Rsi, r.Rdx = 0, math.MaxUint32, unix.CLOSE_RANGE_UNSHARE
	if err != nil || unix.PtraceSetRegs(pid, &r) != nil {
		return
	}
	// It stops at the call's entry and at its exit, and for each signal to its process group.
	for stopCount := 0; stopCount < 2 && unix.PtraceSyscall(pid, 0) == nil; {
		if int32(consumeWaitStatus(pid).StopSignal()) == systemCallStop {
			stopCount++
		}
	}
}

// isIntact reports whether sn has not been killed. Reads from a killed one fail silently.
func (sn *snapshot) isIntact() bool {
	return strings.HasPrefix(readProcStatus(sn.pid).getField("State"), "t")
}

// deleteSnapshot kills sn, and makes its parent p reap it. It runs outside the supervisor's goroutine.
func (s *supervisor) deleteSnapshot(p *process, sn *snapshot) {
	if sn.memory != nil {
		sn.memory.Close()
	}
	defer s.runTask(func() { s.hasSnapshot = false })
	defer unix.Close(sn.pidfd)
	_ = unix.PidfdSendSignal(sn.pidfd, unix.SIGKILL, nil, 0) // fails if it has already ended
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(sn.pidfd), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	// After an error it remains a zombie until p exits.
	_ = s.runWhileStopped(p, func(threads stoppedThreads, _ bool) error {
		// The parent can reap a tracee only after the tracer has, which handleWaitStatuses may have done.
		_ = unix.Waitid(unix.P_PIDFD, sn.pidfd, &unix.Siginfo{}, unix.WEXITED|unix.WNOHANG|unix.WALL, nil)
		memory, err := procmem.Open(threads.getAnyID())
		if err != nil {
			return err
		}
		defer memory.Close()
		in, err := newInjector(threads, memory)
		if err != nil {
			return errRetry
		}
		_, _, err = in.callSystem(unix.SYS_WAIT4, [3]uint64{sn.localPID, 0, unix.WNOHANG | unix.WCLONE})
		return err
	})
}
