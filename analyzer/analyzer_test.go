package analyzer_test

import (
	"path/filepath"
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/offheap/offheap/analyzer"
)

// Each incorrect line of testdata/bad has a comment with the expected finding. No
// other line there, and no line of testdata/good, may be reported.
func TestFindings(t *testing.T) {
	repository, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	analysistest.Run(t, repository, analyzer.Analyzer, "./analyzer/testdata/bad", "./analyzer/testdata/good", "./analyzer/testdata/lib")
}
