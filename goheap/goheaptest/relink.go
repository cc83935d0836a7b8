package goheaptest

// Stripping removes sections of an executable but moves no code or data, so a second link of
// the same test describes the running one. The graph checks that the two match.

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/graph"
	"github.com/offheap/offheap/internal/tempfile"
)

// These are read before a test can change them.
var (
	initialDirectory, _ = os.Getwd() // "" means the current one
	initialEnvironment  = os.Environ()
)

// findDebugExecutable returns a build of this test that has DWARF.
var findDebugExecutable = sync.OnceValues(func() (io.ReaderAt, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	running, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	file, err := executable.NewFile(running)
	if err != nil {
		return nil, errors.Join(err, running.Close())
	}
	if abbreviations, _ := file.ReadDebugSection("abbrev"); abbreviations != nil {
		return running, nil
	}
	defer running.Close()
	linked, err := linkWithDebugInfo()
	if err != nil {
		return nil, newStrippedError(err)
	}
	return linked, nil
})

func newStrippedError(cause error) error {
	return fmt.Errorf("the test's executable has no DWARF, and linking it again failed; pass -ldflags='-s=false -w=false' to go test: %w", cause)
}

func captureWithDebugInfo() (*graph.Graph, error) {
	binary, err := findDebugExecutable()
	if err != nil {
		return nil, err
	}
	g, err := graph.CaptureWith(binary)
	if errors.Is(err, graph.ErrWrongExecutable) {
		return nil, newStrippedError(err)
	}
	if err == nil && !g.HasDebugInfo() {
		return nil, errors.Join(newStrippedError(errors.New("the linker's flags strip it")), g.Close())
	}
	return g, err
}

// buildFlags are the build settings that are flags of the go command. They are recorded in
// the executable, so any other flag would move its data.
var buildFlags = []string{"-asan", "-asmflags", "-buildmode", "-gcflags", "-ldflags", "-msan", "-pgo", "-race", "-tags", "-trimpath"}

func linkWithDebugInfo() (*os.File, error) {
	info, isPresent := debug.ReadBuildInfo()
	if !isPresent {
		return nil, errors.New("it has no build information")
	}
	directory, err := os.MkdirTemp("", "goheaptest")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	path := filepath.Join(directory, "test.exe")
	arguments := []string{"test", "-c", "-vet=off", "-o", path}
	for _, setting := range info.Settings {
		if slices.Contains(buildFlags, setting.Key) {
			arguments = append(arguments, setting.Key+"="+setting.Value)
		}
	}
	if mode := testing.CoverMode(); mode != "" {
		arguments = append(arguments, "-covermode="+mode)
	}
	arguments = append(arguments, strings.TrimSuffix(info.Path, ".test"))
	command := exec.Command("go", arguments...)
	command.Dir, command.Env = initialDirectory, initialEnvironment
	if output, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%v: %w\n%s", command, err, output)
	}
	return copyToTemporaryFile(path)
}

// copyToTemporaryFile returns a copy that the OS removes when the process ends.
func copyToTemporaryFile(path string) (*os.File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	file, err := tempfile.Create()
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(file, source); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
