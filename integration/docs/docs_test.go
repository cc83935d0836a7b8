// Package docs_test checks that the manual's Go code compiles.
package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/testenv"
)

const root = "../.."

var goBlockPattern = regexp.MustCompile("(?ms)^[ \t]*```go\\s*?\n(.*?)^[ \t]*```")

// Every Go code block in the manual must match consecutive lines of a file that the
// workspace compiles, so the build fails when the block would not compile.
func TestGoBlocksAreCompiled(t *testing.T) {
	compiled, blockCount := listCompiledSources(t), 0
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		pages, err := filepath.Glob(filepath.Join(root, pattern))
		if err != nil {
			t.Fatal(err)
		}
		for _, page := range pages {
			text := readFile(t, page)
			for _, match := range goBlockPattern.FindAllStringSubmatchIndex(text, -1) {
				blockCount++
				block := text[match[2]:match[3]]
				lines := normalizeWhitespace(block)
				if !slices.ContainsFunc(compiled, func(source string) bool { return strings.Contains(source, lines) }) {
					t.Errorf("%s:%d: no compiled file has this block; make it match its example, or put it in integration/docs/fragments:\n%s",
						page[len(root)+1:], 1+strings.Count(text[:match[0]], "\n"), block)
				}
			}
		}
	}
	if blockCount == 0 {
		t.Error("found no Go code blocks")
	}
}

// listCompiledSources returns the normalized text of each file that go vet work compiles.
func listCompiledSources(t *testing.T) (sources []string) {
	var format strings.Builder
	for _, files := range []string{"GoFiles", "CgoFiles", "TestGoFiles", "XTestGoFiles"} {
		format.WriteString("{{range ." + files + "}}{{$.Dir}}/{{.}}\n{{end}}")
	}
	list := exec.Command(testenv.Tool(t, "go"), "list", "-find", "-f", format.String(), "work")
	list.Stderr = t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatalf("%s: %v", list, err)
	}
	for file := range strings.Lines(string(out)) {
		sources = append(sources, normalizeWhitespace(readFile(t, strings.TrimSpace(file))))
	}
	return sources
}

// normalizeWhitespace removes indentation and alignment. Each line has a newline on both
// sides, so that only whole lines match.
func normalizeWhitespace(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteByte('\n')
		b.WriteString(strings.Join(strings.Fields(line), " "))
	}
	return b.String() + "\n"
}

func readFile(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
