//go:build linux && amd64 && cgo

package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/offheap/offheap/internal/testenv"
)

func TestRunForwardsStreamsAndStatus(t *testing.T) {
	beginRunTest(t)
	r := newRun(t, "--", "sh", "-c", `read line; echo "$line$1"; echo oops >&2; exit 7`, "sh", "--depth")
	r.Stdin = strings.NewReader("in\n")
	r.start().wait().expectText("oops\n")
	if r.status != 7 || r.stdout.String() != "in--depth\n" {
		r.failf("got status %d", r.status)
	}
	runOffheap(t, "no-such-program").expectResult(statusNotFound, 0, 0).expectText("not found")
}

func TestRunForwardsSignals(t *testing.T) {
	beginRunTest(t)
	r := newRun(t, compileC(t), "serve")
	// The test's own group may be orphaned, where SIGTSTP stops nothing, or in a
	// terminal's foreground, where offheap leaves that signal to the terminal.
	r.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, lines := r.startWithPipes(&r.Stdout)
	waitForLine(t, lines, "(ready)")

	requireNoError(t, r.Process.Signal(syscall.SIGTSTP))
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(r.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		t.Fatalf("offheap did not stop with its command: %v, %v", status, err)
	}
	requireNoError(t, r.Process.Signal(syscall.SIGCONT))
	requireNoError(t, r.Process.Signal(syscall.SIGTERM))
	r.wait().expectResult(128+15, 0, 0).expectText("ended by SIGTERM")
	if r.findClass("still reachable").Bytes < 64<<20 {
		r.failf("the blocks were not classified")
	}
}

func TestRunReportsAfterACrashOrAKill(t *testing.T) {
	beginRunTest(t)
	for caseName, sig := range map[string]syscall.Signal{"crash": syscall.SIGSEGV, "killed": syscall.SIGKILL} {
		r := runOffheap(t, compileC(t), caseName).expectResult(128+exitStatus(sig), 1, 0).expectText("was ended by SIG")
		r.expectStack(r.Leaks[0].Stack, "leak@leak", "run_leak")
	}
}

func TestRunFollowsThreadsForksAndExecs(t *testing.T) {
	beginRunTest(t)
	for caseName, bytes := range map[string]int64{"threads": 400, "forks": 100, "execs": 100} {
		r := runOffheap(t, compileC(t), caseName).expectResult(statusFinding, 1, 0)
		r.expectStack(r.Leaks[0].Stack, "leak@leak")
		if r.Leaks[0].Bytes != bytes || r.Incomplete {
			r.failf("expected a complete report of %d bytes", bytes)
		}
	}
	runOffheap(t, "sh", "-c", `"$0" overrun | "$0" double_free; true`, compileC(t)).expectResult(statusFinding, 0, 2)
}

func TestRunWaitsForADaemonOnRequest(t *testing.T) {
	beginRunTest(t)
	const script = `(sleep 2; "$0" overrun) >/dev/null 2>&1 &`
	runOffheap(t, "sh", "-c", script, compileC(t)).expectResult(statusUnchecked, 0, 0).expectText("still running")
	runOffheap(t, "--wait", "sh", "-c", script, compileC(t)).expectResult(statusFinding, 0, 1)
}

func TestRunReportsProgramsThatItCannotTrack(t *testing.T) {
	beginRunTest(t)
	static := compileC(t, "-static")
	library := compile(t, "gcc", "-shared", "-fPIC", "-fno-builtin", "-o", "OUT", "foreign_malloc.c")
	cases := []struct {
		reason  string
		command []string
	}{
		{"statically linked", []string{static, "leak"}},
		{"statically linked", []string{"sh", "-c", `"$0" leak; true`, static}},
		{"statically linked", []string{compileGo(t, "-ldflags=-s -linkmode=external -extldflags=-static"), "leak"}},
		{"another malloc", []string{compileC(t, "-fno-builtin", "foreign_malloc.c"), "leak"}},
		{"another malloc", []string{compileC(t, "-Wl,--no-as-needed", library), "leak"}},
		{"without LD_PRELOAD", []string{"env", "-u", "LD_PRELOAD", compileC(t), "leak"}},
	}
	if os.Getuid() == 0 { // only root can give a file to another user
		setuid := filepath.Join(t.TempDir(), "setuid")
		requireNoError(t, exec.Command("install", "-o", "65534", "-m", "4755", compileC(t), setuid).Run())
		cases = append(cases, cases[0])
		cases[len(cases)-1].reason, cases[len(cases)-1].command = "setuid", []string{setuid, "leak"}
	}
	for _, c := range cases {
		r := runOffheap(t, c.command...).expectText(c.reason).expectText("INCOMPLETE")
		if r.status == 0 {
			r.failf("expected a failure")
		}
	}
	runOffheap(t, "--allow-unseen", static, "leak").expectResult(0, 0, 0).expectText("INCOMPLETE")
}

