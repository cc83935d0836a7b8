//go:build !purego && !go1.28

package percpu

import (
	"runtime"
	_ "unsafe" // for go:linkname
)

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

// PinUnordered is like [Pin], but does not annotate for the race detector that a slot's
// successive owners are ordered, which would hide races between them. The slot's
// data must be accessed only by go:norace functions.
func PinUnordered() int { return procPin() }

// UnpinUnordered releases the slot that [PinUnordered] returned.
func UnpinUnordered(int) { procUnpin() }

// Barrier returns once every goroutine that was pinned at the call has
// unpinned. It stops the world for a few microseconds, so use it rarely.
func Barrier() {
	// The world cannot stop while a goroutine is pinned, and this is the
	// fastest public call that stops it.
	var discard runtime.MemStats
	runtime.ReadMemStats(&discard)
}
