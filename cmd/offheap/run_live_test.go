//go:build linux && amd64 && cgo

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/offheap/offheap/internal/testenv"
)

// A liveRun is a program that serves its standard input under offheap run --http.
type liveRun struct {
	*run
	input io.WriteCloser
	lines *bufio.Scanner // of the standard error
	url   string
	pid   int // of the program
}

func startLiveRun(t *testing.T, args ...string) *liveRun {
	t.Helper()
	r := &liveRun{run: newRun(t, append([]string{"--http", "127.0.0.1:0"}, args...)...)}
	input, lines := r.startWithPipes(&r.Stderr)
	r.input, r.lines = input.(io.WriteCloser), lines
	r.url = waitForLine(t, lines, `serving (http://[^/]+)`)
	r.pid, _ = strconv.Atoi(waitForLine(t, lines, `^ready (\d+)`))
	return r
}

// sendInput returns when the program has handled text, which is one character.
func (r *liveRun) sendInput(text string) {
	r.t.Helper()
	_, err := io.WriteString(r.input, text)
	requireNoError(r.t, err)
	waitForLine(r.t, r.lines, `^(ready)`)
}

func (r *liveRun) waitForExit() *run {
	r.t.Helper()
	requireNoError(r.t, r.input.Close())
	for r.lines.Scan() {
		fmt.Fprintln(&r.stderr, r.lines.Text())
	}
	return r.wait()
}

func fetchPage(t *testing.T, url string, expectedStatus int) string {
	t.Helper()
	response, err := http.Get(url)
	requireNoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != expectedStatus {
		t.Fatalf("GET %s: %s, %v:\n%s", url, response.Status, err, text)
	}
	return string(text)
}

// expectPage returns the page at url, after checking that it matches each of patterns.
func expectPage(t *testing.T, url string, patterns ...string) string {
	t.Helper()
	text := fetchPage(t, url, http.StatusOK)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Fatalf("GET %s does not match %q:\n%s", url, pattern, text)
		}
	}
	return text
}

const wholeSearchNote = "stopped for the whole search"

func TestRunSearchesARunningProcess(t *testing.T) {
	beginRunTest(t)
	program := compileFile(t, "live.c")
	for name, command := range map[string][]string{
		"forked":     {program, "server"},
		"grandchild": {"sh", "-c", `"$0" server; exit $?`, program},
		"guarded":    {"--guard", program, "server"},
		"sandboxed":  {program, "sandboxed_server"},
	} {
		t.Run(name, func(t *testing.T) {
			r := startLiveRun(t, command...)
			text := expectPage(t, r.url+"/leaks?new", `: 1000000 bytes \S+ KiB\) in 1000 blocks leaked from 1 site`,
				getMarkers()["live.lost"], `2000000 bytes .* in 1000 blocks still reachable`)
			if strings.Contains(text, wholeSearchNote) != (name == "sandboxed") {
				t.Errorf("expected a fork unless the program has a seccomp filter:\n%s", text)
			}
			expectPage(t, r.url+"/leaks?new=1", `\d\): no leaks since the last search.*\n(.*\n)+1000000 bytes .* reported by the last search`)
			r.sendInput("l")
			expectPage(t, r.url+"/leaks?new=1", `: 770 bytes in 10 blocks leaked from 1 site since the last search`)
			expectPage(t, r.url+"/leaks", `in 1010 blocks leaked from 2 sites;`)
			fetchPage(t, r.url+"/leaks?new=maybe", http.StatusBadRequest)
			r.waitForExit().expectLeaked(1010, 1_000_770)
		})
	}
}

func TestRunSearchesOnASignal(t *testing.T) {
	beginRunTest(t)
	r := startLiveRun(t, "--leak-signal", "sigusr2", "--new-leaks", compileFile(t, "live.c"), "server")
	for _, step := range []struct{ pid, expectedCount int }{{r.Process.Pid, 1000}, {r.pid, 10}} {
		requireNoError(t, syscall.Kill(step.pid, syscall.SIGUSR2))
		if count := waitForLine(t, r.lines, `^offheap: .* (\d+) blocks leaked`); count != strconv.Itoa(step.expectedCount) {
			t.Errorf("got %s new leaks, expected %d", count, step.expectedCount)
		}
		r.sendInput("l")
	}
	r.waitForExit().expectLeaked(1020, 1_001_540)
}

