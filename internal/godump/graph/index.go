package graph

import (
	"errors"
	"math"
	"math/bits"
	"sort"

	"github.com/offheap/offheap/internal/godump/column"
	"github.com/offheap/offheap/internal/godump/dumpfile"
	"github.com/offheap/offheap/internal/godump/release"
)

const (
	maxCount = math.MaxInt32 // of nodes, and of edges

	pagesPerChunk = 512
	maxChunkCount = 1 << 18 // 1 TiB of addresses

	// checkpointInterval is the most records that a search for an object's contents reads.
	checkpointInterval = 8
)

var errTooLarge = errors.New("the heap dump has more than 2,147,483,647 objects or pointers, or spans more than 1 TiB")

// An objectIndex converts between addresses and nodes, in about two bytes per object.
type objectIndex struct {
	nodeCount    int // including Root
	pointerCount int // including nil pointers

	runs        []run             // by first node; run 0 is empty
	slots       []slotWord        // of each run in turn
	pageRuns    []uint32          // the run of each page, by chunk
	chunks      map[uint64]uint32 // a chunk's first index in pageRuns; chunk 0 there is empty
	checkpoints []int64           // the file position of every checkpointInterval-th object

	recentChunks [1024]chunkEntry // a direct-mapped cache of chunks
}

// A chunkEntry is an element of objectIndex.chunks. The zero value is valid, since no object has a low address.
type chunkEntry struct {
	chunk      uint64
	firstIndex uint32
}

// A run is an array of slots of one size: a span, or several adjacent ones.
type run struct {
	address, size uint64
	firstNode     Node
	firstWord     uint32 // in objectIndex.slots
	wordCount     uint32
	class         uint8
	hasPointers   bool
}

// A slotWord records which of 64 slots hold an object.
type slotWord struct {
	isAllocated uint64
	firstNode   Node
}

// build reads the objects, and returns the file position after them.
func (x *objectIndex) build(dump *dumpfile.File, pool *column.Pool) (end int64, err error) {
	*x = objectIndex{nodeCount: 1, runs: make([]run, 1), pageRuns: make([]uint32, pagesPerChunk), chunks: map[uint64]uint32{}}
	s := dump.NewObjectScanner()
	var previous uint64
	for ; s.Next(); x.nodeCount++ {
		n, r := Node(x.nodeCount), &x.runs[len(x.runs)-1]
		if (n-1)%checkpointInterval == 0 {
			x.checkpoints = column.Append(pool, x.checkpoints, s.Position)
		}
		isNewRun := !r.isContinuedBy(s.Address, s.Size, previous)
		if isNewRun {
			x.runs = column.Append(pool, x.runs, run{address: s.Address, size: s.Size, firstNode: n, firstWord: uint32(len(x.slots)), class: release.FindSizeClass(s.Size)})
			r = &x.runs[len(x.runs)-1]
		}
		slot := (s.Address - r.address) / r.size
		for ; uint64(r.wordCount) <= slot/64; r.wordCount++ {
			x.slots = column.Append(pool, x.slots, slotWord{firstNode: n})
		}
		x.slots[len(x.slots)-1].isAllocated |= 1 << (slot % 64)
		if isNewRun || s.Size > release.MaxSinglePageSize {
			x.assignPages(s.Address, s.Size, pool)
		}

		oldCount := x.pointerCount
		for _, ok := s.NextPointer(); ok; _, ok = s.NextPointer() {
			x.pointerCount++
		}
		if isNewRun {
			r.hasPointers = x.pointerCount > oldCount
		}
		if n == maxCount || len(x.chunks) > maxChunkCount {
			return 0, errTooLarge
		}
		previous = s.Address
	}
	return s.Position, s.Err()
}

// isContinuedBy reports whether an object belongs to r, whose last object is at previous.
func (r *run) isContinuedBy(address, size, previous uint64) bool {
	switch {
	case size != r.size || r.class == 0 || address <= previous:
		return false
	case size <= release.MaxSinglePageSize && address/release.PageSize != previous/release.PageSize:
		return false
	default:
		return address-previous == size || address-previous < release.MaxSmallSpanSize && (address-previous)%size == 0
	}
}

// assignPages assigns the pages of an object to the last run.
func (x *objectIndex) assignPages(address, size uint64, pool *column.Pool) {
	for page := address / release.PageSize; page <= (address+size-1)/release.PageSize; page++ {
		first := x.chunks[page/pagesPerChunk]
		if first == 0 {
			first = uint32(len(x.pageRuns))
			x.chunks[page/pagesPerChunk] = first
			for range pagesPerChunk {
				x.pageRuns = column.Append(pool, x.pageRuns, 0)
			}
		}
		x.pageRuns[first+uint32(page%pagesPerChunk)] = uint32(len(x.runs) - 1)
	}
}

// findPageRun returns the run that has objects in the page of address, or else the empty run.
func (x *objectIndex) findPageRun(address uint64) *run {
	page := address / release.PageSize
	chunk := page / pagesPerChunk
	entry := &x.recentChunks[chunk%uint64(len(x.recentChunks))]
	if entry.chunk != chunk {
		*entry = chunkEntry{chunk, x.chunks[chunk]}
	}
	return &x.runs[x.pageRuns[entry.firstIndex+uint32(page%pagesPerChunk)]]
}

// find returns the object that contains address and the offset within it, or else Root.
func (x *objectIndex) find(address uint64) (n Node, offset uint64) {
	return x.findInRun(x.findPageRun(address), address)
}

// findInRun is find, given the run of the page of address.
func (x *objectIndex) findInRun(r *run, address uint64) (n Node, offset uint64) {
	if r.size == 0 {
		return Root, 0
	}
	slot := (address - r.address) / r.size
	if slot/64 >= uint64(r.wordCount) {
		return Root, 0
	}
	word, bit := x.slots[uint64(r.firstWord)+slot/64], uint64(1)<<(slot%64)
	if word.isAllocated&bit == 0 {
		return Root, 0
	}
	return word.firstNode + Node(bits.OnesCount64(word.isAllocated&(bit-1))), address - r.address - slot*r.size
}

func (x *objectIndex) findRun(n Node) *run {
	return &x.runs[sort.Search(len(x.runs), func(i int) bool { return x.runs[i].firstNode > n })-1]
}

func (x *objectIndex) findAddress(n Node) uint64 {
	if n == Root {
		return 0
	}
	r := x.findRun(n)
	words := x.slots[r.firstWord:][:r.wordCount]
	i := sort.Search(len(words), func(i int) bool { return words[i].firstNode > n }) - 1
	remaining := words[i].isAllocated
	for range n - words[i].firstNode {
		remaining &= remaining - 1
	}
	return r.address + uint64(i*64+bits.TrailingZeros64(remaining))*r.size
}

// visitObjects calls visit for each object in order, until it returns false.
func (x *objectIndex) visitObjects(visit func(n Node, address uint64, r *run) bool) {
	n := Root
	for i := range x.runs {
		r := &x.runs[i]
		for j, word := range x.slots[r.firstWord:][:r.wordCount] {
			for remaining := word.isAllocated; remaining != 0; remaining &= remaining - 1 {
				n++
				if !visit(n, r.address+uint64(j*64+bits.TrailingZeros64(remaining))*r.size, r) {
					return
				}
			}
		}
	}
}
