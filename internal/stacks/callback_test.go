//go:build cgo && linux

package stacks_test

import (
	"os/exec"
	"testing"
)

func TestWalkStopsAtC(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	out, err := exec.Command("go", "run", "./testdata/callback").CombinedOutput()
	if expected := "main.capture\nmain.capture\n"; err != nil || string(out) != expected {
		t.Errorf("%v: %s", err, out)
	}
}
