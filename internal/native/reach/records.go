package reach

import (
	"slices"
	"sort"

	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
)

// Records are the inputs of a search that are outside the process's private memory: the
// shim's tables and the kernel's state. Once they are copied, the process may continue while a
// fork of it is searched.
type Records struct {
	mappings   []procmem.Mapping
	regions    []tables.Region
	blocks     []tables.Block
	rootRanges []procmem.Span
	rootWords  []procmem.Addr

	// hasUnrecordedBlocks means that malloc's arenas contain live blocks that have no entry,
	// as they do after a fork and during a realloc.
	hasUnrecordedBlocks bool
}

// CopyRecords copies the records of a process. It may overwrite buffer, which may be nil.
func CopyRecords(memory *procmem.Process, t tables.Tables, buffer []tables.Block) (*Records, error) {
	mappings, err := memory.ReadMappings()
	if err != nil {
		return nil, err
	}
	return &Records{
		mappings: mappings, regions: t.CopyRegions(), blocks: t.CopyLiveBlocks(buffer), rootRanges: t.ListRootRanges(),
		rootWords: memory.ReadKernelPointers(), hasUnrecordedBlocks: t.Forked || t.IsInRealloc(),
	}, nil
}

// selectMappedRegions returns C's regions, except those that a raw system call has unmapped.
// Such a region has no anonymous mapping, or overlaps a heap block.
func (r *Records) selectMappedRegions() []tables.Region {
	return slices.DeleteFunc(slices.Clone(r.regions), func(region tables.Region) bool {
		i, found := procmem.FindMapping(r.mappings, region.Start)
		next := searchBlocks(r.blocks, region.Start)
		return region.IsGoRuntime() || !found || !r.mappings[i].IsAnonymous() || next < len(r.blocks) && r.blocks[next].Addr < region.End
	})
}

// searchBlocks returns the index of the first block that ends after addr.
func searchBlocks(blocks []tables.Block, addr procmem.Addr) int {
	return sort.Search(len(blocks), func(i int) bool { return blocks[i].Span().End > addr })
}

// insertRegions merges regions into blocks. It returns the result and the node of each region.
func insertRegions(blocks []tables.Block, regions []tables.Region) ([]tables.Block, []node) {
	nodes, end := make([]node, len(regions)), len(blocks)
	blocks = slices.Grow(blocks, len(regions))[:end+len(regions)]
	for i, region := range slices.Backward(regions) {
		start := searchBlocks(blocks[:end], region.Start)
		copy(blocks[start+i+1:], blocks[start:end])
		blocks[start+i], nodes[i], end = region.ToBlock(), node(start+i), start
	}
	return blocks, nodes
}

// CopyRecordsForFork is [CopyRecords] for a search of a fork of the stopped process. A fork has
// no copy of shared memory, or of mappings with MADV_DONTFORK or MADV_WIPEONFORK, so the
// pointers in those become roots.
func CopyRecordsForFork(memory *procmem.Process, t tables.Tables, buffer []tables.Block) (*Records, error) {
	r, err := CopyRecords(memory, t, buffer)
	if err != nil {
		return nil, err
	}
	mappings, err := memory.ReadMappingsWithSizes()
	reader, shimState := memory.NewReader(), []procmem.Span{{Start: t.StateStart, End: t.StateEnd}}
	for _, m := range mappings {
		if m.IsCopiedByFork() || !mayContainPointers(m) {
			continue
		}
		for span := range subtractSpans(m.Span, shimState) {
			for _, word := range reader.ReadWords(span) {
				if _, isMapped := procmem.FindMapping(r.mappings, word); isMapped {
					r.rootWords = append(r.rootWords, word)
				}
			}
		}
	}
	return r, err
}
