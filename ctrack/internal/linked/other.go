//go:build !linux || !amd64 || !cgo || asan || msan

package linked

import (
	"errors"
	"fmt"

	"github.com/offheap/offheap/internal/native/tables"
)

// GetTables returns an error on this platform.
func GetTables() (tables.Tables, error) {
	return tables.Tables{}, fmt.Errorf("ctrack: %w: it needs cgo on linux/amd64, without -asan or -msan", errors.ErrUnsupported)
}

// SetSampleRate does nothing without the shim.
func SetSampleRate(int64) {}

// Trim does nothing without the shim.
func Trim() bool { return false }

// ReadMallocUsage returns zeros without the shim.
func ReadMallocUsage() (inArenas, mapped int64) { return 0, 0 }
