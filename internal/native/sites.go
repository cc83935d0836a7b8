package native

import (
	"maps"

	"github.com/offheap/offheap/internal/heapprofile"
	"github.com/offheap/offheap/internal/native/tables"
)

// A Site is what one stack has allocated.
type Site struct {
	Trace       Trace
	IsMapping   bool
	Live, Total tables.Amount
}

// CollectSites returns every stack that has allocated or mapped memory.
func (v *View) CollectSites() []Site {
	liveByStack := map[tables.Ref]*Site{}
	addLive := func(block tables.Block) {
		site := liveByStack[block.Stack]
		if site == nil {
			site = new(Site)
			liveByStack[block.Stack] = site
		}
		site.Live.Add(block.Amount())
	}
	for block := range v.IterateBlocks() {
		if block.State() == tables.Live {
			addLive(block)
		}
	}
	for _, region := range v.CopyRegions() {
		if region.IsUsedByC() {
			addLive(region.ToBlock())
		}
	}

	countsByStack := maps.Collect(v.IterateStackCounts())
	v.readModules() // after the stacks, so that it includes the modules of each one
	sites := make([]Site, 0, len(countsByStack))
	for stack, counts := range countsByStack {
		var site Site
		if live := liveByStack[stack]; live != nil {
			site = *live
		}
		site.Trace, site.IsMapping, site.Total = v.ReadTrace(stack), v.IsMappingStack(stack), counts.Allocated
		sites = append(sites, site)
	}
	return sites
}

// SymbolizeSites converts sites to the samples of a profile, labelled with heapName.
func SymbolizeSites(heapName string, sites []Site) []heapprofile.Sample {
	samples := make([]heapprofile.Sample, len(sites))
	for i, site := range sites {
		samples[i] = heapprofile.Sample{
			Stack: site.Trace.Symbolize(), Heap: heapName,
			LiveBlocks: site.Live.Blocks, LiveBytes: site.Live.Bytes,
			TotalBlocks: site.Total.Blocks, TotalBytes: site.Total.Bytes,
		}
		if site.IsMapping {
			samples[i].Type = "mmap"
		}
	}
	return samples
}
