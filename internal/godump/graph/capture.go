package graph

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/tempfile"
)

// Capture collects garbage, and returns the graph of this process's heap. It stops the world
// while it writes a dump to a temporary file, which the graph keeps until it is closed.
//
// executablePath is a build of this program, or "" for the one that is running.
func Capture(executablePath string) (g *Graph, err error) {
	switch {
	case executablePath != "":
	case runtime.GOOS == "linux":
		executablePath = "/proc/self/exe" // also after a deployment has replaced the file
	default:
		if executablePath, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	file, err := os.Open(executablePath)
	if err != nil {
		return nil, err
	}
	if g, err = CaptureWith(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	g.files = append(g.files, file)
	return g, nil
}

// CaptureWith is like [Capture], with the executable's contents.
func CaptureWith(binary io.ReaderAt) (*Graph, error) {
	if err := release.Check(runtime.Version(), runtime.GOARCH); err != nil {
		return nil, err
	}
	dump, err := tempfile.Create()
	if err != nil {
		return nil, err
	}
	// The dump is written first, so that it has nothing that the analysis allocates. The
	// collection also resets the status that a goroutine leak profile leaves, on which
	// WriteHeapDump would abort.
	runtime.GC()
	debug.WriteHeapDump(dump.Fd())
	g, err := loadOwnDump(dump, binary)
	if err != nil {
		return nil, errors.Join(err, dump.Close())
	}
	g.files = append(g.files, dump)
	return g, nil
}

func loadOwnDump(dump *os.File, binary io.ReaderAt) (*Graph, error) {
	info, err := dump.Stat()
	if err != nil {
		return nil, err
	}
	file, err := executable.NewFile(binary)
	if err != nil {
		return nil, err
	}
	g, err := Load(dump, info.Size(), file, Options{isOwnProcess: true})
	if errors.Is(err, io.ErrUnexpectedEOF) { // WriteHeapDump reports no error
		return nil, fmt.Errorf("the heap dump stopped after %d bytes; %s needs more free space than the size of the heap", info.Size(), os.TempDir())
	}
	return g, err
}
