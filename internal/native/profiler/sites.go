package profiler

import (
	"encoding/binary"

	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
)

// A siteID is an index in siteTable.sites.
type siteID int

// A siteTable gives one id to the equal stacks of all processes, wherever their modules are loaded.
type siteTable struct {
	locations       []native.Location
	locationIndexes map[native.Location]uint32
	sites           []site
	siteIDs         map[siteKey]siteID
}

type siteKey struct {
	locationIndexes string // as varints, innermost first
	isMapping       bool
}

type site struct {
	siteKey
	counts report.Counts
}

// An imageCache maps one image's addresses and stacks to their entries in a siteTable.
type imageCache struct {
	locationIndexes map[returnAddress]uint32
	siteIDs         map[tables.Ref]siteID // only those of the timeline
}

type returnAddress struct {
	pc    procmem.Addr
	epoch uint32
}

func newImageCache() *imageCache {
	return &imageCache{map[returnAddress]uint32{}, map[tables.Ref]siteID{}}
}

// internStack returns the site of a stack in view, whose image cache belongs to.
func (t *siteTable) internStack(cache *imageCache, view *native.View, stack tables.Ref) siteID {
	pcs, epoch := view.Stack(stack)
	encoded := make([]byte, 0, 3*tables.MaxDepth)
	for _, pc := range pcs {
		index, ok := cache.locationIndexes[returnAddress{pc, epoch}]
		if !ok {
			index = t.internLocation(view.FindCall(pc, epoch))
			cache.locationIndexes[returnAddress{pc, epoch}] = index
		}
		encoded = binary.AppendUvarint(encoded, uint64(index))
	}
	key := siteKey{string(encoded), view.IsMappingStack(stack)}
	id, ok := t.siteIDs[key]
	if !ok {
		id = siteID(len(t.sites))
		t.siteIDs[key] = id
		t.sites = append(t.sites, site{siteKey: key})
	}
	return id
}

func (t *siteTable) internLocation(location native.Location) uint32 {
	index, ok := t.locationIndexes[location]
	if !ok {
		index = uint32(len(t.locations))
		t.locationIndexes[location] = index
		t.locations = append(t.locations, location)
	}
	return index
}

func (t *siteTable) decodeTrace(id siteID) (trace native.Trace) {
	for encoded := []byte(t.sites[id].locationIndexes); len(encoded) > 0; {
		index, length := binary.Uvarint(encoded)
		trace, encoded = append(trace, t.locations[index]), encoded[length:]
	}
	return trace
}
