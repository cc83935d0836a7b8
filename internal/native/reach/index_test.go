package reach

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
)

// The layouts mix dense and sparse leaves, unaligned blocks, and blocks that span leaves and directories.
func TestIndexMatchesLinearSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var blocks []tables.Block
		next := procmem.Addr(1<<directoryShift - 3000)
		for range rapid.IntRange(1, 8).Draw(t, "runCount") {
			size := rapid.SampledFrom([]procmem.Addr{0, 1, 16, 24, 500, 20_000, 3 << leafShift}).Draw(t, "size")
			alignment := rapid.SampledFrom([]procmem.Addr{1, 8, 16, 4096}).Draw(t, "alignment")
			next += rapid.SampledFrom([]procmem.Addr{0, 100, 1 << leafShift, 1 << 40}).Draw(t, "gap")
			for range rapid.SampledFrom([]int{1, 3, minBlocksPerLeaf, 100}).Draw(t, "blockCount") {
				next = next.AlignUp(alignment)
				blocks = append(blocks, tables.Region{Start: next, End: next + size}.ToBlock())
				next += max(size, 1)
			}
		}
		x := newIndex(blocks)
		for _, block := range blocks {
			span := block.Span()
			for _, addr := range []procmem.Addr{span.Start - 1, span.Start, span.Start + 16, span.End - 1, span.End, span.End + 1<<leafShift} {
				expected := node(slices.IndexFunc(blocks, func(b tables.Block) bool { return getTargetSpan(b).Has(addr) }))
				if n, isStart := x.findBlock(addr); n != expected || isStart && blocks[n].Addr != addr {
					t.Fatalf("findBlock(%#x) = %d, %t; expected node %d", addr, n, isStart, expected)
				}
			}
		}
	})
}
