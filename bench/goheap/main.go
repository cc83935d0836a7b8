// Goheap measures the accuracy and the speed of the analysis of Go's own heap.
//
// It must be built with debug information, which "go run ./bench goheap" does. It needs about
// 6 GB of temporary files.
package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	h "github.com/offheap/offheap/bench/harness"
)

// These pass to a child process the heap to build and dump, and the location of its parent's files.
const (
	shapeEnv     = "OFFHEAP_BENCH_SHAPE"
	directoryEnv = "OFFHEAP_BENCH_DIRECTORY"
)

func main() {
	if name := os.Getenv(shapeEnv); name != "" {
		dumpShape(name, os.Args[1], os.Args[2])
		return
	}
	if os.Getenv(directoryEnv) == "" {
		directory := h.Must(os.MkdirTemp("", "offheap-goheap"))
		defer os.RemoveAll(directory)
		h.Check(os.Setenv(directoryEnv, directory))
		command := exec.Command("go", "build", "-o", getPath("offheap.exe"), "github.com/offheap/offheap/cmd/offheap")
		command.Stderr = os.Stderr
		h.Check(command.Run())
	}
	h.Main(newAccuracyTable(), newSpeedTable(), newScalingTable(), newSnapshotTable())
}

func getPath(name string) string { return filepath.Join(os.Getenv(directoryEnv), name) }

var findOwnExecutable = sync.OnceValue(func() string { return h.Must(os.Executable()) })

// newCommand returns an offheap command that reads a dump of this program.
func newCommand(dumpPath string, arguments ...string) *exec.Cmd {
	return exec.Command(getPath("offheap.exe"), append(arguments, "--binary", findOwnExecutable(), dumpPath)...)
}

// A dumpResult describes a call of writeDump.
type dumpResult struct {
	heapAlloc, fileSize int64
	duration            time.Duration
}

// writeDump collects garbage and dumps the heap. The duration omits the collection.
func writeDump(path string) dumpResult {
	file := h.Must(os.Create(path))
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	start := time.Now()
	debug.WriteHeapDump(file.Fd())
	result := dumpResult{int64(stats.HeapAlloc), h.Must(file.Stat()).Size(), time.Since(start)}
	h.Check(file.Close())
	return result
}
