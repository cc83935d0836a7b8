package report

import (
	"fmt"
	"strings"
)

// A Kind classifies a fault.
type Kind string

// The kinds of fault.
const (
	DoubleFree     Kind = "double free"
	InteriorFree   Kind = "interior free"
	UnknownFree    Kind = "unknown free"
	WrongAllocator Kind = "wrong allocator"
	MismatchedFree Kind = "mismatched free" // in C++: for example new paired with free
	Overrun        Kind = "overrun"
	Underrun       Kind = "underrun"
	WriteAfterFree Kind = "write after free"
	UseAfterFree   Kind = "use after free"
	InvalidAccess  Kind = "invalid access" // an overrun, an underrun or a use after free, of an unknown block
)

var remedies = map[Kind]string{
	DoubleFree:     "give the block one owner, and free it once",
	InteriorFree:   "free the block by its first byte",
	UnknownFree:    "free only what this allocator returned, and only once",
	WrongAllocator: "free a block through the allocator that returned it",
	MismatchedFree: "pair malloc with free, new with delete, and new[] with delete[]",
	Overrun:        "allocate more, or stop at the block's end",
	Underrun:       "check the index or the pointer arithmetic",
	WriteAfterFree: "free the block after its last use",
	UseAfterFree:   "free the block after its last use, or copy what must outlive it",
}

// A Fault is a misuse of the heap. It is an error whose text includes its stacks.
type Fault struct {
	Kind Kind `json:"kind"`

	// Detail adds to the kind, as in "allocated by new[], freed by free".
	Detail string `json:"detail,omitempty"`

	// Address is what was freed, or the first byte of the invalid access.
	Address Address `json:"address"`

	// Block is the block concerned, or nil if none is known. Offset is the
	// distance from its first byte to Address.
	Block  *Block `json:"block,omitempty"`
	Offset int64  `json:"offset"`

	Freed Call `json:"freed,omitzero"` // the earlier free, if there was one
	Found Call `json:"found,omitzero"` // where the fault was detected
}

func (f *Fault) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "offheap: %s: %s", f.Kind, f.formatSubject())
	if f.Detail != "" {
		fmt.Fprintf(&b, " (%s)", Escape(f.Detail))
	}
	if remedy := remedies[f.Kind]; remedy != "" {
		b.WriteString(";\n" + remedy)
	}
	b.WriteString("\n")
	if f.Block != nil {
		f.Block.Allocated.write(&b, "allocated")
	}
	f.Freed.write(&b, "freed")
	f.Found.write(&b, "found")
	return strings.TrimSuffix(b.String(), "\n")
}

func (f *Fault) formatSubject() string {
	if f.Block == nil {
		return "address " + f.Address.String()
	}
	block := fmt.Sprintf("%s (%s at %v)", f.Block.displayName(), FormatCount(f.Block.Size, "byte"), f.Block.Address)
	if f.Offset == 0 && f.Kind != WriteAfterFree && f.Kind != UseAfterFree {
		return block
	}
	return fmt.Sprintf("offset %d of %s", f.Offset, block)
}

func (b *Block) displayName() string {
	if b.ID == 0 {
		return "a block"
	}
	return fmt.Sprintf("block #%d", b.ID)
}

func (c Call) write(b *strings.Builder, verb string) {
	caller := c.formatCaller()
	if caller == "" && len(c.Stack) == 0 {
		return
	}
	b.WriteString("\n" + verb + caller)
	if len(c.Stack) > 0 {
		b.WriteString(" at:")
	}
	b.WriteString("\n" + c.Stack.String())
}

func (c Call) formatCaller() string {
	switch {
	case c.Goroutine != 0:
		return fmt.Sprintf(" by goroutine %d", c.Goroutine)
	case c.Thread != 0:
		return fmt.Sprintf(" by thread %d", c.Thread)
	}
	return ""
}
