//go:build unix && !linux

package vmem

import (
	"errors"
	"math"
)

// release maps new pages over the range, because no madvise flag on these systems
// guarantees zeroed pages.
func release(a Addr, n int) error { return replacePages(a, n, readWrite) }

func lockOnFault(Addr, int)                {}
func getMaxMappings() int64                { return math.MaxInt64 }
func adviseHuge(Addr, int, bool) error     { return nil }
func collapse(Addr, int) error             { return errors.ErrUnsupported }
func countResident(Addr, int) (int, error) { return 0, errors.ErrUnsupported }
func remap(Addr, int, int) (Addr, error)   { return 0, errors.ErrUnsupported }
