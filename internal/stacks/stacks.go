// Package stacks records call stacks fast enough to do it on every
// allocation.
//
// Recording and reading are split, because nearly all stacks are never read:
//
//  1. [Table.Capture] follows the frame pointers and hashes the return
//     addresses. It looks the hash up without a lock and returns a small [ID].
//     Only a new stack is walked again, to be stored.
//  2. [Symbolize], at report time, converts addresses to functions and lines. It
//     expands inlined calls and omits this library's own frames.
//
// As in AddressSanitizer, stacks with the same 64-bit hash are treated as equal. In
// a full table the probability of any collision is 1 in 30 million.
//
// The walk and [GoroutineID] read the runtime's goroutine structure. Both have a
// portable, slower form for other architectures, unknown Go releases and the
// purego build tag.
package stacks

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

const (
	// MaxDepth is the maximum number of frames that a capture records.
	MaxDepth = 128

	// MaxStacks bounds a Table, and so every ID. Once a table is full, a new stack
	// gets ID 0.
	MaxStacks = 1 << 20

	// hashMultiplier is odd, so multiplying by it loses no bits.
	hashMultiplier = 0x9e3779b97f4a7c15 //nolint:unused // the assembly uses it
)

// An ID identifies a stack in one Table. IDs start at 1, and 0 means no stack.
type ID uint32

// A Table interns stacks. It is safe for concurrent use, and the zero value is
// empty.
type Table struct {
	index atomic.Pointer[index]
	full  atomic.Bool

	mu         sync.Mutex
	entries    []*entry // by ID-1
	frameCount int      // in all entries
}

type entry struct {
	hash uint64
	id   ID
	pcs  []uintptr
}

// An index is an open-addressed set that is at most half full. A slot is never
// cleared, so a reader needs no lock.
type index struct {
	slots []atomic.Pointer[entry] // a power of two
}

// Callers fills pcs with return addresses, starting in the function that called
// it, and returns the number written. An address may represent several inlined
// calls, and the stack may end early at a call from C.
//
//go:noinline
func Callers(pcs []uintptr) int { return walk(pcs) }

// Capture interns up to depth frames of the stack, as [Callers] returns them.
// The library's own frames count towards depth.
//
//go:noinline
func (t *Table) Capture(depth int) ID {
	depth = min(depth, MaxDepth)
	hash := hashStack(depth)
	if x := t.index.Load(); x != nil {
		if e, _ := x.find(hash); e != nil {
			return e.id
		}
	}
	if t.full.Load() {
		return 0
	}
	pcs := make([]uintptr, depth)
	return t.add(pcs[:walk(pcs)], hash)
}

// find returns the entry for a hash, or else the empty slot where it belongs.
func (x *index) find(hash uint64) (*entry, *atomic.Pointer[entry]) {
	for i := hash >> 40; ; i++ {
		slot := &x.slots[i&uint64(len(x.slots)-1)]
		if e := slot.Load(); e == nil || e.hash == hash {
			return e, slot
		}
	}
}

func (t *Table) add(pcs []uintptr, hash uint64) ID {
	t.mu.Lock()
	defer t.mu.Unlock()

	x := t.index.Load()
	if x == nil || 2*len(t.entries) >= len(x.slots) {
		x = t.grow(x)
	}
	e, slot := x.find(hash)
	if e == nil {
		if len(t.entries) == MaxStacks-1 {
			t.full.Store(true)
			return 0
		}
		e = &entry{hash, ID(len(t.entries) + 1), pcs}
		t.entries = append(t.entries, e)
		t.frameCount += cap(pcs)
		slot.Store(e)
	}
	return e.id
}

func (t *Table) grow(old *index) *index {
	size := 64
	if old != nil {
		size = 2 * len(old.slots)
	}
	x := &index{make([]atomic.Pointer[entry], size)}
	for _, e := range t.entries {
		_, slot := x.find(e.hash)
		slot.Store(e)
	}
	t.index.Store(x)
	return x
}

// PCs returns the addresses of a stack, innermost first, or nil for ID 0.
func (t *Table) PCs(id ID) []uintptr {
	if id == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.entries[id-1].pcs)
}

// Frames returns the stack symbolized by [Symbolize].
func (t *Table) Frames(id ID) []Frame { return Symbolize(t.PCs(id)) }

// Bytes returns the table's memory usage.
func (t *Table) Bytes() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	words := t.frameCount + cap(t.entries)
	if x := t.index.Load(); x != nil {
		words += len(x.slots)
	}
	return int64(words)*int64(unsafe.Sizeof(uintptr(0))) + int64(len(t.entries))*int64(unsafe.Sizeof(entry{}))
}
