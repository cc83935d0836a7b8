package reach

import (
	"math/bits"
	"sort"

	"github.com/offheap/offheap/internal/native/bulk"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
)

// An index finds the block that contains an address.
//
// Where blocks are dense, it is a bitmap of their start addresses with running counts, so a
// block's node is the rank of its bit. The bitmap is 1/64 of the heap's size and stays in the
// CPU's cache, and a pointer to the start of a block is resolved without reading the block's
// record. The other blocks are found by binary search.
type index struct {
	blocks       []tables.Block
	bounds       procmem.Span
	directories  []*indexDirectory // by address >> directoryShift
	sparseBlocks []node            // those that overlap an address with no leaf
}

const (
	granuleShift   = 4
	cellShift      = granuleShift + 5
	leafShift      = 20
	directoryShift = 32

	// minBlocksPerLeaf bounds the index's size by the number of blocks.
	minBlocksPerLeaf = 64

	// maxAddress limits the directories. The shim's own table has the same limit.
	maxAddress = 1 << 47

	noNode = ^node(0)
)

type (
	indexDirectory [1 << (directoryShift - leafShift)]*indexLeaf
	indexLeaf      [1 << (leafShift - cellShift)]indexCell
)

// An indexCell describes 32 granules.
type indexCell struct {
	starts    uint32 // a bit for each granule at which a block starts; 0 if any block is unaligned
	firstNode node   // the number of blocks that start before the cell
}

func (d *indexDirectory) getSlot(addr procmem.Addr) **indexLeaf {
	return &d[addr%(1<<directoryShift)>>leafShift]
}

// getTargetSpan returns the values that a pointer to block may have. For a block of size 0 or
// an empty C++ array, that includes its end.
func getTargetSpan(block tables.Block) procmem.Span {
	span := block.Span()
	if span.Len() == 0 || block.MaybeEmptyArray() {
		span.End++
	}
	return span
}

// newIndex indexes blocks, which are in address order.
func newIndex(blocks []tables.Block) *index {
	x := &index{blocks: blocks}
	if len(blocks) == 0 {
		return x
	}
	x.bounds = procmem.Span{Start: blocks[0].Addr, End: getTargetSpan(blocks[len(blocks)-1]).End}
	x.directories = make([]*indexDirectory, min(x.bounds.End, maxAddress)>>directoryShift+1)

	type nodeRange struct{ start, end node }
	var denseRanges []nodeRange // each has the blocks that start in one leaf
	for start := node(0); int(start) < len(blocks); {
		addr := blocks[start].Addr
		end := start + 1 + node(sort.Search(len(blocks)-int(start)-1, func(i int) bool {
			return blocks[int(start)+1+i].Addr>>leafShift != addr>>leafShift
		}))
		firstSparse := start
		if end-start >= minBlocksPerLeaf && addr < maxAddress {
			if x.directories[addr>>directoryShift] == nil {
				x.directories[addr>>directoryShift] = new(indexDirectory)
			}
			denseRanges = append(denseRanges, nodeRange{start, end})
			firstSparse = end - 1 // only the last block can extend past the leaf
		}
		for n := firstSparse; n < end; n++ {
			x.sparseBlocks = append(x.sparseBlocks, n)
		}
		start = end
	}

	leaves := bulk.MakeSlice[indexLeaf](len(denseRanges))
	bulk.RunTasks(len(denseRanges), func(i int) {
		start, end := denseRanges[i].start, denseRanges[i].end
		leaves[i].addBlocks(blocks[start:end], start)
		addr := blocks[start].Addr
		*x.directories[addr>>directoryShift].getSlot(addr) = &leaves[i]
	})
	return x
}

// addBlocks initializes l with blocks, the first of which is firstNode.
func (l *indexLeaf) addBlocks(blocks []tables.Block, firstNode node) {
	next := 0
	for i := range l {
		cell := indexCell{firstNode: firstNode + node(next)}
		var addressBits procmem.Addr
		for ; next < len(blocks) && blocks[next].Addr%(1<<leafShift)>>cellShift == procmem.Addr(i); next++ {
			cell.starts |= 1 << (blocks[next].Addr >> granuleShift % 32)
			addressBits |= blocks[next].Addr
		}
		if addressBits%(1<<granuleShift) != 0 {
			cell.starts = 0
		}
		l[i] = cell
	}
}

func (x *index) findLeaf(addr procmem.Addr) *indexLeaf {
	if i := addr >> directoryShift; i < procmem.Addr(len(x.directories)) && x.directories[i] != nil {
		return *x.directories[i].getSlot(addr)
	}
	return nil
}

// findBlock returns the block whose target span contains addr, or noNode. isStart is true
// only if addr is that block's first byte.
func (x *index) findBlock(addr procmem.Addr) (n node, isStart bool) {
	if leaf := x.findLeaf(addr); leaf != nil {
		cell, bit := leaf[addr%(1<<leafShift)>>cellShift], uint32(1)<<(addr>>granuleShift%32)
		n = cell.firstNode + node(bits.OnesCount32(cell.starts&(bit-1)))
		if cell.starts&bit != 0 && addr%(1<<granuleShift) == 0 {
			return n, true
		}
		for int(n) < len(x.blocks) && x.blocks[n].Addr <= addr {
			n++
		}
		n--
	} else {
		i := sort.Search(len(x.sparseBlocks), func(i int) bool { return x.blocks[x.sparseBlocks[i]].Addr > addr })
		if i == 0 {
			return noNode, false
		}
		n = x.sparseBlocks[i-1]
	}
	if n == noNode || !getTargetSpan(x.blocks[n]).Has(addr) {
		return noNode, false
	}
	return n, false
}
