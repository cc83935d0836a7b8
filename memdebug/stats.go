package memdebug

import (
	"unsafe"

	"github.com/offheap/offheap/internal/registry"
)

// Stats count blocks at their requested sizes. They are exact, unless the debugger
// samples. A Realloc counts as a free and an allocation.
type Stats struct {
	Blocks      int64 // live
	TotalBlocks int64 // cumulative

	Bytes      int64 // live
	PeakBytes  int64
	TotalBytes int64 // cumulative

	// Overhead is the debugger's own memory: records, stacks, fences and the
	// quarantine. TotalOverhead is all that it has ever allocated for those.
	Overhead      int64
	TotalOverhead int64
}

// Stats returns the statistics. Concurrent calls may or may not be included.
func (d *Debugger) Stats() Stats {
	fixedOverhead := int64(unsafe.Sizeof(*d)) + d.reporter.stacks.Bytes()
	sum := Stats{Overhead: fixedOverhead, TotalOverhead: fixedOverhead}
	d.shards.forEach(func(s *shard) {
		sum.Blocks += s.stats.Live.Blocks
		sum.Bytes += s.stats.Live.Bytes
		sum.TotalBlocks += s.stats.Allocated.Blocks
		sum.TotalBytes += s.stats.Allocated.Bytes
		sum.Overhead += s.stats.Overhead + s.history.Bytes() + s.table.Bytes()
		sum.TotalOverhead += s.stats.TotalOverhead + s.history.Bytes() + s.table.TotalBytes()
	})
	sum.PeakBytes = d.global.Peak()
	return sum
}

func (d *Debugger) getRegistryStats(registry.Detail) registry.Stats {
	s := d.Stats()
	return registry.Stats{Name: d.options.getDisplayName(), Kind: registry.Debugger, Nested: true, Live: s.Bytes, Blocks: s.Blocks}
}
