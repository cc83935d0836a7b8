package tables

import "github.com/offheap/offheap/internal/native/procmem"

// A Block is an entry with its address.
type Block struct {
	Addr procmem.Addr
	Entry
}

// Span returns the addresses of the bytes that the program requested.
func (b Block) Span() procmem.Span {
	return procmem.Span{Start: b.Addr, End: b.Addr + procmem.Addr(b.Size())}
}

func (e Entry) hasFlag(flag uint64) bool { return e.word&flag != 0 }

// State returns whether the block is in use.
func (e Entry) State() State { return State(e.word & stateMask) }

// Size returns the requested size.
func (e Entry) Size() int64 { return int64(e.word >> sizeShift) }

// Function returns the function that allocated the block.
func (e Entry) Function() Function { return Function(e.word >> functionShift & functionMask) }

// IsMapping reports whether the entry is from [Region.ToBlock].
func (e Entry) IsMapping() bool { return e.Function() == Mmap || e.IsReservation() }

// IsReservation reports whether the entry is from a region that is not yet accessible.
func (e Entry) IsReservation() bool { return e.Function() == MmapReserved }

// IsIgnored reports whether the program has excluded the block from the leak search.
func (e Entry) IsIgnored() bool { return e.hasFlag(flagIgnored) }

// MaybeEmptyArray reports whether the block has the size of a C++ array of no elements.
func (e Entry) MaybeEmptyArray() bool { return e.hasFlag(flagMaybeEmptyArray) }

// ID returns the id of a live block, or 0 for a sample, a mapping or a freed block.
func (e Entry) ID() uint64 {
	if e.State() != Live || e.hasFlag(flagSampled) || e.IsMapping() {
		return 0
	}
	return uint64(e.extra)
}

// RegionID returns [Region.ID] for a mapping, and 0 for any other block.
func (e Entry) RegionID() uint32 {
	if !e.IsMapping() {
		return 0
	}
	return e.extra
}

// FreeStack returns the stack that freed the block, or 0 if the block is live.
func (e Entry) FreeStack() Ref {
	if e.State() == Live {
		return 0
	}
	return Ref(e.extra)
}

// Amount returns the blocks and bytes that a live entry represents: for a sample, its weight.
func (e Entry) Amount() Amount {
	size, weight := e.Size(), int64(e.extra)
	if !e.hasFlag(flagSampled) || weight == 0 || size == 0 {
		return Amount{1, size}
	}
	return Amount{(weight + size/2) / size, weight}
}

// IsGoRuntime reports whether the Go runtime mapped r.
func (r Region) IsGoRuntime() bool { return r.Stack == 0 }

// IsUsedByC reports whether r is accessible memory that C code mapped.
func (r Region) IsUsedByC() bool { return !r.IsGoRuntime() && !r.IsReserved }

// ToBlock returns r as a live block.
func (r Region) ToBlock() Block {
	function := Mmap
	if r.IsReserved {
		function = MmapReserved
	}
	word := uint64(r.Len())<<sizeShift | uint64(function)<<functionShift | uint64(Live)
	return Block{r.Start, Entry{word, r.Stack, r.ID}}
}
