//go:build linux && amd64

package supervise

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/native/shim"
)

// resolveShimPath returns the absolute path of the shim, and builds it if path is "".
func resolveShimPath(path string) (string, error) {
	var err error
	if path == "" {
		path, err = shim.EnsureLibrary()
	} else {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return "", err
	}
	if strings.ContainsAny(path, preloadSeparators) {
		return "", fmt.Errorf("LD_PRELOAD cannot name %q, which has a space or a colon; set XDG_CACHE_HOME, or pass --shim with a copy", path)
	}
	_, err = os.Stat(path)
	return path, err
}

func (s *supervisor) startCommand() error {
	path, err := exec.LookPath(s.Command[0])
	if err != nil {
		return err
	}
	program := s.newProgram(path, resolveInterpreter(path), os.Environ())
	// A static program never registers, but its children must be traced from their start.
	traceFromStart := program.isStatic && !program.isSetuid && !s.hasBreakpoint()

	cmd := s.newCommand(!program.isIncompatible, traceFromStart)
	err = cmd.Start()
	if traceFromStart && errors.Is(err, unix.EPERM) {
		cmd, traceFromStart = s.newCommand(true, false), false
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	s.command = s.getOrAddProcess(cmd.Process.Pid)
	s.command.program = program
	if traceFromStart {
		s.seizeAfterExec(s.command)
	}
	return cmd.Process.Release() // handleWaitStatuses waits for it
}

func (s *supervisor) newCommand(preloadShim, traceFromStart bool) *exec.Cmd {
	cmd := exec.Command(s.Command[0], s.Command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL, Ptrace: traceFromStart}
	if preloadShim {
		libraries := strings.TrimSuffix(s.Shim+":"+os.Getenv(preloadVariable), ":")
		cmd.Env = append(os.Environ(), preloadVariable+"="+libraries, socketVariable+"="+s.socket.name)
	}
	return cmd
}

// seizeAfterExec replaces PTRACE_TRACEME, which does not support job control, with
// PTRACE_SEIZE. SIGSTOP keeps p from running in between. These calls fail only if p has been
// killed, which handleWaitStatuses then reports.
func (s *supervisor) seizeAfterExec(p *process) {
	waitForStop := func() {
		for unix.Waitid(unix.P_PID, p.pid, &unix.Siginfo{}, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
			continue
		}
	}
	waitForStop()
	_ = ptrace(unix.PTRACE_DETACH, p.pid, int(unix.SIGSTOP))
	waitForStop()
	s.attachProcess(p)
	_ = unix.Kill(p.pid, unix.SIGCONT)
	resumeThread(p.pid, 0)
}
