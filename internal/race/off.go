//go:build !race

package race

// Enabled reports whether the race detector is on.
const Enabled = false

// Acquire orders the caller after every earlier [Release] of p.
func Acquire(*byte) {}

// Release orders the caller's earlier accesses before every later [Acquire] of p.
func Release(*byte) {}
