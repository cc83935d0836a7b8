package analyzer_test

import (
	"golang.org/x/tools/go/analysis/multichecker"
	"golang.org/x/tools/go/analysis/passes/copylock"

	"github.com/offheap/offheap/analyzer"
)

// The main function of a checker that runs these checks together with others.
func Example() {
	multichecker.Main(analyzer.Analyzer, copylock.Analyzer)
}
