//go:build linux && amd64 && cgo

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/testenv"
)

var definitelyLost = regexp.MustCompile(`definitely lost: ([\d,]+) bytes`)

// TestRunOnRealPrograms expects, with every check enabled, unchanged output, no fault, and
// the leaked bytes that Valgrind reports as definitely lost.
func TestRunOnRealPrograms(t *testing.T) {
	beginRunTest(t)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"old": strings.Repeat("one\ntwo\nthree\n", 300),
		"new": strings.Repeat("one\nthree\nfour\n", 300),
		"code.cc": "template <int N> int fib() { return fib<N-1>() + fib<N-2>(); }\n" +
			"template <> int fib<0>() { return 0; }\ntemplate <> int fib<1>() { return 1; }\nint f() { return fib<9>(); }\n",
	} {
		requireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}

	for name, args := range map[string][]string{
		"git":     {"diff", "--no-index", "--stat", "--patch", "--patience", "old", "new"},
		"python3": {"-S", "-c", `import json, re; print(re.sub("1+", "x", json.dumps([{"n": str(i) * 600} for i in range(500)]))[-99:])`},
		"perl":    {"-e", `my %h; $h{$_} = [($_) x 5] for 1..5000; print join(",", (sort keys %h)[0..9])`},
		"g++":     {"-O1", "-S", "-o", "-", "code.cc"},
		"sqlite3": {":memory:", `create table t as with recursive c(x) as (select 1 union all select x+1 from c limit 5000)
			select hex(x*x) as v from c; create index i on t(v); select count(*), max(v) from t`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Prefer the system's program, since one earlier on PATH may be a wrapper script.
			command := append([]string{testenv.Tool(t, "/usr/bin/"+name, name)}, args...)
			plain := exec.Command(command[0], command[1:]...)
			plain.Dir = dir
			expected, _ := plain.Output() // git diff exits with 1

			r := newRun(t, append([]string{"--all", "--"}, command...)...)
			r.Dir = dir
			r.start().wait()
			if len(expected) == 0 || r.stdout.String() != string(expected) || len(r.Faults) > 0 || r.Incomplete {
				r.failf("expected a complete report with no fault, and the output\n%s", expected)
			}
			var lost int64
			for _, g := range r.Leaks {
				lost += g.Bytes
			}
			if expectedLost := measureValgrindLoss(t, dir, command); lost != expectedLost {
				r.failf("%d bytes are lost, but Valgrind reports %d", lost, expectedLost)
			}
		})
	}
}

func measureValgrindLoss(t *testing.T, dir string, command []string) (lost int64) {
	t.Helper()
	flags := []string{"--trace-children=yes", "--undef-value-errors=no", "--run-libc-freeres=no", "--run-cxx-freeres=no"}
	cmd := exec.Command(testenv.Tool(t, "valgrind"), append(flags, command...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if !strings.Contains(string(out), "HEAP SUMMARY") {
		t.Fatalf("valgrind: %v\n%s", err, out)
	}
	for _, m := range definitelyLost.FindAllStringSubmatch(string(out), -1) {
		n, err := strconv.ParseInt(strings.ReplaceAll(m[1], ",", ""), 10, 64)
		requireNoError(t, err)
		lost += n
	}
	return lost
}
