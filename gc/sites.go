package gc

import (
	"math"

	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/roots"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/sample"
	"github.com/offheap/offheap/internal/stacks"
)

// allocationSites estimates what each stack has allocated, and how much of that is live.
// The allocation buffer ends at the next sample, so sampling adds no cost to the fast path.
type allocationSites struct {
	rate    int64
	sampler sample.Sampler
	stacks  stacks.Table
	byKey   map[siteKey]*site // guarded by metadataMu
}

type siteKey struct {
	stack stacks.ID
	class object.Header
}

type site struct{ live, total estimate }

type estimate struct{ objects, bytes float64 }

const siteStackDepth = 40

func newAllocationSites(rate int64) *allocationSites {
	return &allocationSites{rate: rate, sampler: sample.New(rate), byKey: map[siteKey]*site{}}
}

// skip counts bytes that were allocated before the next sample.
func (s *allocationSites) skip(size int64) {
	if size > 0 {
		s.sampler.ShouldSample(size)
	}
}

// count counts the new object r, and may sample it.
func (s *allocationSites) count(cleanups *roots.Cleanups, r object.Ref, shape object.Shape) {
	size := int64(shape.Size())
	if !s.sampler.ShouldSample(size) {
		return
	}
	key := siteKey{s.stacks.Capture(siteStackDepth), shape.Header.Class()}
	if s.byKey[key] == nil {
		s.byKey[key] = new(site)
	}
	sampled := &sampledObject{s.byKey[key], sample.Weight(size, s.rate), size}
	sampled.site.total.add(sampled.weight, size)
	sampled.site.live.add(sampled.weight, size)
	cleanups.Add(r, sampled)
}

// A sampledObject is the cleanup action that removes an object from its site's live estimate.
type sampledObject struct {
	site   *site
	weight float64
	size   int64
}

func (*sampledObject) Kind() roots.CleanupKind { return roots.Release }

func (o *sampledObject) run(s *Scope, _ object.Ref) {
	h := s.state.heap
	h.metadataMu.Lock()
	defer h.metadataMu.Unlock()
	o.site.live.add(-o.weight, o.size)
}

func (e *estimate) add(objects float64, size int64) {
	e.objects += objects
	e.bytes += objects * float64(size)
}

func (e *estimate) round() (objects, bytes int64) {
	return int64(math.Round(e.objects)), int64(math.Round(e.bytes))
}

func (h *Heap) listSites() []registry.Site {
	h.metadataMu.Lock()
	defer h.metadataMu.Unlock()
	sites := make([]registry.Site, 0, len(h.sites.byKey))
	for key, counts := range h.sites.byKey {
		result := registry.Site{Stack: h.sites.stacks.PCs(key.stack), Type: inspect.TypeName(key.class)}
		result.LiveBlocks, result.LiveBytes = counts.live.round()
		result.TotalBlocks, result.TotalBytes = counts.total.round()
		sites = append(sites, result)
	}
	return sites
}
