package offheap

import "fmt"

// An OutOfMemoryError reports that a [Heap] could not allocate. It wraps
// [ErrOutOfMemory].
type OutOfMemoryError struct {
	Heap  string // the heap's name
	Size  int    // the bytes requested
	Used  int64
	Limit int64 // 0 means no limit
	Err   error // the OS error; nil if the limit was the cause
}

func (e *OutOfMemoryError) Error() string {
	if e.Err != nil {
		return fmt.Sprintf("offheap: out of memory: heap %q cannot obtain %d bytes from the OS, with %d in use: %v",
			e.Heap, e.Size, e.Used, e.Err)
	}
	return fmt.Sprintf("offheap: out of memory: heap %q cannot allocate %d bytes, with %d in use and a limit of %d; "+
		"free some blocks or raise the limit", e.Heap, e.Size, e.Used, e.Limit)
}

// Unwrap returns [ErrOutOfMemory], and the OS error if there is one.
func (e *OutOfMemoryError) Unwrap() []error {
	if e.Err != nil {
		return []error{ErrOutOfMemory, e.Err}
	}
	return []error{ErrOutOfMemory}
}

// A Fault is a kind of invalid free.
type Fault int

// The faults.
const (
	DoubleFree     Fault = iota + 1 // the address is in the heap, but not in a live block
	InteriorFree                    // the address is inside a live block, after its first byte
	ForeignFree                     // the address is outside the heap's current address ranges
	FreeAfterClose                  // the heap was closed
)

// A FreeError is the panic value of Free and Realloc when their argument is not a
// live block. The heap is unchanged and remains usable.
type FreeError struct {
	Heap   string // the heap's name
	Fault  Fault
	Addr   uintptr
	Offset int // the offset of Addr within its block, for an InteriorFree
}

func (e *FreeError) Error() string {
	switch e.Fault {
	case DoubleFree:
		return fmt.Sprintf("offheap: double free of %#x in heap %q: no live block has that address; "+
			"wrap the heap with package memdebug to see the earlier free", e.Addr, e.Heap)
	case InteriorFree:
		return fmt.Sprintf("offheap: interior free of %#x in heap %q: the address is at offset %d of a block; "+
			"free a slice that starts at the block's first byte", e.Addr, e.Heap, e.Offset)
	case FreeAfterClose:
		return fmt.Sprintf("offheap: free of %#x after heap %q was closed, which freed every block; "+
			"close the heap last", e.Addr, e.Heap)
	default:
		return fmt.Sprintf("offheap: foreign free of %#x in heap %q: the block belongs to another allocator, was copied by append, "+
			"or was already freed; free a block once, with the allocator that allocated it", e.Addr, e.Heap)
	}
}
