//go:build linux && amd64 && cgo

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestRunHidesIgnoredSignalsFromSystemCalls(t *testing.T) {
	beginRunTest(t)
	program := compileFile(t, "blocking.c")
	for _, name := range []string{"transfers_during_signals", "timeouts_during_signals", "handled_signals", "broken_pipe", "shutdown_during_write"} {
		t.Run(name, func(t *testing.T) {
			runTool(t, "", program, name) // its checks hold without a tracer
			runOffheap(t, program, name).expectResult(0, 0, 0)
		})
	}
}

func TestRunHidesASearchFromBlockingTransfers(t *testing.T) {
	beginRunTest(t)
	for _, name := range []string{"transfers_during_searches", "single_transfer"} {
		t.Run(name, func(t *testing.T) {
			r := startLiveRun(t, compileFile(t, "blocking.c"), name)
			for range 3 {
				if text := expectPage(t, r.url+"/leaks", `no leaks;`); strings.Contains(text, wholeSearchNote) {
					t.Errorf("expected a short stop:\n%s", text)
				}
			}
			r.waitForExit().expectResult(0, 0, 0)
		})
	}
}

func TestRunDetachesFromARestartedWrite(t *testing.T) {
	beginRunTest(t)
	reader, writer, err := os.Pipe()
	requireNoError(t, err)
	defer reader.Close()
	r := newRun(t, "--allow-unseen", compileFile(t, "blocking.c"), "outliving_transfer")
	r.Stdout, r.Stderr = writer, nil
	r.start().wait()
	requireNoError(t, writer.Close())
	if count, err := io.Copy(io.Discard, reader); count != 2<<20 || err != nil {
		t.Errorf("read %d bytes, %v; expected 2 MiB", count, err)
	}
}

// readStatusField returns a field of /proc/PID/status, or "" if the process does not exist.
func readStatusField(pid int, name string) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func TestRunReapsTheSnapshotOfASuspendedProcess(t *testing.T) {
	beginRunTest(t)
	r := startLiveRun(t, compileFile(t, "live.c"), "suspended_during_search")
	for range 2 { // the process is suspended during the first search, and before the second
		if text := expectPage(t, r.url+"/leaks", `250 bytes in 5 blocks leaked`); strings.Contains(text, wholeSearchNote) {
			t.Errorf("expected a short stop:\n%s", text)
		}
	}
	if children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", r.pid)); len(children) > 0 {
		t.Errorf("the process has the children %s", children)
	}
	requireNoError(t, syscall.Kill(r.pid, syscall.SIGCONT))
	r.waitForExit().expectLeaked(5, 250)
}

// A process that continued with the registers of an injected call could crash or corrupt data.
func TestRunKilledDuringAnInjectedCall(t *testing.T) {
	beginRunTest(t)
	r := startLiveRun(t, "sh", "-c", `("$0" slow_fork; echo "status $?" >&2); exit`, compileFile(t, "live.c"))
	go func() {
		if response, err := http.Get(r.url + "/leaks"); err == nil {
			_ = response.Body.Close()
			_ = r.Process.Kill() // the loop below has missed the call
		}
	}()
	for readStatusField(r.pid, "TracerPid") != "0" && strings.Trim(readStatusField(r.pid, "SigBlk"), "0") == "" {
		continue
	}
	requireNoError(t, r.Process.Kill())
	requireNoError(t, r.input.Close())
	if status := waitForLine(t, r.lines, `^status (\d+)`); status != "137" && status != "0" {
		t.Errorf("the program's exit status is %s; expected SIGKILL's, or 0 if the call had returned", status)
	}
	r.wait()
}
