//go:build (amd64 || arm64) && !purego && !go1.28

package stacks

// The assembly relies on three facts of Go 1.27, which the tests check: a frame
// pointer points at the caller's frame pointer, with the return address after
// it; a goroutine's structure starts with the bounds of its stack; and the
// goroutine's id is at offset 152.

// walk fills pcs with the return address of its caller and those of the outer
// frames. It stops where the chain leaves the goroutine's stack, as at a call
// from C. The stack cannot move during the walk, since assembly is never preempted.
//
//go:noescape
func walk(pcs []uintptr) int

// hashStack hashes the addresses that walk would return, up to depth of them.
func hashStack(depth int) uint64

// GoroutineID returns the id of the calling goroutine, as a traceback shows it.
func GoroutineID() uint64
