package gc_test

import (
	"bytes"
	"os/exec"
	"regexp"
	"testing"
)

// A function call costs as much as a fast path. Each function of
// testdata/client uses one fast path, and must compile to code that calls only
// slow paths.
func TestFastPathsInline(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	assembly, err := exec.Command("go", "build", "-gcflags=-S", "./testdata/client").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, assembly)
	}
	bodies := regexp.MustCompile(`(?m)^\S*/client\.(use\w+) STEXT.*\n((?:\t.*\n)+)`).FindAllSubmatch(assembly, -1)
	requireEqual(t, "client functions", len(bodies), 17)
	symbolPattern := regexp.MustCompile(`\t(?:CALL|MOVQ)\t(\S*/gc\S*?)(?:·f)?\(SB\)`)
	for _, body := range bodies {
		for _, symbol := range symbolPattern.FindAllSubmatch(body[2], -1) {
			if !bytes.HasSuffix(symbol[1], []byte("Slow")) && !bytes.Contains(symbol[1], []byte("gc.Err")) {
				t.Errorf("%s calls %s", body[1], symbol[1])
			}
		}
	}
}