func TestRunWorksAsGoTestExec(t *testing.T) {
	beginRunTest(t)
	testenv.Tool(t, "g++")
	out, err := exec.Command("go", "test", "-count=1", "-exec", "offheap run --", "./testdata/run/cgo").CombinedOutput()
	for _, expected := range []string{"100 bytes in 1 block leaked", getMarkers()["go.test"], "FAIL"} {
		if err == nil || !strings.Contains(string(out), expected) {
			t.Fatalf("expected a failure with %q; got %v:\n%s", expected, err, out)
		}
	}
}

func TestRunAlongsideProfilerExceptionsAndCtrack(t *testing.T) {
	beginRunTest(t)
	tracked := compileGo(t, "-tags=tracked")
	for _, program := range []string{compileGo(t), tracked} {
		r := runOffheap(t, program, "profiled").expectResult(0, 0, 0)
		if r.Stats.TotalBlocks < 1000 || r.stdout.Len() > 0 {
			r.failf("the exceptions were not tracked")
		}
	}
	r := runOffheap(t, tracked, "leak").expectResult(statusFinding, 1, 0)
	r.expectStack(r.Leaks[0].Stack, "leak@leak", "main.main@go.main")

	for _, rate := range []string{"sample=4KiB", "sample=0"} {
		unsupervised := exec.CommandContext(t.Context(), tracked, "profiled")
		unsupervised.Env = append(os.Environ(), "OFFHEAP_CTRACK="+rate)
		if out, err := unsupervised.CombinedOutput(); err != nil || len(out) > 0 {
			t.Errorf("with %s: %v\n%s", rate, err, out)
		}
	}
}

// parseLiveBytes reads a profile, and returns a function that gives the live bytes that were
// allocated at a marked line.
func parseLiveBytes(t *testing.T, profile io.Reader) func(marker string) int64 {
	t.Helper()
	p, err := pprof.Parse(profile)
	requireNoError(t, err)
	return func(marker string) (n int64) {
		for _, s := range p.Sample {
			line := s.Location[0].Line[0]
			if getMarkers()[marker] == filepath.Base(line.Function.Filename)+":"+strconv.FormatInt(line.Line, 10) {
				n += s.Value[3]
			}
		}
		return n
	}
}

func TestRunProfiles(t *testing.T) {
	beginRunTest(t)
	for sample, tolerance := range map[string]int64{"0": 0, "16KiB": 64 << 20 / 20} {
		file := filepath.Join(t.TempDir(), "heap.pprof")
		r := newRun(t, "--sample", sample, "--pprof", file, "--http", "127.0.0.1:0", "sh", "-c", `exec "$0" serve >&2`, compileC(t))
		input, lines := r.startWithPipes(&r.Stderr)
		url := waitForLine(t, lines, `serving (\S+)`)
		waitForLine(t, lines, "(ready)")
		response, err := http.Get(url)
		requireNoError(t, err)
		defer response.Body.Close()
		running := parseLiveBytes(t, response.Body)

		requireNoError(t, input.Close())
		r.wait().expectResult(0, 0, 0)
		saved, err := os.Open(file)
		requireNoError(t, err)
		defer saved.Close()
		for _, live := range []func(string) int64{running, parseLiveBytes(t, saved)} {
			if difference := live("serve") - 64<<20; max(difference, -difference) > tolerance || live("serve.mmap") != 1<<20 {
				t.Errorf("sampling %s: %d bytes in blocks and %d mapped", sample, live("serve"), live("serve.mmap"))
			}
		}
	}
}

