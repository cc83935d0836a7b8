package slabs

import (
	"math/bits"

	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/vmem"
)

// A Class is a size class. Sizes increase by 16 bytes up to 256, and then in eight
// steps per doubling, so every power of two is a class.
type Class uint8

const (
	// NumClasses is one more than the last class. The first is 1.
	NumClasses = 113

	// The largest size and alignment that have a class.
	maxSize  = 1 << 20
	maxAlign = pages.Size

	// MinSingletonSize is the size from which a span holds a single block, so that
	// the store can track whether the block is zero.
	MinSingletonSize = 32 << 10

	runClass    Class = NumClasses     // a block that is a span of any length
	extentClass Class = NumClasses + 1 // a block that is a mapping

	// tableSize is a power of two, so that a mask replaces a bounds check.
	tableSize = 128

	targetSlabSize = 16 << 10
	targetBinBytes = 64 << 10
)

type classInfo struct {
	size uint32
	// reciprocal is 2³²/size, rounded up. The high half of offset × reciprocal is a
	// block's index, and the low half is below reciprocal only at a block's first
	// byte (Lemire and others, "Faster remainder by direct computation", 2019).
	reciprocal    uint32
	slabSize      uint32
	blocksPerSlab uint16
	binDepth      uint16 // the default capacity of a bin, in blocks
}

var classes = makeClasses()

func makeClasses() (table [tableSize]classInfo) {
	for size := 16; size <= maxSize; size += max(16, 1<<bits.Len(uint(size))/16) {
		slabSize := computeSlabSize(size)
		table[SelectClass(size, 0)] = classInfo{
			size:          uint32(size),
			reciprocal:    uint32((1<<32 + size - 1) / size),
			slabSize:      uint32(slabSize),
			blocksPerSlab: uint16(slabSize / size),
			binDepth:      uint16(min(max(targetBinBytes/size, 4), pages.MaxBlocks)),
		}
	}
	table[runClass] = classInfo{reciprocal: 1, blocksPerSlab: 1}
	return table
}

// computeSlabSize returns a slab size that is a multiple of blockSize.
func computeSlabSize(blockSize int) int {
	leastCommonMultiple := blockSize * pages.Size / min(blockSize&-blockSize, pages.Size)
	return leastCommonMultiple * max(min(targetSlabSize, blockSize*pages.MaxBlocks)/leastCommonMultiple, 1)
}

// SelectClass returns the class for a request, or 0 if it is invalid, empty or too
// large. It does not branch on size, because that branch would be unpredictable.
func SelectClass(size, align int) Class {
	lastOffset := uint(size - 1)
	if align != 0 {
		if uint(align) > maxAlign || align&(align-1) != 0 {
			return 0
		}
		// The class of a multiple of align is also a multiple of align.
		lastOffset |= uint(align - 1)
	}
	if lastOffset >= maxSize {
		return 0
	}
	shift := uint(bits.Len(lastOffset|128) - 4)
	return Class(shift*8 + lastOffset>>(shift%64) - 31)
}

// Size returns the size of the class's blocks.
func (c Class) Size() int { return int(classes[c%tableSize].size) }

func (c Class) blocksPerSlab() int { return int(classes[c%tableSize].blocksPerSlab) }

// isSingleton reports whether each block of the class is a whole span.
func (c Class) isSingleton() bool { return c == runClass || c.Size() >= MinSingletonSize }

// A Request is a size and an alignment, rounded up and assigned to a class.
type Request struct {
	Size  int
	align int
	class Class
}

// RoundRequest returns the Request for a valid, non-zero size and alignment.
func RoundRequest(size, align int) Request {
	if c := SelectClass(size, align); c != 0 {
		return Request{c.Size(), align, c}
	}
	if size+align <= pages.MaxSpan {
		return Request{vmem.AlignUp(size, pages.Size), align, runClass}
	}
	return Request{vmem.AlignUp(size, vmem.PageSize()), align, extentClass}
}
