// Package records stores the debugger's metadata for each block: a [Table] of live
// blocks, a [History] of recent frees, and a [Filter] of sampled addresses.
//
// Records are stored separately from their blocks, so an out-of-bounds write
// cannot corrupt them. Only Filter is safe for concurrent use.
package records

import (
	"math/bits"

	"github.com/offheap/offheap/internal/stacks"
	"github.com/offheap/offheap/internal/vmem"
)

// A Record describes one tracked block in 24 bytes.
type Record struct {
	packedAddress uint64 // from the high bits: size>>32 (10 bits), permanent (1), layout (5), address (48)
	packedID      uint64 // from the high bits: id (44 bits), stack (20)
	sizeLow       uint32
	goroutine     uint32
}

const (
	addressBits  = 48 // no operating system maps higher addresses by default
	layoutBits   = 5
	permanentBit = 1 << (addressBits + layoutBits)
	sizeShift    = addressBits + layoutBits + 1
	stackBits    = 20

	// MaxSize is the largest size that a Record can store.
	MaxSize = 1<<(64-sizeShift+32) - 1

	// FenceSize is the length of the fence on each side of a fenced block.
	FenceSize = 16
)

var _ [1<<stackBits - stacks.MaxStacks]struct{} // every stack id fits

// A Layout identifies the source of a block's memory, and its padding. Values above
// Reserved come from [Fenced].
type Layout uint8

// The layouts other than fenced ones.
const (
	Plain    Layout = iota // the parent's block, unchanged
	Guarded                // between guard pages
	Reserved               // a reservation
)

// Fenced returns the layout of a fenced block that starts offset bytes into the
// parent's block. offset is a power of two and at least FenceSize.
func Fenced(offset int) Layout { return Layout(bits.TrailingZeros(uint(offset))) }

// IsFenced reports whether l came from [Fenced].
func (l Layout) IsFenced() bool { return l > Reserved }

// offset is the inverse of Fenced.
func (l Layout) offset() int { return 1 << l }

// A Call identifies the stack and the goroutine of an allocation or a free.
type Call struct {
	Stack     stacks.ID
	Goroutine uint32 // modulo 2³²
}

// New returns the record of block b.
func New(b []byte, layout Layout, id uint64, allocatedBy Call) Record {
	return Record{
		packedAddress: uint64(len(b))>>32<<sizeShift | uint64(layout)<<addressBits | uint64(vmem.AddrOf(b)),
		packedID:      id<<stackBits | uint64(allocatedBy.Stack),
		sizeLow:       uint32(len(b)),
		goroutine:     allocatedBy.Goroutine,
	}
}

// Address returns the address of the block's first byte.
func (r Record) Address() vmem.Addr { return vmem.Addr(r.packedAddress & (1<<addressBits - 1)) }

// Layout returns the block's layout.
func (r Record) Layout() Layout { return Layout(r.packedAddress >> addressBits & (1<<layoutBits - 1)) }

// Size returns the block's requested size.
func (r Record) Size() int { return int(r.packedAddress>>sizeShift<<32 | uint64(r.sizeLow)) }

// SetSize changes the size of a block that has grown in place.
func (r *Record) SetSize(size int) {
	r.packedAddress = uint64(size)>>32<<sizeShift | r.packedAddress&(1<<sizeShift-1)
	r.sizeLow = uint32(size)
}

// ID returns the block's id, modulo 2⁴⁴.
func (r Record) ID() uint64 { return r.packedID >> stackBits }

// Stack returns the stack that allocated the block.
func (r Record) Stack() stacks.ID { return stacks.ID(r.packedID & (1<<stackBits - 1)) }

// AllocatedBy returns the call that allocated the block.
func (r Record) AllocatedBy() Call { return Call{r.Stack(), r.goroutine} }

// IsPermanent reports whether the block is excluded from leak reports.
func (r Record) IsPermanent() bool { return r.packedAddress&permanentBit != 0 }

// MarkPermanent excludes the block from leak reports.
func (r *Record) MarkPermanent() { r.packedAddress |= permanentBit }

// IsFreeable reports whether Free accepts the block. It is false if r is nil.
func (r *Record) IsFreeable() bool { return r != nil && r.Layout() != Reserved }

// Contains reports whether address is inside the block.
func (r Record) Contains(address vmem.Addr) bool {
	return uint64(address-r.Address()) < uint64(r.Size())
}

// Bytes returns the block. If that is in Go's heap, the caller must keep it
// reachable, as [Table.PinsBlocks] does.
func (r Record) Bytes() []byte { return r.Address().Bytes(r.Size()) }

// ParentSize returns the size that was requested from the parent, fences included.
func (r Record) ParentSize() int {
	if layout := r.Layout(); layout.IsFenced() {
		return layout.offset() + r.Size() + FenceSize
	}
	return r.Size()
}

// ParentBlock returns the block as the parent allocated it, for any layout but Guarded.
func (r Record) ParentBlock() []byte {
	if layout := r.Layout(); layout.IsFenced() {
		return r.Address().Add(-layout.offset()).Bytes(r.ParentSize())
	}
	return r.Bytes()
}

// Pages returns the accessible pages of a Guarded block.
func (r Record) Pages() []byte {
	return vmem.AlignDown(r.Address(), vmem.PageSize()).Bytes(vmem.AlignUp(r.Size(), vmem.PageSize()))
}

// Fences returns the bytes before and after the block that hold the fence pattern.
// For a Guarded block those are the unused parts of its pages.
func (r Record) Fences() (before, after []byte) {
	switch layout := r.Layout(); {
	case layout.IsFenced():
		return r.Address().Add(-FenceSize).Bytes(FenceSize), r.Address().Add(r.Size()).Bytes(FenceSize)
	case layout == Guarded:
		pages := r.Pages()
		start := int(r.Address() - vmem.AddrOf(pages))
		return pages[:start], pages[start+r.Size():]
	}
	return nil, nil
}

// Padding returns the number of bytes that the debugger added around the block.
func (r Record) Padding() int64 {
	switch layout := r.Layout(); layout {
	case Plain, Reserved:
		return 0
	case Guarded:
		return int64(-r.sizeLow & pageMask)
	default:
		return int64(layout.offset() + FenceSize)
	}
}

var pageMask = uint32(vmem.PageSize() - 1)
