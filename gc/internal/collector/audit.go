package collector

import (
	"github.com/offheap/offheap/gc/internal/object"
)

// RememberedSlots yields the slots that refer to Gen1 or to a candidate, for Verify.
func (c *Collector) RememberedSlots(yield func(object.Address) bool) {
	lists := [][]object.Address{c.remembered}
	for i := range c.defragmenter.candidates {
		for slots := range c.defragmenter.candidates[i].slots.chunks {
			lists = append(lists, slots)
		}
	}
	for _, slots := range lists {
		for _, slot := range slots {
			if !yield(slot) {
				return
			}
		}
	}
}

// HasCompleteRemsets reports whether every slot in Gen2 that refers to a candidate is
// recorded or logged.
func (c *Collector) HasCompleteRemsets() bool {
	return c.isDefragmenting() && len(c.defragmenter.unscanned)+len(c.defragmenter.ranges) == 0
}
