// Package nontemporal copies to memory that is not in the CPU cache.
//
// An ordinary store first reads its cache line from memory. A non-temporal store
// does not, which more than doubles the speed of a large copy.
package nontemporal

import "github.com/offheap/offheap/internal/vmem"

const (
	lineSize = 64

	// MinLength is the length from which Copy is faster than copy.
	MinLength = 4 << 10
)

// Copy copies source to destination, which has the same length of at least
// [MinLength] and does not overlap it. The stores are ordered before later ones.
func Copy(destination, source []byte) {
	start := int(-vmem.AddrOf(destination) % lineSize)
	end := start + vmem.AlignDown(len(source)-start, lineSize)
	copy(destination[:start], source)
	copy(destination[end:], source[end:])
	copyLines(destination[start:end], source[start:end])
}
