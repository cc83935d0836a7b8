//go:build purego || go1.28

package percpu

import (
	"math/bits"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/cpu"
)

var slots = make([]struct {
	sync.Mutex
	_ cpu.CacheLinePad
}, 2*runtime.GOMAXPROCS(0))

// PinUnordered is the same as [Pin], because the race detector observes these
// mutexes.
func PinUnordered() int {
	preferred := selectPreferredSlot()
	for i := range slots {
		slot := preferred + i
		if slot >= len(slots) {
			slot -= len(slots)
		}
		if slots[slot].TryLock() {
			return slot
		}
	}
	slots[preferred].Lock()
	return preferred
}

// selectPreferredSlot hashes the address of the caller's stack, so that a goroutine
// usually gets the same slot.
func selectPreferredSlot() int {
	const stackShift, goldenRatio = 13, 0x9e3779b97f4a7c15
	var onStack byte
	hash := uint64(uintptr(unsafe.Pointer(&onStack))>>stackShift) * goldenRatio
	slot, _ := bits.Mul64(hash, uint64(len(slots)))
	return int(slot)
}

// UnpinUnordered releases the slot that [PinUnordered] returned.
func UnpinUnordered(slot int) { slots[slot].Unlock() }

// Barrier returns once every goroutine that was pinned at the call has
// unpinned.
func Barrier() {
	for i := range slots {
		slots[i].Lock()
		UnpinUnordered(i)
	}
}
