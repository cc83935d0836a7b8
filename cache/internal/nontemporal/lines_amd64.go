//go:build !purego && !race

package nontemporal

// copyLines copies one or more whole cache lines to an aligned destination.
//
//go:noescape
func copyLines(destination, source []byte)
