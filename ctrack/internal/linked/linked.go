// Package linked links the malloc shim into the program, and reads its tables.
package linked

import (
	"os"

	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/symbols"
)

// Symbols symbolizes the frames of this process. Call its ReleaseDebugInfo after each
// report, so that a service does not keep debug information in memory.
var Symbols symbols.Table

// NewView returns a view of this process's tables, and opens the files of its modules.
func NewView() (*native.View, error) {
	t, err := GetTables()
	if err != nil {
		return nil, err
	}
	view := native.NewView(t, &Symbols)
	view.OpenModules(os.Getpid())
	return view, nil
}
