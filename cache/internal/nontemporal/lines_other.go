//go:build !amd64 || purego || race

package nontemporal

// copyLines is an ordinary copy. Most arm64 cores detect a sequence of whole-line
// stores by themselves, and the race detector does not observe assembly.
func copyLines(destination, source []byte) { copy(destination, source) }
