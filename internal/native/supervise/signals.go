//go:build linux && amd64

package supervise

import (
	"fmt"
	"os"
	"os/signal"
	"slices"

	"golang.org/x/sys/unix"
)

// The signals that are forwarded to the command. A terminal sends the first group to the
// whole foreground process group, in which case the command has already received them.
var (
	terminalSignals = []unix.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTSTP, unix.SIGWINCH}
	otherSignals    = []unix.Signal{unix.SIGHUP, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGABRT, unix.SIGCONT}
)

// jobControl delays the supervisor's own stop on SIGTSTP until the command has stopped,
// because a traced process cannot receive a signal while its tracer is stopped.
type jobControl struct{ stopRequested, commandStopped bool }

// notifySignals skips forwarded signals that are ignored, as under nohup, so that the
// command inherits that disposition.
func (s *supervisor) notifySignals(signals chan<- os.Signal) {
	if s.LeakSignal != 0 {
		signal.Notify(signals, s.LeakSignal)
	}
	for _, sig := range slices.Concat(terminalSignals, otherSignals) {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
}

func isTerminationSignal(sig os.Signal) bool {
	return sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGHUP || sig == unix.SIGQUIT
}

// requestLiveSearch starts a search of the running processes, which logs its result. As with
// signals, a request is merged with one that is still pending.
func (s *supervisor) requestLiveSearch() {
	if s.isSearchRequested.Swap(true) {
		return
	}
	go func() {
		s.liveSearchMu.Lock()
		defer s.liveSearchMu.Unlock()
		s.isSearchRequested.Store(false)
		searches := s.searchRunningProcesses(s.OnlyNewLeaks)
		s.runTask(func() { fmt.Fprintln(s.Log, searches) })
	}()
}

func (s *supervisor) handleSignal(sig unix.Signal) {
	if sig == s.LeakSignal {
		s.requestLiveSearch()
		return
	}
	sentByTerminal := slices.Contains(terminalSignals, sig) && isInForeground()
	if !s.commandEnded && !sentByTerminal {
		_ = unix.Kill(s.command.pid, sig) // it has not been reaped, so its pid is not reused
	}
	switch sig {
	case unix.SIGTSTP:
		s.stopRequested = true
		s.stopSelfIfReady()
	case unix.SIGCONT:
		s.jobControl = jobControl{}
	}
}

func (s *supervisor) handleCommandStop() {
	s.commandStopped = true
	s.stopSelfIfReady()
}

func (s *supervisor) stopSelfIfReady() {
	if s.stopRequested && (s.commandStopped || s.commandEnded) {
		s.jobControl = jobControl{}
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP) // a process may always signal itself
	}
}

func isInForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foregroundGroup, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foregroundGroup == unix.Getpgrp()
}
