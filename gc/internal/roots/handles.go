package roots

import "github.com/offheap/offheap/gc/internal/object"

// Handles maps the index that a handle object stores to its cleanup, whose action
// holds the Go value.
type Handles struct {
	cleanups []*Cleanup
	free     []HandleIndex
}

// A HandleIndex is the payload of a handle object.
type HandleIndex uint64

func (h *Handles) count() int { return len(h.cleanups) - len(h.free) }

// Add stores cleanup at a free index.
func (h *Handles) Add(cleanup *Cleanup) HandleIndex {
	if len(h.free) == 0 {
		h.cleanups = append(h.cleanups, cleanup)
		return HandleIndex(len(h.cleanups) - 1)
	}
	index := h.free[len(h.free)-1]
	h.free = h.free[:len(h.free)-1]
	h.cleanups[index] = cleanup
	return index
}

// Remove frees an index.
func (h *Handles) Remove(index HandleIndex) {
	h.cleanups[index] = nil
	h.free = append(h.free, index)
}

// Find returns the cleanup of the handle object r, or nil if it has been released.
func (h *Handles) Find(r object.Ref, index HandleIndex) *Cleanup {
	if cleanup := h.cleanups[index]; cleanup != nil && cleanup.Target == r { // another handle may have the index by now
		return cleanup
	}
	return nil
}
