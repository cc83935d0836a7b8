package reach

import (
	"slices"

	"github.com/offheap/offheap/internal/native/bulk"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
)

// A node is an index into Result.Blocks.
type node uint32

// A graph is the live blocks and the references between them.
type graph struct {
	Result
	edges       []edgeList // of each block
	shards      []shard
	regionNodes []node // the blocks that are mappings

	// nextPart links the parts of a mapping that has been split, in a cycle, because
	// a pointer to one part is enough to reach them all.
	nextPart map[node]node

	scanner scanner // for the roots

	// Buffers for propagate. queue has an element for every node, and one more.
	queue   []node
	batch   [128]edgeList
	pending []uint64 // a bit for each node; all are 0 outside sweep
}

// An edgeList is the blocks that one block points to, padded with the block itself. Most
// lists fit, so a search has one cache miss for each block. A longer list starts with noNode,
// followed by an index into graph.shards and an index into shard.longLists.
type edgeList [4]node

// A shard is consecutive blocks, which one goroutine reads.
type shard struct {
	start, end node
	longLists  []listRange
	longEdges  []node
	faults     []tables.Event
}

// A listRange is a part of shard.longEdges.
type listRange struct{ start, end int }

// The limits of a shard that has more than one block.
const (
	maxShardBlocks = 1 << 14
	maxShardBytes  = 16 << 20
)

// newGraph returns a graph of the live blocks and of C's regions, without edges. It reuses
// the memory of records.blocks.
func newGraph(memory *procmem.Process, records *Records) *graph {
	g := &graph{scanner: scanner{memory: memory, reader: memory.NewReader(), unmapped: findUnmappedSpans(records.mappings)}, nextPart: map[node]node{}}
	regions := records.selectMappedRegions()
	g.Blocks, g.regionNodes = insertRegions(records.blocks, regions)
	firstPart := map[uint32]node{}
	for i, part := range g.regionNodes {
		if first, ok := firstPart[regions[i].ID]; ok {
			g.nextPart[part], g.nextPart[first] = g.nextPart[first], part
		} else if regions[i].ID != 0 {
			firstPart[regions[i].ID], g.nextPart[part] = part, part
		}
	}
	g.Classes = bulk.MakeSlice[Class](len(g.Blocks))
	g.scanner.index = newIndex(g.Blocks)
	return g
}

// checkQuarantine adds a fault for each quarantined block that has been written.
func (g *graph) checkQuarantine(t tables.Tables) {
	for block := range t.IterateBlocks() {
		if block.State() == tables.Quarantined {
			g.scanner.checkFill(block, block.Span(), tables.FreedByte, tables.WriteAfterFree)
		}
	}
	g.Faults = g.scanner.faults
}

// readEdges scans the blocks in parallel, and skips the parts that are in deadStacks.
func (g *graph) readEdges(checkFences bool, guardRange procmem.Span, deadStacks []procmem.Span) {
	g.shards = divideBlocks(g.Blocks)
	g.allocateBuffers()
	bulk.RunWorkers(len(g.shards), func() func(int) {
		s := scanner{
			index: g.scanner.index, memory: g.scanner.memory, reader: g.scanner.memory.NewReader(), unmapped: g.scanner.unmapped,
			checkFences: checkFences, guardRange: guardRange, deadStacks: deadStacks,
		}
		var buffer []node
		return func(i int) { buffer = g.readShard(i, &s, buffer[:0]) }
	})
	for _, s := range g.shards {
		g.Faults = append(g.Faults, s.faults...)
	}
}

func (g *graph) allocateBuffers() {
	count := len(g.Blocks)
	g.edges, g.queue, g.pending = bulk.MakeSlice[edgeList](count), bulk.MakeSlice[node](count+1), make([]uint64, count/64+1)
}

func divideBlocks(blocks []tables.Block) (shards []shard) {
	for start := 0; start < len(blocks); {
		candidates := blocks[start:min(start+maxShardBlocks, len(blocks))]
		end := start + max(searchBlocks(candidates, blocks[start].Addr+maxShardBytes), 1)
		shards, start = append(shards, shard{start: node(start), end: node(end)}), end
	}
	return shards
}

// readShard reads the edges of g.shards[index]. It returns buffer, which it may have grown.
func (g *graph) readShard(index int, s *scanner, buffer []node) []node {
	current := &g.shards[index]
	s.faults = nil
	for n := current.start; n < current.end; n++ {
		start := len(buffer)
		buffer = s.scanBlock(buffer, g.Blocks[n])
		if g.Blocks[n].RegionID() != 0 {
			buffer = append(buffer, g.nextPart[n])
		}
		if len(buffer)-start > len(edgeList{}) {
			g.edges[n] = edgeList{noNode, node(index), node(len(current.longLists))}
			current.longLists = append(current.longLists, listRange{start, len(buffer)})
		} else {
			buffer = append(buffer, n, n, n, n)
			g.edges[n], buffer = edgeList(buffer[start:]), buffer[:start]
		}
	}
	current.longEdges, current.faults = slices.Clone(buffer), s.faults
	return buffer
}

func (g *graph) expandEdges(list *edgeList) []node {
	if list[0] != noNode {
		return list[:]
	}
	s := &g.shards[list[1]]
	return s.longEdges[s.longLists[list[2]].start:s.longLists[list[2]].end]
}

func (g *graph) markRoots(roots rootSet, class Class) {
	for _, word := range roots.words {
		if n := g.scanner.findTarget(word); n != noNode {
			g.mark(n, class)
		}
	}
	var targets []node
	for _, span := range roots.spans {
		targets = g.scanner.scanSpan(targets[:0], span)
		isLoaderData := roots.loaderData.Has(span.Start) && span.End <= roots.loaderData.End.AlignUp(procmem.PageSize)
		for _, n := range targets {
			if !isLoaderData || !g.Blocks[n].IsMapping() {
				g.mark(n, class)
			}
		}
	}
}

// removeReservations removes the inaccessible parts of mappings. They use no memory, and
// are in the graph only because a pointer to one refers to the whole mapping.
func (g *graph) removeReservations() {
	first := slices.IndexFunc(g.regionNodes, func(n node) bool { return g.Blocks[n].IsReservation() })
	if first < 0 {
		return
	}
	count := int(g.regionNodes[first])
	for i := count; i < len(g.Blocks); i++ {
		if !g.Blocks[i].IsReservation() {
			g.Blocks[count], g.Classes[count] = g.Blocks[i], g.Classes[i]
			count++
		}
	}
	g.Blocks, g.Classes = g.Blocks[:count], g.Classes[:count]
}
