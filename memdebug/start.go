package memdebug

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/offheap/offheap"
)

// A Session is the debugging of a whole program. A nil Session does nothing.
type Session struct {
	d      *Debugger
	config *config

	traceFile, jsonFile, pprofFile *os.File
	previousPanicOnFault           bool
}

// Start wraps the default allocator in a debugger, as configured by the
// environment variable OFFHEAP_DEBUG. If that is unset it returns nil and costs
// nothing. Make
//
//	defer memdebug.Start().Stop()
//
// the first line of main. Blocks allocated before it can still be freed. If the
// variable is invalid, Start prints the error and exits with status 2, as for an
// invalid flag.
//
// The variable is a list such as "all,depth=32,pprof=heap.pb.gz". Any setting
// also tracks blocks with their stacks.
//
//	leaks            report leaks (on unless leaks=0)
//	all              fences, junk, poison and quarantine
//	stacks=0         record no stacks
//	depth=N          frames in a stack
//	sample[=SIZE]    track one block in SIZE bytes (512KiB)
//	fences, junk, poison
//	quarantine[=SIZE]
//	guard[=N]        guard pages for one block in N; see also guardstart
//	checkevery=N     check all blocks every N calls
//	trace[=FILE]     a line for each call, to standard error by default
//	break            stop in a debugger on a fault
//	breakid=N, breakaddr=HEX, breaksite=FUNCTION or FILE:LINE
//	failat=N, failrate=FRACTION, seed=N
//	json=FILE        write the final report as JSON too
//	pprof=FILE       write a heap profile at the end
//	exitcode=N       exit with N if the report has a leak or a fault
func Start() *Session {
	s, err := StartWith(os.Getenv(envVar))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	return s
}

// StartWith is like [Start], but takes the settings as text and returns errors.
func StartWith(text string) (*Session, error) {
	c, err := parseConfig(text)
	if c == nil || err != nil {
		return nil, err
	}

	s := &Session{config: c}
	if err := s.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", envVar, err), s.closeFiles())
	}
	return s, nil
}

func (s *Session) start() error {
	// Create the files now, so that an invalid path does not fail after a long run.
	c := s.config
	err := errors.Join(createFile(&s.traceFile, c.tracePath), createFile(&s.jsonFile, c.jsonPath), createFile(&s.pprofFile, c.pprofPath))
	if err != nil {
		return err
	}
	if s.traceFile != nil {
		c.Trace = s.traceFile
	}

	s.d, err = newDebugger(offheap.Default(), c.Options)
	if err != nil {
		return err
	}
	offheap.SetDefault(s.d)
	if s.d.options.Guard > 0 {
		s.previousPanicOnFault = debug.SetPanicOnFault(true)
	}
	return nil
}

// createFile sets *f to a new file at path, or to os.Stderr for "stderr". An empty
// path leaves it nil.
func createFile(f **os.File, path string) (err error) {
	switch path {
	case "":
	case "stderr":
		*f = os.Stderr
	default:
		*f, err = os.Create(path)
	}
	return err
}

// Debugger returns the session's debugger, or nil if debugging is off.
func (s *Session) Debugger() *Debugger {
	if s == nil {
		return nil
	}
	return s.d
}

// Stop closes the debugger and prints its report to standard error. If it is
// deferred, a panic continues afterwards, as a [*Fault] if a guard page caused it.
// Go runs no deferred calls in os.Exit or log.Fatal, so call Stop before those.
func (s *Session) Stop() {
	if s == nil {
		return
	}
	if s.d.options.Guard > 0 {
		defer debug.SetPanicOnFault(s.previousPanicOnFault)
	}
	panicValue := recover()
	if f := convertPanicToFault(panicValue); f != nil {
		panicValue = f
	}
	clean, err := s.closeAndWriteReports(panicValue)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", envVar, err)
	}
	if panicValue != nil {
		panic(panicValue)
	}
	if !clean && s.config.exitCode != 0 {
		os.Exit(s.config.exitCode)
	}
}

// closeAndWriteReports closes the debugger and writes every output. panicValue is the
// panic in progress, or nil.
func (s *Session) closeAndWriteReports(panicValue any) (clean bool, err error) {
	d := s.d
	rep, err := d.closeAndReport()
	if rep == nil {
		return true, nil
	}
	// Only the debugger can free its blocks, so it remains the default while any is live.
	// Once closed, it forwards new allocations to the parent.
	if rep.Stats.Blocks == 0 && offheap.Default() == offheap.Allocator(d) {
		offheap.SetDefault(d.parent.Allocator)
	}
	if !s.config.leaks {
		rep.Leaks, rep.Largest, rep.Incomplete = nil, nil, true
		rep.Notes = append(rep.Notes, "Leak detection was off.")
	}
	if panicValue != nil {
		rep.Incomplete = true
		rep.Notes = append(rep.Notes, "The program is ending with the panic below, which may have skipped some frees.")
	}

	errs := []error{err, rep.WriteText(os.Stderr)}
	if f, ok := panicValue.(*Fault); ok {
		rep.Faults = append(rep.Faults, f) // the panic prints it, but not into the JSON
	}
	if s.jsonFile != nil {
		errs = append(errs, rep.WriteJSON(s.jsonFile))
	}
	if s.pprofFile != nil {
		errs = append(errs, d.WriteProfile(s.pprofFile))
	}
	return rep.Clean(), errors.Join(append(errs, s.closeFiles())...)
}

func (s *Session) closeFiles() (err error) {
	for _, f := range []*os.File{s.traceFile, s.jsonFile, s.pprofFile} {
		if f != nil && f != os.Stderr {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}
