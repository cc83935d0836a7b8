//go:build linux && amd64

package supervise

import (
	"bufio"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/profiler"
	"github.com/offheap/offheap/internal/native/symbols"
)

const (
	// pollInterval is how often events are read without a request from the shim.
	pollInterval = 250 * time.Millisecond

	// descendantTimeout is how long other processes may run after the command has ended.
	descendantTimeout = 500 * time.Millisecond
)

type supervisor struct {
	Options
	symbols     symbols.Table
	profiler    *profiler.Profiler
	socket      *socket
	traceWriter *bufio.Writer
	tasks       chan func()   // from other goroutines, to run on the supervisor's
	done        chan struct{} // closed when no more tasks will run

	liveSearchMu      sync.Mutex  // serializes the searches of running processes
	isSearchRequested atomic.Bool // by a signal, for a search that has not started
	hasSnapshot       bool        // a search has forked a process, and has not deleted the fork

	command             *process
	commandEnded        bool
	processes           map[int]*process
	tracedThreads       map[int]*process
	registeredInstances map[procmem.Addr]bool // by Header.InstanceID
	executables         map[fileVersion]executable
	jobControl
	summary
}

// Run runs the command until it ends.
func Run(options Options) (result *Result, err error) {
	s := &supervisor{
		Options:             options,
		symbols:             symbols.Table{DebugDirectories: options.DebugDirectories},
		traceWriter:         bufio.NewWriter(options.Trace),
		tasks:               make(chan func()),
		done:                make(chan struct{}),
		processes:           map[int]*process{},
		tracedThreads:       map[int]*process{},
		registeredInstances: map[procmem.Addr]bool{},
		executables:         map[fileVersion]executable{},
	}
	go func() {
		// The thread exits with the goroutine, which detaches it from the remaining tracees.
		runtime.LockOSThread()
		defer close(s.done)
		result, err = s.superviseCommand()
	}()
	<-s.done
	return result, err
}

func (s *supervisor) superviseCommand() (result *Result, err error) {
	defer s.symbols.Close()
	s.Shim, err = resolveShimPath(s.Shim)
	if err != nil {
		return nil, err
	}
	s.socket, err = openSocket()
	if err != nil {
		return nil, err
	}
	defer s.socket.Close()
	go s.socket.serveRequests(func(r request) (accepted bool) {
		s.runTask(func() { accepted = s.handleRequest(r) })
		return accepted
	})
	if s.HTTPListener != nil {
		defer s.startHTTPServer().Close()
	}

	childSignals, forwardedSignals := make(chan os.Signal, 1), make(chan os.Signal, 16)
	signal.Notify(childSignals, unix.SIGCHLD)
	defer signal.Stop(childSignals)
	s.notifySignals(forwardedSignals)
	defer signal.Stop(forwardedSignals)
	s.profiler = profiler.New(&s.symbols, s.CompleteProfile)
	if err := s.startCommand(); err != nil {
		return nil, err
	}
	s.runEventLoop(childSignals, forwardedSignals)
	s.prepareToDetach(childSignals)
	result = s.buildResult()
	if err := s.traceWriter.Flush(); err != nil {
		s.addNote("The trace is truncated: %v.", err)
	}
	return result, nil
}

// runTask runs task on the supervisor's goroutine, unless that has finished.
func (s *supervisor) runTask(task func()) {
	finished := make(chan struct{})
	select {
	case s.tasks <- func() { defer close(finished); task() }:
		<-finished
	case <-s.done:
	}
}

// runEventLoop returns when the command and its descendants have ended.
func (s *supervisor) runEventLoop(childSignals, forwardedSignals <-chan os.Signal) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	sampleTimer := time.NewTimer(s.profiler.SampleInterval())
	defer sampleTimer.Stop()
	var timeout <-chan time.Time
	for !s.commandEnded || len(s.tracedThreads) > 0 {
		if s.commandEnded && timeout == nil && !s.Wait {
			timeout = time.After(descendantTimeout)
		}
		select {
		case <-childSignals:
			s.handleWaitStatuses()
		case task := <-s.tasks:
			task()
		case sig := <-forwardedSignals:
			if s.commandEnded && isTerminationSignal(sig) {
				return
			}
			s.handleSignal(sig.(unix.Signal))
		case <-ticker.C:
			s.handleWaitStatuses()
			for _, p := range s.processes {
				s.handleEvents(p)
				s.checkExitTimeout(p)
			}
		case <-sampleTimer.C:
			sampleTimer.Reset(s.sampleProcesses())
		case <-timeout:
			return
		}
	}
}

// prepareToDetach undoes the supervisor's changes to the processes that outlive it.
func (s *supervisor) prepareToDetach(childSignals <-chan os.Signal) {
	for s.hasSnapshot { // its parent would never reap it
		select {
		case <-childSignals:
		case task := <-s.tasks:
			task()
		}
		s.handleWaitStatuses()
	}
	for _, p := range s.processes {
		p.cancelTransfers()
	}
}
