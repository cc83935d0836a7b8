package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/offheap/offheap/analyzer"
	"github.com/offheap/offheap/internal/report"
)

type vetCmd struct {
	Packages []string `arg:"" default:"." help:"Packages, as the go command names them."`

	Tags  string `help:"Build tags, separated by commas."`
	Tests bool   `default:"true" negatable:"" help:"Check test files too."`
	JSON  bool   `help:"Print JSON."`
}

func (vetCmd) Help() string {
	return `It finds Go pointers in off-heap types, writes through Peek, pointers and scopes that
outlive their scope, references used after a safepoint or as keys of a Go map, pointers
to map entries used after an insertion, == on strings, nested scopes on one heap, and
blocks used after Free. It exits with 1 if it finds any.

Examples:

    offheap vet ./...
    go vet -vettool="$(which offheap)" ./...`
}

// isCalledByGoVet recognizes the three ways in which go vet runs a -vettool.
func isCalledByGoVet(args []string) bool {
	if len(args) == 0 {
		return false
	}
	first, last := args[0], args[len(args)-1]
	return first == "-V=full" || first == "-flags" || strings.HasSuffix(last, ".cfg") && (len(args) == 1 || strings.HasPrefix(first, "-"))
}

func (c *vetCmd) Run() error {
	config := &packages.Config{Mode: packages.LoadAllSyntax | packages.NeedModule, Tests: c.Tests}
	if c.Tags != "" {
		config.BuildFlags = []string{"-tags=" + c.Tags}
	}
	loaded, err := packages.Load(config, c.Packages...)
	switch {
	case err != nil:
		return err
	case len(loaded) == 0:
		return fmt.Errorf("no package matches %q", c.Packages)
	case packages.PrintErrors(loaded) > 0:
		return errors.New("nothing was checked, because the packages do not compile")
	}
	graph, err := checker.Analyze([]*analysis.Analyzer{analyzer.Analyzer}, loaded, nil)
	if err != nil {
		return err
	}

	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	var findings vetReport
	for _, action := range graph.Roots {
		if action.Err != nil {
			return fmt.Errorf("%s: %w", action.Package.PkgPath, action.Err)
		}
		for _, d := range action.Diagnostics {
			position := action.Package.Fset.Position(d.Pos)
			if relative, err := filepath.Rel(dir, position.Filename); err == nil && filepath.IsLocal(relative) {
				position.Filename = relative
			}
			findings = append(findings, finding{position.Filename, position.Line, position.Column, d.Category, d.Message})
		}
	}
	slices.SortFunc(findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	// A package with tests is checked twice, with them and without.
	findings = slices.Compact(findings)
	if err := (outputFlags{c.JSON}).write(findings); err != nil || len(findings) == 0 {
		return err
	}
	return exitStatus(1)
}

type finding struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Column   int    `json:"column"`
	Category string `json:"category"`
	Message  string `json:"message"`
}

type vetReport []finding

func (r vetReport) print(w io.Writer) {
	for _, f := range r {
		fmt.Fprintln(w, report.Escape(fmt.Sprintf("%s:%d:%d: %s", f.File, f.Line, f.Column, f.Message)))
	}
}
