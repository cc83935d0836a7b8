package native

import (
	"fmt"
	"strings"

	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/suppress"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
)

// DescribeBlock converts block for a report, without its stack.
func DescribeBlock(block tables.Block) report.Block {
	return report.Block{ID: block.ID(), Address: report.Address(block.Addr), Size: block.Size()}
}

// DescribeFault converts an event that is a fault for a report, and reports whether
// patterns suppress it.
func (v *View) DescribeFault(event tables.Event, patterns suppress.Patterns) (fault *report.Fault, isSuppressed bool) {
	fault = &report.Fault{Found: report.Call{Thread: uint64(event.TID), Stack: v.SymbolizeStack(event.Stack)}}
	isSuppressed = patterns.MatchAny(v.ReadTrace(event.Stack).IterateSuppressionNames())
	block := tables.Block{Addr: event.Address, Entry: event.Entry}
	switch event.Kind {
	case tables.DoubleFree:
		fault.Kind = report.DoubleFree
	case tables.WrongFamily:
		fault.Kind, fault.Detail = report.MismatchedFree, describeMismatch(block, event)
	case tables.WrongSize:
		fault.Kind, fault.Detail = report.MismatchedFree, describeWrongSize(event)
	case tables.Overrun:
		fault.Kind, fault.Offset = report.Overrun, event.Detail
	case tables.Underrun:
		fault.Kind, fault.Offset, fault.Detail = report.Underrun, -1, "or up to 8 bytes before the block"
	case tables.WriteAfterFree:
		fault.Kind, fault.Offset = report.WriteAfterFree, event.Detail
	default:
		var found bool
		block, found = v.findEnclosingBlock(event.Address)
		if !found {
			fault.Kind, fault.Address = report.UnknownFree, report.Address(event.Address)
			return fault, isSuppressed
		}
		fault.Kind, fault.Offset = report.InteriorFree, int64(event.Address-block.Addr)
		// new[] stores the element count before objects that have destructors.
		if block.Function().IsArrayNew() && block.Function() != event.Family {
			fault.Kind, fault.Detail = report.MismatchedFree, describeMismatch(block, event)
		}
	}
	v.setFaultBlock(fault, block)
	return fault, isSuppressed || v.matchesBlock(patterns, block)
}

// DescribeInvalidAccess converts an access to addr, in a guard page of block, for a report, and
// reports whether patterns suppress it.
func (v *View) DescribeInvalidAccess(
	block tables.Block, addr procmem.Addr, access Trace, patterns suppress.Patterns,
) (fault *report.Fault, isSuppressed bool) {
	fault = &report.Fault{
		Kind: report.Overrun, Detail: "a read or write of a guard page",
		Offset: int64(addr - block.Addr), Found: report.Call{Stack: access.Symbolize()},
	}
	isSuppressed = patterns.MatchAny(access.IterateSuppressionNames())
	switch {
	case block.State() == tables.Empty:
		fault.Kind, fault.Address, fault.Offset = report.InvalidAccess, report.Address(addr), 0
		fault.Detail += ", of a block from before a fork"
		return fault, isSuppressed
	case block.State() != tables.Live:
		fault.Kind = report.UseAfterFree
	case addr < block.Addr:
		fault.Kind = report.Underrun
	}
	v.setFaultBlock(fault, block)
	return fault, isSuppressed || v.matchesBlock(patterns, block)
}

// setFaultBlock fills in the fields of fault that describe block. It requires fault.Offset.
func (v *View) setFaultBlock(fault *report.Fault, block tables.Block) {
	fault.Address = report.Address(block.Addr) + report.Address(fault.Offset)
	fault.Block = new(DescribeBlock(block))
	fault.Block.Allocated.Stack = v.SymbolizeStack(block.Stack)
	fault.Freed.Stack = v.SymbolizeStack(block.FreeStack())
}

// IsPrivateOperatorCall reports whether event is a mismatch only because a library has its
// own operator new or operator delete, which calls malloc or free and bypasses the shim's.
func (v *View) IsPrivateOperatorCall(event tables.Event) bool {
	isCalledBy := func(stack tables.Ref, operator string) bool {
		frames := v.SymbolizeStack(stack)
		return len(frames) > 0 && strings.HasPrefix(frames[0].Function, operator)
	}
	switch {
	case event.Kind != tables.WrongFamily:
		return false
	case event.Family == tables.Malloc:
		return isCalledBy(event.Stack, "operator delete")
	}
	return event.Entry.Function().Family() == tables.Malloc && isCalledBy(event.Entry.Stack, "operator new")
}

func describeMismatch(block tables.Block, event tables.Event) string {
	return fmt.Sprintf("allocated by %s, freed by %s", block.Function().AllocatorName(), event.Family.DeallocatorName())
}

func describeWrongSize(event tables.Event) string {
	size := report.FormatCount(event.Detail, "byte")
	if event.Family == tables.Malloc {
		return "freed as " + size + "; pass the size that was requested"
	}
	return "deleted as " + size + "; does its base class lack a virtual destructor?"
}

func (v *View) findEnclosingBlock(addr procmem.Addr) (block tables.Block, found bool) {
	for block := range v.IterateBlocks() {
		if block.Span().Has(addr) {
			return block, true
		}
	}
	return tables.Block{}, false
}
