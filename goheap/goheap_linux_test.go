package goheap_test

import (
	"net/http"
	"os"
	"runtime/debug"
	"testing"

	"github.com/offheap/offheap/goheap"
)

type panickingWriter struct{}

func (panickingWriter) Write([]byte) (int, error) { panic(http.ErrAbortHandler) }

func countOpenFiles(t *testing.T) int {
	t.Helper()
	entries, err := os.ReadDir("/proc/self/fd")
	requireNoError(t, err)
	return len(entries)
}

// The files and the mappings of an analysis are released together, and files are simpler to count.
func TestWriteSnapshotClosesItsFilesIfTheWriterPanics(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would close leaked files
	expectedCount := countOpenFiles(t)
	defer func() {
		if value := recover(); value != any(http.ErrAbortHandler) {
			t.Errorf("recovered %v, expected the writer's panic", value)
		}
		if count := countOpenFiles(t); count > expectedCount {
			t.Errorf("%d files are open, expected at most %d", count, expectedCount)
		}
	}()
	requireNoError(t, goheap.WriteSnapshot(panickingWriter{}))
}
