package gc

import (
	"runtime"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/vmem"
)

// register makes the heap known to metrics, profiles and the live page.
func (h *Heap) register() {
	hooks := registry.Hooks[Heap]{
		Stats: (*Heap).gatherRegistryStats, Snapshot: (*Heap).WriteSnapshot, Ranges: (*Heap).listRanges,
		Parent: func(h *Heap) registry.Parent { return h.options.Allocator },
	}
	if h.sites != nil {
		hooks.Sites = (*Heap).listSites
	}
	h.member = registry.Register(h, hooks)
	h.dropCleanup = runtime.AddCleanup(h, func(r *resources) { go r.releaseUnreachable() }, h.resources)
}

// HeapOf returns the heap whose memory p points into, or nil if there is none.
func HeapOf(p unsafe.Pointer) *Heap {
	for h := range registry.Owners[Heap]() {
		if h.Contains(p) {
			return h
		}
	}
	return nil
}

// Contains reports whether p points into the heap's memory. It can be called at
// any time, and takes time in proportion to the heap's size.
func (h *Heap) Contains(p unsafe.Pointer) bool {
	h.metadataMu.Lock()
	defer h.metadataMu.Unlock()
	return h.space.FindRegion(object.Address(p)) != nil
}

func (r *resources) gatherRegistryStats(detail registry.Detail) registry.Stats {
	stats := r.gatherStats()
	result := registry.Stats{
		Name: r.name, Kind: registry.Collected, Nested: true,
		Live: stats.Used, Limit: stats.Limit, Reserved: stats.Reserved, Resident: stats.Reserved,
		Pauses: registry.Pauses(stats.Pauses),
	}
	for generation, space := range stats.Generations {
		result.Generations = append(result.Generations,
			registry.Generation{Name: Generation(generation).String(), Bytes: space.Used, Collections: space.Collections})
	}
	result.Generations = append(result.Generations, registry.Generation{Name: "large", Bytes: stats.Large.Used})
	if detail == registry.Full {
		r.metadataMu.Lock()
		defer r.metadataMu.Unlock()
		for member := range r.space.Regions {
			result.Regions = append(result.Regions, registry.Region{Generation: member.Category(), Size: int64(member.Size), Live: int64(member.Live)})
		}
	}
	return result
}

func (r *resources) listRanges() (ranges []registry.Range) {
	r.metadataMu.Lock()
	defer r.metadataMu.Unlock()
	for member := range r.space.Regions {
		ranges = append(ranges, registry.Range{Start: vmem.Addr(member.Base), Size: member.Size})
	}
	return ranges
}
