//go:build invariants || race

package invariants

// Enabled reports whether expensive assertions run.
const Enabled = true
