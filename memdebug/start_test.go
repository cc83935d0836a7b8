package memdebug_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug"
)

// TestProgram runs testdata/program as a user would.
func TestProgram(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	dir := t.TempDir()
	program := filepath.Join(dir, "program.exe")
	if out, err := exec.Command("go", "build", "-o", program, "./testdata/program").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	runAndCheck := func(t *testing.T, settings string, status int, expected string, command ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "OFFHEAP_DEBUG="+settings)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != status || !regexp.MustCompile("(?s)"+expected).Match(out) {
			t.Errorf("with %q, expected status %d and %q; got %v:\n%s", settings, status, expected, cmd.ProcessState, out)
		}
	}

	t.Run("settings", func(t *testing.T) {
		for _, c := range []struct {
			settings, misuse string
			status           int
			expected         string
		}{
			{"", "leak", 0, `^finished\n$`},
			{"0", "leak", 0, `^finished\n$`},
			{"1", "valid", 0, `no leaks, no faults`},
			{"leaks", "leak", 0, `24 bytes in 1 block leaked, allocated at:\s+main.allocBlock\s+\S+main.go:\d+\s+main.main`},
			{"leaks,exitcode=23", "leak", 23, `leaked`},
			{"all,leaks=0,exitcode=23", "leak", 0, `Leak detection was off`},
			{"exitcode=23", "panic", 2, `panic: unrelated.*main.main`},
			{"all", "free-after-stop", 0, `finished`},
			{"leaks", "double-free", 2, `^offheap: INCOMPLETE.*panic: offheap: double free.*main.allocBlock.*freed by.*main.freeBlock.*found by`},
			{"fences, quarantine=64mb", "double-free", 2, `double free`},
			{"guard", "read-after-free", 2, `use after free: offset 3.*main.allocBlock.*main.freeBlock.*found by goroutine 1 at:\s+main.main`},
			{"sample=1", "leak", 0, `estimates`},
			{"trace=1", "valid", 0, `^free 0x\w+ 8 .*alloc #1 .*main.allocBlock.*free #1`},
			{"failat=2", "valid", 2, `out of memory: request 2`},
			{"failrate=100%", "valid", 2, `out of memory: request 1`},
			{"fence", "valid", 2, `^OFFHEAP_DEBUG: unknown key "fence"; the keys are leaks, all, .*fences`},
			{"quarantine=invalid", "valid", 2, `^OFFHEAP_DEBUG: quarantine: "invalid" is not a size`},
			{"json=no/such/file", "valid", 2, `^OFFHEAP_DEBUG: open no.such.file`},
		} {
			runAndCheck(t, c.settings, c.status, c.expected, program, c.misuse)
		}
	})

	t.Run("files", func(t *testing.T) {
		runAndCheck(t, "json=report.json,pprof=heap.pb.gz,trace=calls.log", 0, "leaked", program, "leak")
		var r memdebug.Report
		if err := json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "report.json"))), &r); err != nil || r.Stats.Bytes != 24 {
			t.Errorf("%v: %v", err, &r)
		}
		if trace := must(os.ReadFile(filepath.Join(dir, "calls.log"))); bytes.Count(trace, []byte("\n")) != 4 {
			t.Errorf("the trace is:\n%s", trace)
		}
		runAndCheck(t, "", 0, `24B +100%.* main.allocBlock`, "go", "tool", "pprof", "-top", "heap.pb.gz")
	})

	t.Run("gdb", func(t *testing.T) {
		gdb := testenv.Tool(t, "gdb")
		runInGDB := func(settings, misuse, expected string, commands ...string) {
			args := []string{gdb, "-batch", "-nx", "-ex", "handle SIGURG nostop noprint", "-ex", "run", "-ex", "backtrace"}
			for _, command := range commands {
				args = append(args, "-ex", command)
			}
			runAndCheck(t, settings, 0, `memdebug: breakpoint: `+expected, append(args, "--args", program, misuse)...)
		}
		runInGDB("all,break", "double-free", `offheap: double free.*SIGTRAP.*in main.freeBlock`)
		// gdb can fail on threads that are exiting, so it stops before exit_group.
		runInGDB("breakid=2", "leak", `alloc #2 .*SIGTRAP.*in main.allocBlock.*finished.*1 block leaked`, "catch syscall exit_group", "continue")
		runInGDB("breaksite=freeBlock", "valid", `free #1 .*SIGTRAP.*in main.freeBlock.*breakpoint: free #2`, "continue")
		runInGDB("breaksite=main.go:18", "valid", `free 0x\w+ 8 .*SIGTRAP.*main.go:18`)
	})
}

// The address of a block is known only within a run, so this test runs itself
// again, and the child exits at the breakpoint.
func TestBreakOnAddress(t *testing.T) {
	if os.Getenv("MEMDEBUG_TEST_BREAK") != "" {
		h := newHeap(t, 0)
		other, watched := must(h.Alloc(64, 0)), must(h.Alloc(32, 0))
		d := memdebug.New(h, memdebug.Options{Adopt: true, Break: memdebug.Break{Address: uintptr(vmem.AddrOf(watched[31:]))}})
		d.Free(other)
		d.Free(watched)
		return
	}
	if testing.Short() {
		t.Skip("starts a program")
	}
	t.Setenv("MEMDEBUG_TEST_BREAK", "1")
	out, err := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$").CombinedOutput()
	if err == nil || !regexp.MustCompile(`^memdebug: breakpoint: free 0x\w+ 32 `).Match(out) {
		t.Errorf("%v: %s", err, out)
	}
}

func TestStartWith(t *testing.T) {
	before := offheap.Default()
	off := must(memdebug.StartWith(""))
	off.Stop()
	if off.Debugger() != nil || offheap.Default() != before {
		t.Error("empty settings enabled debugging")
	}

	s := must(memdebug.StartWith("all"))
	offheap.Free(must(offheap.Alloc(10, 0)))
	if got := s.Debugger().Stats().TotalBytes; got != 10 {
		t.Errorf("TotalBytes = %d, expected 10", got)
	}
	s.Stop()
	if offheap.Default() != before {
		t.Error("Stop did not restore the default allocator")
	}
}
