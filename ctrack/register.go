package ctrack

import (
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/offheap/offheap/ctrack/internal/linked"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/settings"
)

// heapName is the name of C's heap in metrics, profiles and the live page.
const heapName = "malloc"

// cHeap represents C's heap in the registry.
type cHeap struct{ tables.Tables }

// registeredHeap is a strong reference, since the registry's references are weak.
var registeredHeap *cHeap

func init() {
	view, err := linked.NewView() // which opens the modules before an upgrade can replace them
	if err != nil {
		return
	}
	registeredHeap = &cHeap{view.Tables}
	registry.Register(registeredHeap, registry.Hooks[cHeap]{Stats: (*cHeap).readStats, Sites: (*cHeap).collectSites})
	procmem.MeasureC = registeredHeap.measureResidentUse

	if !view.GoFramesSeen && !view.IsSupervised() { // a supervisor reports this itself
		fmt.Fprintf(os.Stderr, "ctrack: stacks will have C frames only, because this version of offheap does not support %s\n", runtime.Version())
	}

	// An invalid profiler setting must not prevent a service from starting.
	const variable = "OFFHEAP_CTRACK"
	if err := settings.Parse(variable, os.Getenv(variable), settings.Key{Name: "sample", Set: applySampleSetting}); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

func applySampleSetting(text string) error {
	rate, err := settings.ParseSize(text)
	if err != nil {
		return err
	}
	return SetSampleRate(rate)
}

func (h *cHeap) readStats(registry.Detail) registry.Stats {
	live, _ := h.SumLive()
	return registry.Stats{Name: heapName, Kind: registry.Native, Nested: true, Live: live.Bytes, Blocks: live.Blocks}
}

func (*cHeap) collectSites() []registry.Site {
	samples, _ := collectSamples() // cannot fail once the heap is registered
	sites := make([]registry.Site, len(samples))
	for i, sample := range samples {
		sites[i] = registry.Site{
			Frames: sample.Stack, Type: sample.Type,
			LiveBlocks: sample.LiveBlocks, LiveBytes: sample.LiveBytes, TotalBlocks: sample.TotalBlocks, TotalBytes: sample.TotalBytes,
		}
	}
	return sites
}

// measureResidentUse subtracts the non-resident bytes from malloc's exact count of the bytes
// in use. Only large blocks can have many such bytes, and they are the most likely to be sampled.
func (h *cHeap) measureResidentUse(self *procmem.Process, arenas []procmem.Span) (use procmem.CUse) {
	const minLargeSize = 32 << 10
	isInArena := func(addr procmem.Addr) bool {
		return slices.ContainsFunc(arenas, func(arena procmem.Span) bool { return arena.Has(addr) })
	}
	use.InArenas, use.Outside = linked.ReadMallocUsage()
	for block := range h.IterateBlocks() {
		if block.Size() < minLargeSize {
			continue
		}
		nonResidentFraction := 1 - float64(self.MeasureResident(block.Span()))/float64(block.Size())
		nonResidentBytes := int64(nonResidentFraction * float64(block.Amount().Bytes))
		if isInArena(block.Addr) {
			use.InArenas -= nonResidentBytes
		} else {
			use.Outside -= nonResidentBytes
		}
	}
	for _, region := range h.CopyRegions() {
		if region.IsUsedByC() && !isInArena(region.Start) { // memory from sbrk is counted with its arena
			use.Outside += self.MeasureResident(region.Span)
		}
	}
	return use
}
