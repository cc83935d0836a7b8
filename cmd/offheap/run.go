package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/offheap/offheap/internal/heapprofile"
	"github.com/offheap/offheap/internal/native/supervise"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/report/page"
	"github.com/offheap/offheap/internal/settings"
)

// The exit statuses that do not come from the command.
const (
	statusFinding   exitStatus = 23 // the same as LeakSanitizer's
	statusUnchecked exitStatus = 24
	statusNotFound  exitStatus = 127
)

// allChecksQuarantineBytes is the minimum quarantine size with --all.
const allChecksQuarantineBytes = 16 << 20

type runCmd struct {
	Depth      int       `group:"Tracking" default:"64" placeholder:"N" help:"Frames in a stack, up to 128 (default 64)."`
	Sample     sizeFlag  `group:"Tracking" placeholder:"SIZE" help:"Track one block in this many bytes, such as 512KiB, for a profile. Finds no leaks."`
	Wait       bool      `group:"Tracking" help:"Wait for processes that outlive the command."`
	Shim       string    `group:"Tracking" type:"existingfile" placeholder:"FILE" help:"Preload this build of the shim, and compile nothing."`
	DebugDir   []string  `group:"Tracking" type:"existingdir" sep:"none" placeholder:"DIR" help:"Also search this directory for separate debug files."`
	Fences     bool      `group:"Checks" default:"true" negatable:"" help:"Check the bytes around each block (on by default)."`
	Junk       bool      `group:"Checks" help:"Fill uninitialized blocks with 0xCD."`
	Poison     bool      `group:"Checks" help:"Fill freed blocks with 0xDD."`
	Quarantine sizeFlag  `group:"Checks" placeholder:"SIZE" help:"Delay the reuse of SIZE bytes of poisoned freed blocks, to detect writes to them."`
	All        bool      `group:"Checks" help:"Fences, junk, poison, and a quarantine of at least 16MiB."`
	Guard      guardFlag `group:"Checks" help:"Stop at a read or write past a block's end or after its free. With --guard=N, guard one block in N."`

	Break     bool        `group:"Debugger" help:"Stop at a fault, for a debugger to attach."`
	BreakID   uint32      `group:"Debugger" name:"breakid" placeholder:"N" help:"Stop when block #N is allocated."`
	BreakAddr addressFlag `group:"Debugger" name:"breakaddr" placeholder:"0xADDR" help:"Stop when a block is allocated at this address."`
	BreakSite string      `group:"Debugger" name:"breaksite" placeholder:"FUNC|FILE:LINE" help:"Stop at each allocation whose stack contains this function or line."`

	Suppressions []string   `group:"Findings" sep:"none" placeholder:"FILE" help:"Omit the findings that this file matches, in LeakSanitizer's format."`
	Reachable    bool       `group:"Findings" help:"List the blocks that are still reachable too."`
	GoHeld       bool       `group:"Findings" help:"Count blocks held only from Go's heap as leaks."`
	LeakSignal   signalFlag `group:"Findings" placeholder:"SIGNAL" help:"Search the running processes for leaks when offheap or one of them receives this signal, such as USR2."`
	NewLeaks     bool       `group:"Findings" help:"On that signal, list only what the last search did not."`
	AllowUnseen  bool       `group:"Findings" help:"Do not fail because a process could not be checked."`

	MaxPeak   *sizeFlag `group:"Limits" placeholder:"SIZE" help:"Fail if the peak of the live bytes exceeds SIZE."`
	MaxAllocs *int64    `group:"Limits" placeholder:"N" help:"Fail if there are more than N allocations."`

	Log   string `group:"Output" placeholder:"FILE" help:"Write the report to this file instead of standard error."`
	JSON  string `group:"Output" placeholder:"FILE" help:"Also write it as JSON, with every stack. offheap diff compares two of these."`
	HTML  string `group:"Output" placeholder:"FILE" help:"Also write a page with a timeline and a flame graph."`
	Pprof string `group:"Output" placeholder:"FILE" help:"Write a heap profile as of each process's end, and of its peak."`
	Trace string `group:"Output" placeholder:"FILE" help:"Write a line for each allocation and free."`
	HTTP  string `group:"Output" placeholder:"HOST:PORT" help:"Serve /debug/pprof/heap, /leaks and /faults while the command runs."`

	Command []string `arg:"" passthrough:"partial" help:"The program and its arguments."`
}

func (*runCmd) Help() string {
	return `Examples:

    offheap run -- ./server --port 8080
    offheap run --html memory.html --max-peak 1GiB -- ./import data.csv
    offheap run --sample 512KiB --http localhost:6060 -- ./server
    go test -exec 'offheap run --' ./...

The exit status is the command's if that failed. Otherwise it is 23 after a leak, a fault or an exceeded limit, 24 if some process could not be checked, and 0.`
}

type sizeFlag int64

func (s *sizeFlag) UnmarshalText(text []byte) error {
	size, err := settings.ParseSize(string(text))
	*s = sizeFlag(size)
	return err
}

type addressFlag uint64

