package main

import (
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func runFiles(timeout time.Duration, paths ...string) (output, errors string, ok bool) {
	var out, errs strings.Builder
	ok = runner{limit: 4 << 20, timeout: timeout, output: log.New(&out, "", 0), errors: log.New(&errs, "", 0)}.runAll(paths)
	return out.String(), errs.String(), ok
}

func TestOneScriptContinuesWhileOthersFail(t *testing.T) {
	t.Chdir("samples")
	output, errors, ok := runFiles(time.Minute, "leak.script", "recurse.script", "missing.script", "primes.script")
	if expected := "primes.script: prime 200 is 1223\n"; output != expected || ok {
		t.Errorf("got %q, success %t; expected %q and a failure", output, ok, expected)
	}
	for _, expected := range []string{"out of memory", "too much recursion", "missing.script"} {
		if !strings.Contains(errors, expected) {
			t.Errorf("the errors do not contain %q:\n%s", expected, errors)
		}
	}
}

func TestInfiniteLoopTimesOut(t *testing.T) {
	if _, errors, _ := runFiles(20*time.Millisecond, "samples/loop.script"); !strings.Contains(errors, "still running after 20ms") {
		t.Errorf("got %q", errors)
	}
}

func TestControlCharactersAreReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "escape")
	if err := os.WriteFile(path, []byte(`print("a\n\x1b[2J")`), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, errors, ok := runFiles(time.Minute, path); output != path+": a\uFFFD\uFFFD[2J\n" || !ok {
		t.Errorf("got %q, %q", output, errors)
	}
}

func TestStateLastsUntilTheNextSuccessfulRun(t *testing.T) {
	var output, errors strings.Builder
	directory := t.TempDir()
	r := runner{
		limit: 1 << 20, timeout: time.Minute, output: log.New(&output, "", 0), errors: log.New(&errors, "", 0),
		statePath: filepath.Join(directory, "state"),
	}
	for _, input := range []string{
		`{"items":[{"name":"a","count":2}]}`, `{"items":[{"name":"a","count":5},{}]}`, `{"items":[{"name":"\u009b","count":1},{"name":"a","count":1}]}`,
	} {
		r.input = []byte(input)
		r.runAll([]string{"samples/totals.script"})
	}
	expected := `{"runs":1,"totals":{"a":2}}` + "\n" + `{"runs":2,"totals":{"a":3,"\u009b":1}}` + "\n"
	if output.String() != expected || strings.Count(errors.String(), "\n") != 1 {
		t.Errorf("got %q and errors %q, expected %q and one error", &output, &errors, expected)
	}
	if entries, err := os.ReadDir(directory); err != nil || len(entries) != 1 {
		t.Errorf("got files %v and error %v, expected only the state", entries, err)
	}
}
