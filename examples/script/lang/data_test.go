package lang_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/offheap/offheap/examples/script/lang"
	"github.com/offheap/offheap/gc"
)

// runWithData returns the script's output, and the globals that it saved. state may be nil.
func runWithData(t *testing.T, source, input string, state []byte) (output string, saved []byte, err error) {
	var buffer bytes.Buffer
	script := lang.Script{
		Name: "test", Source: []byte(source), Limit: 1 << 20,
		Input: []byte(input), Output: func(text []byte) { output = string(text) }, Save: &buffer,
	}
	if state != nil {
		script.Resume = bytes.NewReader(state)
	}
	err = script.Run(t.Context())
	return output, buffer.Bytes(), err
}

func TestResumeKeepsClosuresAndTheirFrames(t *testing.T) {
	t.Setenv("OFFHEAP_GC", "stress=1")
	const source = `var next = func() { n := 0; return func() { n = n + input.step; return n } }(); return array{next(), input.x, "" + input.x}`
	var state []byte
	for _, expected := range []string{`[2,0.5,"0.5"]`, `[4,0.5,"0.5"]`, `[6,0.5,"0.5"]`} {
		output, saved, err := runWithData(t, source, `{"step":2,"x":0.5}`, state)
		if err != nil || output != expected {
			t.Fatalf("got %s and error %v, expected %s", output, err, expected)
		}
		state = saved
	}
	if _, _, err := runWithData(t, source+" // edited", "0", state); err == nil || !strings.Contains(err.Error(), "different version") {
		t.Errorf("got error %v for a function of another script", err)
	}
	if _, _, err := runWithData(t, source, "0", state[:len(state)/2]); !errors.Is(err, gc.ErrInvalidFile) {
		t.Errorf("got error %v for a truncated file", err)
	}
}

func TestInvalidInputAndOutputAreErrors(t *testing.T) {
	for _, test := range []struct{ source, input, expected string }{
		{"", `{"a":}`, "test: cannot read the input: gc: invalid JSON at byte offset 5"},
		{"", "[" + strings.Repeat("0,", 100_000) + "0]", "out of memory"},
		{"return object{f: func() {}}", "0", ".f: a reference to a lang.closure has no JSON form"},
		{"a := array{}; return push(a, a)", "0", "contains itself"},
		{"a := 1; for i := 0; i < 60; i++ { a = array{a, a} }; return a", "0", "exceed the memory limit"},
		{"const a = 1", "0", "expected var name = value"},
	} {
		if _, _, err := runWithData(t, test.source, test.input, nil); err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%q: got error %v, expected %q", test.source, err, test.expected)
		}
	}
}
