package tables

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"unsafe"

	"github.com/offheap/offheap/internal/native/bulk"
	"github.com/offheap/offheap/internal/native/procmem"
)

// An entryRun is consecutive entries of one leaf of the table of blocks.
type entryRun struct {
	entries []Entry
	base    procmem.Addr // of the granule of entries[0]
	shift   uint32       // log2 of the granule's size
}

// listEntryRuns returns the parts of the table that the shim has written, in address order.
func (t Tables) listEntryRuns() (runs []entryRun) {
	const entriesPerPage = pageBytes / int(unsafe.Sizeof(Entry{}))
	const maxRunLength = 1 << 15 // so that several goroutines can process one leaf
	for ref, header := range iterateList[leaf](t, t.leaves) {
		entries := getArray[Entry](t, ref, unsafe.Sizeof(*header), 1<<leafShift>>header.shift)
		start, end := 0, -1 // of the last run in entries
		for page, isUsed := range header.pageUsed[:min(len(entries)/entriesPerPage, len(header.pageUsed))] {
			if !isUsed {
				continue
			}
			if page*entriesPerPage != end || end-start == maxRunLength {
				start = page * entriesPerPage
				runs = append(runs, entryRun{base: header.base + procmem.Addr(start)<<header.shift, shift: header.shift})
			}
			end = (page + 1) * entriesPerPage
			runs[len(runs)-1].entries = entries[start:end]
		}
	}
	slices.SortFunc(runs, func(a, b entryRun) int { return cmp.Compare(a.base, b.base) })
	return runs
}

// getBlock returns the block whose entry is at index.
func (r *entryRun) getBlock(index int, entry Entry) Block {
	return Block{r.base + procmem.Addr(index)<<(r.shift%64) | procmem.Addr(entry.word&lowAddressMask), entry}
}

func (r *entryRun) appendLiveBlocks(blocks []Block) []Block {
	for i, entry := range r.entries {
		if entry.State() == Live {
			blocks = append(blocks, r.getBlock(i, entry))
		}
	}
	return blocks
}

// IterateBlocks yields the heap blocks that are live or quarantined. They are in address order
// unless the program has switched from sampling to tracking every block.
func (t Tables) IterateBlocks() iter.Seq[Block] {
	return func(yield func(Block) bool) {
		for _, run := range t.listEntryRuns() {
			for i, entry := range run.entries {
				if state := entry.State(); (state == Live || state == Quarantined) && !yield(run.getBlock(i, entry)) {
					return
				}
			}
		}
	}
}

// CopyLiveBlocks returns the live blocks of [Tables.IterateBlocks]. It overwrites buffer if that has
// enough capacity, and otherwise allocates a slice with some spare capacity.
func (t Tables) CopyLiveBlocks(buffer []Block) []Block {
	// The counters only estimate the length: they may be corrupt, or the program may be running.
	live, _ := t.SumLive()
	estimate := int(min(uint64(max(live.Blocks, 0)), min(t.mappedBytes, t.UsedBytes)/uint64(unsafe.Sizeof(Entry{}))))
	if cap(buffer) < estimate {
		buffer = bulk.MakeSlice[Block](estimate + estimate/8)
	}

	// Each run is read once, in parallel. Its task then receives the blocks of the earlier runs.
	runs := t.listEntryRuns()
	prefixes := make([]chan []Block, len(runs)+1)
	for i := range prefixes {
		prefixes[i] = make(chan []Block, 1)
	}
	prefixes[0] <- buffer[:0]
	bulk.RunWorkers(len(runs), func() func(int) {
		var part []Block
		return func(i int) {
			part = runs[i].appendLiveBlocks(part[:0])
			prefixes[i+1] <- append(<-prefixes[i], part...)
		}
	})
	return <-prefixes[len(runs)]
}

// A BlockSet tests whether blocks of a running program are still live.
type BlockSet struct {
	runs      []entryRun
	regionIDs map[uint32]bool
}

// NewBlockSet returns a set that is valid for the blocks that were allocated before the call.
func (t Tables) NewBlockSet() BlockSet {
	set := BlockSet{t.listEntryRuns(), map[uint32]bool{}}
	for _, region := range t.CopyRegions() {
		set.regionIDs[region.ID] = true
	}
	return set
}

// Contains reports whether block is live, and is not another block at the same address.
func (s BlockSet) Contains(block Block) bool {
	if block.IsMapping() {
		return s.regionIDs[block.RegionID()]
	}
	i := sort.Search(len(s.runs), func(i int) bool { return s.runs[i].base > block.Addr }) - 1
	if i < 0 {
		return false
	}
	index := (block.Addr - s.runs[i].base) >> s.runs[i].shift
	return index < procmem.Addr(len(s.runs[i].entries)) && s.runs[i].entries[index] == block.Entry
}
