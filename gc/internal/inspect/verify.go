package inspect

import (
	"errors"
	"fmt"
	"slices"

	"github.com/offheap/offheap/gc/internal/collector"
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
)

// The violations that a bug in the mutator can cause.
var (
	ErrDeadReference = errors.New("gc: use of a dead reference, or one from another heap; what must outlive a safepoint must be reachable from a Root or held by Hold")
	ErrMissedWrite   = errors.New("the write barrier missed a write, as when one is made through Peek or through an Edit pointer from an earlier step")
)

// A verifier is one run of Verify.
type verifier struct {
	*collector.Collector
	objects    objectSet // every object that has not been found dead
	logged     map[collector.LogEntry]bool
	remembered map[object.Address]bool
	pinned     map[object.Ref]bool
}

// Verify returns the first violation of the heap's invariants. If a cycle is marking,
// Verify completes that and checks the marks. The allocators must have been flushed.
func Verify(c *collector.Collector) error {
	v := verifier{c, newObjectSet(&c.Space.Table), map[collector.LogEntry]bool{}, map[object.Address]bool{}, map[object.Ref]bool{}}
	for r := range c.Roots.Pins.Objects {
		v.pinned[r] = true
	}
	for _, write := range c.Log() {
		v.logged[write] = true
	}
	for slot := range c.RememberedSlots {
		v.remembered[slot] = true
	}
	var totals region.UsageTotals
	for member := range c.Space.Regions {
		if err := v.checkRegion(member); err != nil {
			return err
		}
		totals.Add(member)
	}
	if totals != c.Space.UsageTotals {
		return fmt.Errorf("the regions add up to %+v, not %+v", totals, c.Space.UsageTotals)
	}
	c.FinishMarking()
	_, _, err := traceReachable(c.Space, c.Roots, v.checkReference)
	return err
}

func (v *verifier) checkRegion(member *region.Region) error {
	number, flags := member.First.Number(), v.Space.Flags(member.First)
	switch {
	case flags&^region.Candidate != v.Space.DefaultFlags(member):
		return fmt.Errorf("region %d of generation %d has flags %#x", number, member.Generation, uint64(flags))
	case member.Generation < region.Gen2 && (v.IsPretenuring() || !slices.Contains(v.Space.Young[member.Generation], member)):
		return fmt.Errorf("region %d is not expected in generation %d", number, member.Generation)
	case !v.IsCycleActive() && !slices.Equal(member.Used, member.Unmarked):
		return fmt.Errorf("region %d has marks between cycles", number)
	}

	var live int
	var pinnedCount, fixedCount int32
	for r, address := range member.Objects {
		if err := v.checkHeader(member, r, address); err != nil {
			return err
		}
		header := *address.Header()
		live += address.Shape().Size()
		if header&object.Pinned != 0 {
			pinnedCount++
		}
		if header&object.Fixed != 0 {
			fixedCount++
		}
		if member.IsAllocated(r) {
			v.objects.add(r)
		}
	}
	if live != member.Live || pinnedCount != member.PinnedCount || fixedCount != member.FixedCount {
		return fmt.Errorf("region %d has %d bytes, %d pinned and %d fixed objects, but counts %d, %d and %d",
			number, live, pinnedCount, fixedCount, member.Live, member.PinnedCount, member.FixedCount)
	}
	return nil
}

func (v *verifier) checkHeader(member *region.Region, r object.Ref, address object.Address) error {
	header := *address.Header()
	isValid := header.Matches(r) && v.Space.Entry(r).Contains(r) && r.Epoch() <= member.First.Epoch() &&
		header&object.Visited == 0 && header.TypeID() < len(object.Types()) &&
		(header.InlineLength() != 0 || r.Offset() > 0)
	if isValid {
		shape := address.Shape()
		end := r.Offset()*object.WordSize - shape.PrefixSize() + shape.Size()
		isValid = shape.Length > 0 && shape.Length%int(header.Type().Size) == 0 && end <= member.Size
	}
	switch {
	case !isValid:
		return fmt.Errorf("the header at %#x is corrupt, as by an out-of-bounds write from the object before it", address)
	case header&(object.Traced|object.Unlogged) == object.Traced && !v.logged[collector.LogEntry{Object: r, Card: object.WholeObject}]:
		return fmt.Errorf("the %s at %#x skips the barrier, but is not logged", TypeName(header), address)
	case (header&object.Pinned != 0) != v.pinned[r]:
		return fmt.Errorf("the %s at %#x disagrees with the table of pins", TypeName(header), address)
	}
	return nil
}

func (v *verifier) checkReference(edge reference) error {
	err := v.checkTarget(edge)
	switch {
	case err == nil:
		return nil
	case edge.holder == 0:
		return fmt.Errorf("in a root: %w", err)
	}
	address := v.Space.Address(edge.holder)
	return fmt.Errorf("in %s at %#x: %w", DescribeField(*address.Header(), int(edge.slot-address)-object.WordSize), address, err)
}

func (v *verifier) checkTarget(edge reference) error {
	if !v.objects.has(edge.target) {
		return ErrDeadReference
	}
	if v.HasMarks() && !edge.isWeak && v.IsUnmarked(edge.target) {
		return fmt.Errorf("a reachable object is not marked: %w", ErrMissedWrite)
	}
	if edge.holder == 0 || v.isWritten(edge) {
		return nil
	}
	holder, target := v.Space.Region(edge.holder), v.Space.Region(edge.target)
	needsRemset := target.Generation < holder.Generation ||
		holder.Generation == region.Gen2 && target.EvacuationOrder < holder.EvacuationOrder && v.HasCompleteRemsets()
	if needsRemset && (target.Generation == region.Gen0 || !v.remembered[edge.slot]) {
		return ErrMissedWrite
	}
	return nil
}

// isWritten reports whether the next young collection scans the slot in any case.
func (v *verifier) isWritten(edge reference) bool {
	address := v.Space.Address(edge.holder)
	return v.logged[collector.LogEntry{Object: edge.holder, Card: object.WholeObject}] ||
		v.logged[collector.LogEntry{Object: edge.holder, Card: findCard(address, edge.slot)}] || v.pinned[edge.holder]
}

// findCard returns the card that covers a slot of the array at address.
func findCard(address, slot object.Address) int {
	elementSize := address.Header().Type().Size
	return int((slot - address - object.WordSize) / elementSize * elementSize / object.CardSize)
}
