// Bench builds the benchmark suites and runs them one after another.
//
//	go run ./bench [SUITE...] [flags]
//
// Each suite is a separate command in a directory below this one, and prints
// Markdown tables. The flags are passed to the suites: see package harness.
//
// Peers that need C libraries require the cpeers build tag. A suite that does
// not build with the tag runs without them.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const module = "github.com/offheap/offheap/bench"

func main() {
	if err := runSuites(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runSuites(args []string) error {
	names, flags := args, []string(nil)
	if i := slices.IndexFunc(args, func(a string) bool { return strings.HasPrefix(a, "-") }); i >= 0 {
		names, flags = args[:i], args[i:]
	}
	suites, err := listSuites()
	if err != nil {
		return err
	}
	if len(names) == 0 {
		names = suites
	}
	for _, name := range names {
		if !slices.Contains(suites, name) {
			return fmt.Errorf("unknown suite %q; the suites are %s", name, strings.Join(suites, ", "))
		}
	}

	dir, err := os.MkdirTemp("", "offheap-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, name := range names {
		if err := runSuite(name, filepath.Join(dir, name+".exe"), flags); err != nil {
			return fmt.Errorf("suite %s: %w", name, err)
		}
	}
	return nil
}

// listSuites lists the commands directly below this one.
func listSuites() ([]string, error) {
	list := exec.Command("go", "list", "-e", "-f", `{{if eq .Name "main"}}{{.ImportPath}}{{end}}`, module+"/...")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("listing the suites: %w", err)
	}
	var names []string
	for pkg := range strings.FieldsSeq(string(out)) {
		if path.Dir(pkg) == module {
			names = append(names, path.Base(pkg))
		}
	}
	return names, nil
}

func runSuite(name, binary string, flags []string) error {
	pkg := path.Join(module, name)
	if out, err := exec.Command("go", "build", "-tags=cpeers", "-o", binary, pkg).CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "bench: %s runs without its C peers, which did not build:\n%s", name, out)
		if err := runWithOutput("go", "build", "-o", binary, pkg); err != nil {
			return err
		}
	}
	return runWithOutput(binary, flags...)
}

func runWithOutput(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