func TestRunServesFaultsWhileItRuns(t *testing.T) {
	beginRunTest(t)
	r := newRun(t, "--http", "127.0.0.1:0", "sh", "-c", `"$0" double_free; read line; true`, compileC(t))
	input, lines := r.startWithPipes(&r.Stderr)
	url := waitForLine(t, lines, `serving (http://[^/]+)`)
	waitForLine(t, lines, "found: (double free)")
	response, err := http.Get(url + "/faults")
	requireNoError(t, err)
	defer response.Body.Close()
	if text, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(text), getMarkers()["double_free.freed"]) {
		t.Errorf("the page lacks the first free: %v\n%s", err, text)
	}
	requireNoError(t, input.Close())
	r.wait().expectResult(statusFinding, 0, 1)
}

func TestRunFillsAndTraces(t *testing.T) {
	beginRunTest(t)
	trace := filepath.Join(t.TempDir(), "trace")
	r := runOffheap(t, "--junk", "--poison", compileC(t), "fills").expectResult(0, 0, 0)
	if r.stdout.String() != "cd dd\n" {
		r.failf("expected the junk, then the poison")
	}
	runOffheap(t, "--no-fences", "--trace", trace, compileC(t), "repeat").expectResult(0, 0, 0)
	text, err := os.ReadFile(trace)
	requireNoError(t, err)
	last := regexp.MustCompile(`\d+/\d+ malloc #40000 0x\w+ 13 overrun \S+` + getMarkers()["overrun"] + `\n.* free #40000 .*\n$`)
	if n := strings.Count(string(text), "\n"); n != 80_000 || !last.Match(text[len(text)-1000:]) {
		t.Errorf("the trace has %d lines, and ends:\n%s", n, text[len(text)-300:])
	}
}

func waitUntilStopped(t *testing.T, pid string) {
	t.Helper()
	for stat := []byte{}; !strings.Contains(string(stat), ") T "); time.Sleep(time.Millisecond) {
		var err error
		stat, err = os.ReadFile("/proc/" + pid + "/stat")
		requireNoError(t, err)
	}
}

func TestRunStopsForADebugger(t *testing.T) {
	beginRunTest(t)
	gdb := testenv.Tool(t, "gdb")
	for flag, marker := range map[string]string{
		"--break": "overrun.found", "--breakid=1": "overrun", "--breaksite=" + getMarkers()["overrun"]: "overrun",
	} {
		r := newRun(t, flag, compileC(t), "overrun")
		_, lines := r.startWithPipes(&r.Stderr)
		pid := waitForLine(t, lines, `gdb -p (\d+)`)
		waitUntilStopped(t, pid)
		out, err := exec.Command(gdb, "-nx", "-batch", "-p", pid, "-ex", "backtrace").CombinedOutput()
		if err != nil || !strings.Contains(string(out), getMarkers()[marker]) {
			t.Errorf("%s: gdb does not show %s: %v\n%s", flag, getMarkers()[marker], err, out)
		}
		requireNoError(t, r.Process.Signal(syscall.SIGCONT))
		r.wait().expectResult(statusFinding, 0, 1)
	}
}

func TestRunRejectsInvalidFlags(t *testing.T) {
	beginRunTest(t)
	for flags, expected := range map[string]string{
		"--depth=129":          "from 1 to 128",
		"--sample=10":          "from 4KiB",
		"--sample=lots":        "lots",
		"--all --sample=1MiB":  "cannot be combined with --sample",
		"--pprof=no/such/file": "no/such/file",
	} {
		r := runOffheap(t, append(strings.Fields(flags), "echo", "ran")...).expectText(expected)
		if r.status == 0 || strings.Contains(r.stdout.String(), "ran\n") {
			r.failf("expected an error before the command runs")
		}
	}
}
