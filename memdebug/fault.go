package memdebug

import (
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
)

// A Fault is a misuse of the heap. It is the value of the debugger's panics.
type Fault struct {
	Kind Kind `json:"kind"`

	// Detail is further information about the fault, or "".
	Detail string `json:"detail,omitempty"`

	// Address is the address that was freed, or the first byte of the invalid access.
	Address Address `json:"address"`

	// Block is the affected block, or nil if none is known. Offset is the distance
	// from its first byte to Address.
	Block  *Block `json:"block,omitempty"`
	Offset int64  `json:"offset"`

	Freed Call `json:"freed,omitzero"` // the earlier free, if there was one
	Found Call `json:"found,omitzero"` // where the fault was detected
}

// Error describes the fault, with the stacks of the allocation, the free and the
// detection.
func (f *Fault) Error() string { return f.toInternal().Error() }

func (f *Fault) toInternal() *report.Fault {
	converted := &report.Fault{Kind: f.Kind, Detail: f.Detail, Address: f.Address, Offset: f.Offset, Freed: f.Freed, Found: f.Found}
	if f.Block != nil {
		converted.Block = new(f.Block.toInternal())
	}
	return converted
}

// A Kind classifies a fault. It is a string such as "double free".
type Kind = report.Kind

// The kinds of fault.
const (
	DoubleFree     = report.DoubleFree
	InteriorFree   = report.InteriorFree
	UnknownFree    = report.UnknownFree
	WrongAllocator = report.WrongAllocator
	MismatchedFree = report.MismatchedFree // Free of a reservation's bytes
	Overrun        = report.Overrun
	Underrun       = report.Underrun
	WriteAfterFree = report.WriteAfterFree // detected in the poison
	UseAfterFree   = report.UseAfterFree   // detected by a guard page
)

// A Block is one allocation.
type Block struct {
	ID        uint64  `json:"id,omitzero"` // counts from 1 in each debugger
	Address   Address `json:"address"`
	Size      int64   `json:"size"` // as requested
	Allocated Call    `json:"allocated,omitzero"`
}

func (b Block) toInternal() report.Block {
	return report.Block{ID: b.ID, Address: b.Address, Size: b.Size, Allocated: b.Allocated}
}

// An Address is a uint64 that prints in hexadecimal, and is a string in JSON.
type Address = report.Address

// A Call has the fields Goroutine, an id, and Stack, a list of [Frame] values with
// the innermost first.
type Call = report.Call

// A Frame has the fields Function, File and Line.
type Frame = stacks.Frame