func TestRunRejectsLiveSearchesThatCannotWork(t *testing.T) {
	beginRunTest(t)
	runOffheap(t, "--leak-signal", "KILL", "true").expectText(`"KILL" is not one of`)
	runOffheap(t, "--new-leaks", "true").expectText("needs --leak-signal")
	runOffheap(t, "--leak-signal", "40", "--sample", "1MiB", "true").expectText("cannot be combined")

	r := startLiveRun(t, "--sample", "1MiB", compileFile(t, "live.c"), "server")
	fetchPage(t, r.url+"/leaks", http.StatusConflict)
	r.waitForExit()
	r = startLiveRun(t, "--break", compileFile(t, "live.c"), "server")
	expectPage(t, r.url+"/leaks", "NOT SEARCHED: it was not traced")
	r.waitForExit()
}

func TestRunFindsPointersThatAForkLacks(t *testing.T) {
	beginRunTest(t)
	r := startLiveRun(t, compileFile(t, "live.c"), "uninherited_pointers")
	expectPage(t, r.url+"/leaks", `: 1 byte in 1 block leaked`)
	r.waitForExit().expectLeaked(1, 1)
}

func TestRunReportsNoLeakInBusyThreads(t *testing.T) {
	beginRunTest(t)
	r := startLiveRun(t, compileFile(t, "live.c"), "busy_threads")
	for range 20 {
		expectPage(t, r.url+"/leaks", fmt.Sprintf(`pid %d\): no leaks;`, r.pid))
	}
	r.sendInput(" ") // no thread has failed
	r.waitForExit()
}

func TestRunLetsExecCloseDescriptorsDuringASearch(t *testing.T) {
	beginRunTest(t)
	r := startLiveRun(t, compileFile(t, "live.c"), "exec_during_search")
	expectPage(t, r.url+"/leaks", `250 bytes in 5 blocks leaked`)
	r.waitForExit().expectResult(0, 0, 0)
}

func TestRunRestartsAnInterruptedConnect(t *testing.T) {
	beginRunTest(t)
	r := startLiveRun(t, compileFile(t, "live.c"), "connecting")
	for range 3 {
		expectPage(t, r.url+"/leaks", `no leaks;`)
	}
	r.waitForExit().expectResult(0, 0, 0)
}

func TestRunSearchesComputingAndSuspendedProcesses(t *testing.T) {
	beginRunTest(t)
	r := startLiveRun(t, compileFile(t, "live.c"), "computing")
	for _, sig := range []syscall.Signal{0, 0, syscall.SIGSTOP, syscall.SIGCONT, 0} {
		requireNoError(t, syscall.Kill(r.pid, sig))
		expectPage(t, r.url+"/leaks", `250 bytes in 5 blocks leaked`)
	}
	requireNoError(t, r.Process.Signal(syscall.SIGTERM))
	r.waitForExit().expectResult(128+exitStatus(syscall.SIGTERM), 1, 0)
}

func TestRunFindsALeakInRedisUnderLoad(t *testing.T) {
	beginRunTest(t)
	// Redis loads only a module that is executable, as the compiler's output is.
	module, port := compileFile(t, "redis_module.c", "-shared", "-fPIC"), findUnusedPort(t)
	r := newRun(t, "--http", "127.0.0.1:0", "sh", "-c", `exec "$@" >&2`, "sh", testenv.Tool(t, "redis-server"),
		"--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir(), "--save", "", "--loadmodule", module)
	_, log := r.startWithPipes(&r.Stderr)
	url := waitForLine(t, log, `serving (http://[^/]+)`) + "/leaks"
	waitForLine(t, log, "(Ready to accept connections)")
	address := []string{"-h", "127.0.0.1", "-p", port}

	benchmark := exec.CommandContext(t.Context(), testenv.Tool(t, "redis-benchmark"),
		append(address, "-q", "-n", "3000", "-c", "8", "-r", "1000", "-t", "set,get,lpush,lpop,sadd,hset,zadd")...)
	benchmark.Stderr = os.Stderr
	benchmarkResult := make(chan error, 1)
	go func() { benchmarkResult <- benchmark.Run() }()
	for range 5 {
		expectPage(t, url, `\): no leaks;`)
	}
	requireNoError(t, <-benchmarkResult)

	runTool(t, "", "redis-cli", append(address, "-r", "25", "leak")...)
	// A stale word on the stack may still point to the last block.
	text := expectPage(t, url, `in 2[45] blocks leaked from 1 site;`, getMarkers()["redis.leak"])
	if strings.Contains(text, wholeSearchNote) {
		t.Errorf("expected a short stop:\n%s", text)
	}
	runTool(t, "", "redis-cli", append(address, "shutdown")...)
	for log.Scan() {
		continue
	}
	r.wait().expectResult(statusFinding, 1, 0)
}
