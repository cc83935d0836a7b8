package inspect

import (
	"fmt"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
)

// A WriteAudit finds references that were stored without the barrier, for stress mode.
// Verify finds only those whose target happens to be young.
type WriteAudit struct {
	holders []object.Ref
	values  []object.Ref // of their slots, in order
}

// Record copies every reference in space, which must have only old regions and an empty log.
func (a *WriteAudit) Record(space *region.Space) {
	a.Discard()
	for member := range space.Regions {
		for r, address := range member.Objects {
			if *address.Header()&object.Traced == 0 {
				continue
			}
			a.holders = append(a.holders, r)
			for slot := range address.ScanRange().Slots {
				a.values = append(a.values, *slot.Slot())
			}
		}
	}
}

// Discard clears the recorded references. It must be called if the barrier has been disabled since.
func (a *WriteAudit) Discard() { a.holders, a.values = a.holders[:0], a.values[:0] }

// Check returns an error if a recorded reference has changed and is not logged.
func (a *WriteAudit) Check(space *region.Space) error {
	values := a.values
	for _, holder := range a.holders {
		address := space.Address(holder)
		header := *address.Header()
		isExempt := header&(object.Unlogged|object.Pinned) != object.Unlogged
		for slot := range address.ScanRange().Slots {
			isChanged := *slot.Slot() != values[0]
			values = values[1:]
			if isChanged && !isExempt && (header&object.Carded == 0 || !*address.Card(findCard(address, slot))) {
				return fmt.Errorf("gc: in %s: %w", DescribeField(header, int(slot-address)-object.WordSize), ErrMissedWrite)
			}
		}
	}
	return nil
}
