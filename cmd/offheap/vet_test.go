package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const misusePackage = "./testdata/misuse"

func TestVet(t *testing.T) {
	if testing.Short() {
		t.Skip("type-checks the standard library")
	}
	tool, err := exec.LookPath("offheap") // this test binary, installed by TestMain
	if err != nil {
		t.Fatal(err)
	}
	// The safepoint is in another package, so each driver must propagate facts.
	expected := regexp.MustCompile(`(?m)^testdata.misuse.misuse.go:12:15: reference used after the safepoint at misuse.go:11`)
	for _, cmd := range []*exec.Cmd{exec.Command(tool, "vet", misusePackage), exec.Command("go", "vet", "-vettool="+tool, misusePackage)} {
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 || len(expected.FindAll(out, -1)) != 1 {
			t.Errorf("%s: %v\n%s", cmd, cmd.ProcessState, out)
		}
	}

	if out, err := exec.Command(tool, "vet", "--json", "--no-tests", "unicode/utf8").CombinedOutput(); err != nil || string(out) != "[]\n" {
		t.Errorf("on correct code: %v\n%s", err, out)
	}
	if out, err := exec.Command(tool, "vet", "./absent").CombinedOutput(); err == nil || !strings.Contains(string(out), "nothing was checked") {
		t.Errorf("on no package: %v\n%s", err, out)
	}
}
