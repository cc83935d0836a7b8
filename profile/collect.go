package profile

import (
	"slices"

	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/stacks"
)

// A Site is a [Sample] whose Stack holds unsymbolized return addresses in this
// process, as from runtime.Callers, unless its Frames are set. It has no Heap
// field.
type Site = registry.Site

// Collect returns the samples of the open heaps and trackers with these names,
// or of them all if no name is given.
func Collect(names ...string) []Sample {
	var samples []Sample
	for _, source := range registry.All() {
		if source.Sites == nil {
			continue
		}
		if name := source.Stats(registry.Totals).Name; len(names) == 0 || slices.Contains(names, name) {
			samples = append(samples, Symbolize(name, source.Sites())...)
		}
	}
	return samples
}

// Symbolize converts the sites of one heap to samples. It omits this
// library's own frames, so that allocations are attributed to its callers.
func Symbolize(heap string, listSites []Site) []Sample {
	samples := make([]Sample, len(listSites))
	for i, s := range listSites {
		samples[i] = Sample{
			Stack: s.Frames, Heap: heap, Type: s.Type,
			LiveBlocks: s.LiveBlocks, LiveBytes: s.LiveBytes,
			TotalBlocks: s.TotalBlocks, TotalBytes: s.TotalBytes,
		}
		if s.Frames == nil {
			samples[i].Stack = stacks.Symbolize(s.Stack)
		}
	}
	return samples
}