func (a *addressFlag) UnmarshalText(text []byte) error {
	address, err := strconv.ParseUint(string(text), 0, 64)
	*a = addressFlag(address)
	return err
}

// Validate is called by kong once the flags are parsed.
func (c *runCmd) Validate() error {
	if len(c.Command) > 0 && c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	if c.All {
		c.Fences, c.Junk, c.Poison, c.Quarantine = true, true, true, max(c.Quarantine, allChecksQuarantineBytes)
	}
	switch {
	case len(c.Command) == 0:
		return errors.New("no command to run")
	case c.Depth < 1 || c.Depth > tables.MaxDepth:
		return fmt.Errorf("--depth must be from 1 to %d", tables.MaxDepth)
	case c.MaxAllocs != nil && *c.MaxAllocs < 0:
		return errors.New("--max-allocs must be at least 0")
	case c.Quarantine > tables.MaxQuarantine:
		return fmt.Errorf("--quarantine must be at most %s", settings.FormatSize(tables.MaxQuarantine))
	case c.NewLeaks && c.LeakSignal == 0:
		return errors.New("--new-leaks needs --leak-signal; with --http, request /leaks?new=1")
	case c.Sample != 0 && c.LeakSignal != 0:
		return errors.New("a leak search needs every block, so --leak-signal cannot be combined with --sample")
	case c.Sample != 0 && (c.Quarantine != 0 || c.BreakID != 0 || c.Guard != 0):
		return errors.New("a quarantine, --guard and --breakid need every block, so they cannot be combined with --sample")
	}
	return tables.ValidateSampleRate(int64(c.Sample))
}

func (c *runCmd) Run() (err error) {
	options, err := c.buildOptions()
	if err != nil {
		return err
	}
	// The files are created first, so that an invalid path fails before a long run.
	var files outputFiles
	defer func() {
		if closeErr := files.close(); closeErr != nil {
			err = closeErr
		}
	}()
	jsonFile, pprofFile, htmlFile := files.create(c.JSON), files.create(c.Pprof), files.create(c.HTML)
	options.Trace = files.create(c.Trace)
	options.Log = cmp.Or[io.Writer](files.create(c.Log), os.Stderr)
	if files.err != nil {
		return files.err
	}
	if c.HTTP != "" {
		options.HTTPListener, err = net.Listen("tcp", c.HTTP)
		if err != nil {
			return err
		}
		defer options.HTTPListener.Close()
	}

	result, err := supervise.Run(options)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		fmt.Fprintln(os.Stderr, "offheap:", err)
		return statusNotFound
	}
	if err != nil {
		return err
	}
	result.Report.CheckLimits(report.Limits{PeakBytes: (*int64)(c.MaxPeak), TotalBlocks: c.MaxAllocs})
	err = result.Report.WriteText(options.Log)
	if jsonFile != nil {
		err = errors.Join(err, result.Report.WriteJSON(jsonFile))
	}
	if pprofFile != nil {
		err = errors.Join(err, heapprofile.WriteRun(pprofFile, result.Report.Profile))
	}
	if htmlFile != nil {
		err = errors.Join(err, page.Write(htmlFile, &result.Report))
	}
	switch {
	case err != nil:
		return err
	case result.Status != 0:
		return exitStatus(result.Status)
	case !result.Report.Clean() || result.Report.ExceedsLimit():
		return statusFinding
	case result.HasUncheckedProcess && !c.AllowUnseen:
		return statusUnchecked
	}
	return nil
}

func (c *runCmd) buildOptions() (supervise.Options, error) {
	options := supervise.Options{
		Command: c.Command, Shim: c.Shim, Depth: c.Depth, SampleRate: int64(c.Sample), Wait: c.Wait, DebugDirectories: c.DebugDir,
		Fences: c.Fences, Junk: c.Junk, Poison: c.Poison, QuarantineBytes: int64(c.Quarantine), GuardInterval: uint32(c.Guard),
		BreakOnFault: c.Break, BreakID: c.BreakID, BreakAddr: uint64(c.BreakAddr), BreakSite: c.BreakSite,
		LeakSignal: syscall.Signal(c.LeakSignal), OnlyNewLeaks: c.NewLeaks,
		ListReachable: c.Reachable, FailOnGoHeld: c.GoHeld, CompleteProfile: c.JSON != "" || c.Pprof != "" || c.HTML != "",
	}
	for _, path := range c.Suppressions {
		if err := options.Suppressions.ReadFile(path); err != nil {
			return options, err
		}
	}
	return options, nil
}

// outputFiles are the files that one run writes, and the first error in creating them.
type outputFiles struct {
	files []*os.File
	err   error
}

// create returns nil if path is empty or there has been an error.
func (o *outputFiles) create(path string) io.Writer {
	if path == "" || o.err != nil {
		return nil
	}
	file, err := os.Create(path)
	if err != nil {
		o.err = err
		return nil
	}
	o.files = append(o.files, file)
	return file
}

func (o *outputFiles) close() (err error) {
	for _, file := range o.files {
		err = errors.Join(err, file.Close())
	}
	return err
}
