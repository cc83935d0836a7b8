// Package goheap writes snapshots of Go's own heap, which show what retains each object.
//
// Read a snapshot with "offheap top", "offheap why" and "offheap diff", with package snapshot,
// or in the Memory panel of Chrome DevTools. Package goheaptest checks for leaks in a test.
package goheap

import (
	"errors"
	"fmt"
	"io"

	"github.com/offheap/offheap/internal/godump/graph"
)

// WriteSnapshot collects garbage, and writes this process's Go heap to w as a .heapsnapshot file.
// The file holds the program's data: the first bytes of every string and map key.
//
// WriteSnapshot stops the world while runtime/debug.WriteHeapDump copies the heap to a file in
// [os.TempDir]. The program runs again during the analysis and the writes to w. The analysis keeps
// its tables outside Go's heap, and nothing that it allocates is in the snapshot.
//
// In Go 1.27, WriteHeapDump can abort the process if a goroutine is just leaving a system call, or a
// goroutine leak profile is being taken. Prefer an instance that serves no traffic.
//
// Names and types come from the executable's DWARF. Without it, as under "go run" and "go test",
// sizes and references are complete but most types are unknown, and the file has a note about that.
func WriteSnapshot(w io.Writer) error {
	if err := writeSnapshot(w); err != nil {
		return fmt.Errorf("goheap: %w", err)
	}
	return nil
}

func writeSnapshot(w io.Writer) (err error) {
	g, err := graph.Capture("")
	if err != nil {
		return err
	}
	// w may panic or call runtime.Goexit, and the collector never frees g's mappings.
	defer func() { err = errors.Join(err, g.Close()) }()
	return g.WriteSnapshot(w)
}
