package slabs

import (
	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/race"
	"github.com/offheap/offheap/internal/vmem"
)

// The values of a block's state byte.
const (
	stateFree = 0
	stateLive = 1
)

// A Block is the address of a block and that of its state byte. Only the block's
// owner writes the state, so it needs no lock.
type Block struct{ Addr, stateAddr vmem.Addr }

// locateBlock returns the block that contains a, given the entry and span of a's
// page, and reports whether a is the block's first byte.
func locateBlock(a vmem.Addr, e pages.Entry, s *pages.Span, reciprocal uint32) (b Block, isStart bool) {
	product := uint64(e.Offset(a)) * uint64(reciprocal)
	return Block{a, s.StateAddr(uint8(product >> 32))}, uint32(product) < reciprocal
}

// findBlock returns the block that contains a and its span, and reports whether a
// is the block's first byte. a must be in a chunk that has an owner.
func findBlock(a vmem.Addr) (b Block, s *pages.Span, isStart bool) {
	e, s := pages.Lookup(a)
	b, isStart = locateBlock(a, e, s, classes[e.Tag()%tableSize].reciprocal)
	return b, s, isStart
}

// LiveSize returns the size of the live block that starts at a, or 0 if there is
// none. a must be in a chunk that has an owner.
//
//go:norace
func LiveSize(a vmem.Addr) int {
	if b, s, isStart := findBlock(a); isStart && b.IsLive() {
		return getBlockSize(s)
	}
	return 0
}

// IsLive reports whether the block is allocated.
//
//go:norace
func (b Block) IsLive() bool { return *(*byte)(b.stateAddr.Pointer()) == stateLive }

// MarkAllocated sets the block's state to live.
//
//go:norace
func (b Block) MarkAllocated() {
	if race.Enabled {
		race.Acquire(b.getRaceSyncAddr())
	}
	*(*byte)(b.stateAddr.Pointer()) = stateLive
}

// MarkFree sets the block's state to free.
//
//go:norace
func (b Block) MarkFree() {
	if race.Enabled {
		race.Release(b.getRaceSyncAddr())
	}
	*(*byte)(b.stateAddr.Pointer()) = stateFree
}

// raceSyncAddrs are the synchronization addresses that blocks hash to. The race
// detector keeps a vector clock per address, so one per block would cost too much.
var raceSyncAddrs [4093]byte

func (b Block) getRaceSyncAddr() *byte {
	return &raceSyncAddrs[b.Addr/16%vmem.Addr(len(raceSyncAddrs))]
}

func getBlock(s *pages.Span, index int) Block {
	return Block{s.Base().Add(index * Class(s.Tag).Size()), s.StateAddr(uint8(index))}
}

// getBlockSize returns the size of the blocks in s.
func getBlockSize(s *pages.Span) int {
	if Class(s.Tag) == runClass {
		return s.Size()
	}
	return Class(s.Tag).Size()
}

// isFreeInSlab reports whether the block at index is in s's bitmap of free blocks.
func isFreeInSlab(s *pages.Span, index int) bool { return s.FreeBits[index/64]>>(index%64)&1 != 0 }
