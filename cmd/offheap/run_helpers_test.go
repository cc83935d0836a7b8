//go:build linux && amd64 && cgo

package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/testenv"
)

// beginRunTest is the first call in each test of offheap run.
func beginRunTest(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("compiles and runs programs")
	}
	testenv.Tool(t, "cc")
	t.Parallel()
}

var compilations sync.Map // from a command line to a func() (string, error)

// compile runs a compiler in testdata/run, once for each command line, and returns the
// path that it substituted for the argument OUT.
func compile(t *testing.T, compiler string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testenv.Tool(t, compiler), args...)
	cmd.Dir = "testdata/run"
	once, _ := compilations.LoadOrStore(cmd.String(), sync.OnceValues(func() (string, error) {
		// The directory in which TestMain installs the command exists until the tests end.
		offheap, err := exec.LookPath("offheap")
		if err != nil {
			return "", err
		}
		out := fmt.Sprintf("%s-%.4x", offheap, sha256.Sum256([]byte(cmd.String())))
		for i := range cmd.Args {
			cmd.Args[i] = strings.ReplaceAll(cmd.Args[i], "OUT", out)
		}
		if log, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%v: %w\n%s", cmd, err, log)
		}
		return out, nil
	}))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func compileC(t *testing.T, flags ...string) string {
	t.Helper()
	return compileFile(t, "main.c", flags...)
}

// compileFile compiles and links one C or C++ file.
func compileFile(t *testing.T, name string, flags ...string) string {
	t.Helper()
	compiler := "gcc"
	if filepath.Ext(name) == ".cc" {
		compiler = "g++"
	}
	return compile(t, compiler, append([]string{"-O2", "-g", "-w", "-pthread", "-o", "OUT", name}, flags...)...)
}

func compileCXX(t *testing.T, flags ...string) string {
	t.Helper()
	return compileFile(t, "main.cc", flags...)
}

func compileGo(t *testing.T, flags ...string) string {
	t.Helper()
	testenv.Tool(t, "g++")
	return compile(t, "go", append(append([]string{"build", "-buildvcs=false", "-o", "OUT"}, flags...), "./cgo")...)
}

// compilePlugin builds a library whose function entry calls name, which leaks size bytes.
func compilePlugin(t *testing.T, name, size string) string {
	t.Helper()
	return compileFile(t, "plugin.c", "-shared", "-fPIC", "-DNAME="+name, "-DSIZE="+size)
}

// A run is one invocation of offheap run.
type run struct {
	report.Report
	*exec.Cmd
	t        *testing.T
	status   int
	stdout   bytes.Buffer
	stderr   bytes.Buffer
	jsonPath string
}

func newRun(t *testing.T, args ...string) *run {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	r := &run{t: t, jsonPath: filepath.Join(t.TempDir(), "report.json")}
	r.Cmd = exec.CommandContext(ctx, "offheap", append([]string{"run", "--json", r.jsonPath}, args...)...)
	r.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	r.Stdout, r.Stderr, r.WaitDelay = &r.stdout, &r.stderr, 5*time.Second
	return r
}

func runOffheap(t *testing.T, args ...string) *run {
	t.Helper()
	return newRun(t, args...).start().wait()
}

func (r *run) start() *run {
	r.t.Helper()
	requireNoError(r.t, r.Start())
	return r
}

// startWithPipes starts r with a pipe to its standard input, and one that replaces *output.
func (r *run) startWithPipes(output *io.Writer) (io.Closer, *bufio.Scanner) {
	r.t.Helper()
	input, err := r.StdinPipe()
	requireNoError(r.t, err)
	reader, writer, err := os.Pipe()
	requireNoError(r.t, err)
	defer writer.Close()
	r.t.Cleanup(func() { _ = reader.Close() })
	*output = writer
	r.start()
	return input, bufio.NewScanner(reader)
}

// waitForLine returns the first group of the first line that matches.
func waitForLine(t *testing.T, lines *bufio.Scanner, pattern string) string {
	t.Helper()
	re := regexp.MustCompile(pattern)
	for lines.Scan() {
		if m := re.FindStringSubmatch(lines.Text()); m != nil {
			return m[1]
		}
	}
	t.Fatalf("no line matched %s", pattern)
	return ""
}

func (r *run) wait() *run {
	r.t.Helper()
	_ = r.Wait() // the tests check the status
	r.status = r.ProcessState.ExitCode()
	if data, _ := os.ReadFile(r.jsonPath); len(data) > 0 {
		requireNoError(r.t, json.Unmarshal(data, &r.Report))
	}
	return r
}

func (r *run) failf(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%s\n$ %v\n%s%s", fmt.Sprintf(format, args...), r.Cmd, &r.stdout, &r.stderr)
}

func (r *run) expectResult(status exitStatus, leaks, faults int) *run {
	r.t.Helper()
	if r.status != int(status) || len(r.Leaks) != leaks || len(r.Faults) != faults {
		r.failf("got status %d, %d leaks and %d faults; expected %d, %d and %d", r.status, len(r.Leaks), len(r.Faults), status, leaks, faults)
	}
	return r
}

// expectLeaked checks that the leaks, and nothing else, fail the run.
func (r *run) expectLeaked(blocks, bytes int64) *run {
	r.t.Helper()
	var leaked report.Group
	for _, group := range r.Leaks {
		leaked.Blocks += group.Blocks
		leaked.Bytes += group.Bytes
	}
	if leaked.Blocks != blocks || leaked.Bytes != bytes {
		r.failf("got %d leaked bytes in %d blocks; expected %d in %d", leaked.Bytes, leaked.Blocks, bytes, blocks)
	}
	return r.expectResult(statusFinding, len(r.Leaks), 0)
}

func (r *run) expectText(text string) *run {
	r.t.Helper()
	if !strings.Contains(r.stderr.String(), text) {
		r.failf("the output lacks %q", text)
	}
	return r
}

func (r *run) findClass(reason string) report.Class {
	for _, c := range r.Kept {
		if c.Reason == reason {
			return c
		}
	}
	return report.Class{}
}

// expectStack checks that a stack starts with the first frame, and has the others in
// order. A frame is a function, or "function@marker" to check its line too.
func (r *run) expectStack(stack report.Stack, frames ...string) {
	r.t.Helper()
	next := 0
	for i, f := range stack {
		if next == len(frames) || i > 0 && next == 0 {
			break
		}
		function, marker, _ := strings.Cut(frames[next], "@")
		if f.Function == function && (marker == "" || getMarkers()[marker] == fmt.Sprint(filepath.Base(f.File), ":", f.Line)) {
			next++
		}
	}
	if next < len(frames) {
		r.failf("the stack lacks %s:\n%v", frames[next], stack)
	}
}

// getMarkers returns a map from each "// @name" in the test programs to its file and line.
var getMarkers = sync.OnceValue(func() map[string]string {
	locations := map[string]string{}
	files, _ := filepath.Glob("testdata/run/*.*")
	cgoFiles, _ := filepath.Glob("testdata/run/cgo*/*")
	for _, file := range append(files, cgoFiles...) {
		text, _ := os.ReadFile(file)
		for i, line := range strings.Split(string(text), "\n") {
			if _, name, ok := strings.Cut(line, "// @"); ok {
				locations[name] = fmt.Sprint(filepath.Base(file), ":", i+1)
			}
		}
	}
	return locations
})

// runTool runs a program in directory, and returns its standard output.
func runTool(t *testing.T, directory, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(testenv.Tool(t, name), args...)
	cmd.Dir, cmd.Stderr = directory, &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return string(output)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
