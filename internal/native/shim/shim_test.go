//go:build linux && amd64

package shim

import (
	"io/fs"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/offheap/offheap/internal/testenv"
)

var includeLine = regexp.MustCompile(`(?m)^#include "(.+)"`)

func TestIncludesFormNoCycle(t *testing.T) {
	var visit func(path []string)
	visit = func(path []string) {
		text, err := Source.ReadFile(path[len(path)-1])
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range includeLine.FindAllStringSubmatch(string(text), -1) {
			if slices.Contains(path, match[1]) {
				t.Fatalf("%v includes %s again", path, match[1])
			}
			visit(append(slices.Clip(path), match[1]))
		}
	}
	visit([]string{"shim.h"})
}

// A header that uses a later one, even through a forward declaration, fails to compile alone.
func TestEachHeaderCompilesAlone(t *testing.T) {
	headers, err := fs.Glob(Source, "*.h")
	if err != nil {
		t.Fatal(err)
	}
	for _, header := range headers {
		compiler := exec.Command(testenv.Tool(t, "cc"), "-D_GNU_SOURCE=", "-DOFFHEAP_PRELOAD", "-Wall", "-Wextra", "-Werror",
			"-Wno-unused-function", "-Wno-unused-variable", "-fsyntax-only", "-include", header, "-x", "c", "/dev/null")
		if output, err := compiler.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", header, err, output)
		}
	}
}
