package main

// Code shared by top, why and diff: loading a snapshot or a dump of Go's heap.

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/offheap/offheap/internal/godump/dumpfile"
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/tempfile"
	"github.com/offheap/offheap/snapshot"
)

type inputFlags struct {
	Binary string `placeholder:"EXE" help:"The executable that wrote a dump with runtime/debug.WriteHeapDump."`
}

// loadSnapshot reads a snapshot from a file, or from standard input if path is "-". A dump and
// its executable stay open until the process exits.
func loadSnapshot(path, binaryPath string) (*snapshot.Snapshot, error) {
	// The columns hold no pointers, so Go's collections are fast. Frequent ones let
	// each stage reuse the scratch memory of the previous one.
	debug.SetGCPercent(10)

	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	size := int64(-1) // unknown, which renders a spinner
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	var s *snapshot.Snapshot
	var err error
	input := bufio.NewReader(file)
	const prefixLength = 2 // enough to distinguish a dump from JSON
	if prefix, _ := input.Peek(prefixLength); string(prefix) == dumpfile.Magic[:prefixLength] {
		s, err = readGoDump(file, input, size, binaryPath)
	} else {
		s, err = readWithProgress(input, size, path)
	}
	if binaryErr, isAboutBinary := errors.AsType[*snapshot.BinaryError](err); isAboutBinary {
		path, err = binaryPath, binaryErr
	}
	if err != nil {
		return nil, errors.New(report.Escape(path + ": " + err.Error()))
	}
	return s, nil
}

func readWithProgress(input io.Reader, size int64, path string) (*snapshot.Snapshot, error) {
	bar := progressbar.NewOptions64(cmp.Or(size, -1),
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription("reading "+report.Escape(path)),
		progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)
	s, err := snapshot.Read(io.TeeReader(input, bar))
	_ = bar.Finish() // a rendering error does not affect the result
	return s, err
}

// readGoDump reads file, which has size bytes. If size is negative it is a pipe, and input,
// which has its contents, is copied to a temporary file.
func readGoDump(file io.ReaderAt, input io.Reader, size int64, binaryPath string) (*snapshot.Snapshot, error) {
	if binaryPath == "" {
		return nil, errors.New("a dump of Go's heap has no types; pass the executable that wrote it with --binary")
	}
	binary, err := os.Open(binaryPath)
	if err != nil {
		return nil, &snapshot.BinaryError{Err: errors.Unwrap(err)}
	}
	if size < 0 {
		spool, err := tempfile.Create()
		if err != nil {
			return nil, err
		}
		if size, err = io.Copy(spool, input); err != nil {
			return nil, fmt.Errorf("copying it to a temporary file: %w", err)
		}
		file = spool
	}
	return snapshot.ReadGoDump(file, size, binary)
}
