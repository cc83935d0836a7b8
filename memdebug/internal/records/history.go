package records

import (
	"unsafe"

	"github.com/offheap/offheap/internal/vmem"
)

// A Freed is the record of a freed block, with the call that freed it.
type Freed struct {
	Record
	FreedBy Call
}

// FreedBytes is the memory usage of a Freed.
const FreedBytes = int64(unsafe.Sizeof(Freed{}))

const historyLength = 64

// A History is a ring buffer of the most recent frees. It lets a double free be
// diagnosed after the block has returned to the parent. The zero value is empty.
type History struct {
	entries   *[historyLength]Freed
	freeCount uint
}

// Add records a free, replacing the oldest entry if h is full.
func (h *History) Add(r Record, freedBy Call) {
	if h.entries == nil {
		h.entries = new([historyLength]Freed)
	}
	entry := &h.entries[h.freeCount%historyLength]
	entry.Record, entry.FreedBy = r, freedBy
	h.freeCount++
}

// Find returns the most recent free of the block at address, or nil.
func (h *History) Find(address vmem.Addr) *Freed {
	for age := range min(h.freeCount, historyLength) {
		if entry := &h.entries[(h.freeCount-1-age)%historyLength]; entry.Address() == address {
			return entry
		}
	}
	return nil
}

// Bytes returns the memory usage of h.
func (h *History) Bytes() int64 {
	if h.entries == nil {
		return 0
	}
	return historyLength * FreedBytes
}
