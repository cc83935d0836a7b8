//go:build race

package race

import (
	"runtime"
	"unsafe"
)

// Enabled reports whether the race detector is on.
const Enabled = true

// Acquire orders the caller after every earlier [Release] of p.
func Acquire(p *byte) { runtime.RaceAcquire(unsafe.Pointer(p)) }

// Release orders the caller's earlier accesses before every later [Acquire] of p.
func Release(p *byte) { runtime.RaceReleaseMerge(unsafe.Pointer(p)) }
