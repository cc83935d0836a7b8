package slabs

import (
	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/vmem"
)

// A Cache holds free blocks for one goroutine at a time, which pushes and pops
// them without a lock. The zero value has no capacity; the [Store] adds it.
type Cache struct {
	bins [tableSize]Bin

	capacity      int  // the bytes that all bins can hold
	extraCapacity int  // the part of capacity beyond the bins' default depths
	isConstrained bool // the budget has kept a bin below its default depth
	hasOverflowed bool // a bin has overflowed since the last flush
}

// A Bin is a stack of free blocks of one class.
type Bin struct {
	blocks           []Block
	size, reciprocal uint32 // copied from classInfo to save a cache miss
}

// Bin returns the bin for class. A bin without capacity is both empty and full.
func (c *Cache) Bin(class Class) *Bin { return &c.bins[class%tableSize] }

// Size returns the block size, or 0 for a bin without capacity.
//
//go:norace
func (b *Bin) Size() int64 { return int64(b.size) }

// Len returns the number of blocks. Other goroutines may call it, and may get a
// stale value.
//
//go:norace
func (b *Bin) Len() int { return len(b.blocks) }

// IsFull reports whether the bin is at its capacity.
//
//go:norace
func (b *Bin) IsFull() bool { return uint(len(b.blocks)) >= uint(cap(b.blocks)) }

// LocateBlock returns the block that contains a, given the entry and span of a
// page of the bin's class. It reports whether a is the block's first byte, and
// always reports false for a bin without capacity.
//
//go:norace
func (b *Bin) LocateBlock(a vmem.Addr, e pages.Entry, s *pages.Span) (block Block, isStart bool) {
	return locateBlock(a, e, s, b.reciprocal)
}

// Pop removes the newest block from a bin that is not empty.
//
//go:norace
func (b *Bin) Pop() Block {
	n := len(b.blocks) - 1
	top := b.blocks[n]
	b.blocks = b.blocks[:n]
	return top
}

// Push adds a block to a bin that is not full. It returns the address that was
// last popped from the same index.
//
//go:norace
func (b *Bin) Push(block Block) (lastPopped vmem.Addr) {
	top := &b.blocks[:cap(b.blocks)][len(b.blocks)]
	b.blocks = b.blocks[:len(b.blocks)+1]
	lastPopped, *top = top.Addr, block
	return lastPopped
}

// RetainsMemory reports whether the cache may keep a large amount of memory
// resident: its capacity is large, or its blocks may be spread over many slabs.
// Other goroutines may call it, and may get a stale value.
//
//go:norace
func (c *Cache) RetainsMemory() bool { return c.capacity >= 1<<20 || c.hasOverflowed }

// allocCached pops a block of class from c, and refills the bin if it is empty.
// All but the block's first dirtyBytes are zero.
func (s *Store) allocCached(c *Cache, class Class, source pages.Source) (block Block, dirtyBytes int, err error) {
	bin, dirtyBytes := c.Bin(class), class.Size()
	if bin.Len() == 0 {
		s.growToDefaultDepth(c, class)
		if cap(bin.blocks) == 0 { // the budget is exhausted, so bypass the cache
			var single [1]Block
			_, dirtyBytes, err = s.centrals[class].takeBlocks(single[:0], 1, source)
			return single[0], dirtyBytes, err
		}
		bin.blocks, dirtyBytes, err = s.centrals[class].takeBlocks(bin.blocks, max(cap(bin.blocks)/2, 1), source)
		if err != nil {
			return Block{}, 0, err
		}
	}
	return bin.Pop(), dirtyBytes, nil
}

// freeCached pushes a free block of class to c. A full bin grows or is half flushed.
func (s *Store) freeCached(c *Cache, class Class, block Block) {
	bin := c.Bin(class)
	if bin.IsFull() {
		s.growToDefaultDepth(c, class)
	}
	if bin.IsFull() && class.isSingleton() {
		s.growBeyondDefaultDepth(c, class)
	}
	if bin.IsFull() {
		if bin.Len() == 0 { // the budget is exhausted, so bypass the cache
			s.centrals[class].putBlocks([]Block{block})
			return
		}
		s.flushBin(bin, class, max(bin.Len()/2, 1))
		c.hasOverflowed = true
	}
	bin.Push(block)
}

// flushBin moves the count oldest blocks of bin to the central free list.
func (s *Store) flushBin(bin *Bin, class Class, count int) {
	s.centrals[class].putBlocks(bin.blocks[:count])
	bin.blocks = bin.blocks[:copy(bin.blocks, bin.blocks[count:])]
}

// FlushToCentral moves all of c's blocks to the central free lists. If the budget
// has constrained c, it also resets c, so that the classes used next get capacity.
func (s *Store) FlushToCentral(c *Cache) {
	for class := Class(1); class < NumClasses; class++ {
		if bin := c.Bin(class); bin.Len() > 0 {
			s.flushBin(bin, class, bin.Len())
		}
	}
	c.hasOverflowed = false
	if c.isConstrained {
		s.ResetCache(c)
	}
}

// FlushToSlabs returns all of c's blocks directly to their slabs, and resets c.
func (s *Store) FlushToSlabs(c *Cache) {
	if c.capacity == 0 {
		return
	}
	s.visitCentrals(func(central *central) { central.freeToSlabs(c.Bin(central.class).blocks) })
	s.ResetCache(c)
}
