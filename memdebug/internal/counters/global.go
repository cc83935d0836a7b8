// Package counters keeps the debugger's statistics without a counter that all
// processors write.
//
// Most statistics are sums, so each shard has its own [Local]. [Global] has the two
// that cannot be summed: the peak of the live bytes, and the next block id.
// [SiteTotals] has the total allocations of each stack, and what it had live at the peak.
package counters

import (
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/offheap/offheap/internal/percpu"
	"github.com/offheap/offheap/memdebug/internal/fastsync"
)

// Global tracks the exact peak of the live bytes, and allocates block ids. It is safe
// for concurrent use after Init.
//
// Each processor has a [PerCPU] with its net allocated bytes and a threshold for them:
//
//	live bytes = the sum of netBytes
//	peak       = the sum of threshold
//
// While no netBytes exceeds its threshold there is no new peak. An allocation that
// exceeds one only sets peakIsStale, since the live bytes cannot fall before the next
// free. That free first updates the peak and redistributes the headroom.
type Global struct {
	perCPU      atomic.Pointer[[]*PerCPU] // by percpu slot; copied on write
	peakIsStale atomic.Bool
	ids         idAllocator

	mu   sync.Mutex
	peak atomic.Int64 // written under mu
	_    cpu.CacheLinePad
}

// A PerCPU is one processor's part of a Global. Only the goroutine that is pinned to
// that processor writes netBytes and lastID.
type PerCPU struct {
	netBytes, threshold fastsync.Int64
	lastID              fastsync.Int64
	_                   cpu.CacheLinePad
}

// Init prepares g for use.
func (g *Global) Init() { g.perCPU.Store(new([]*PerCPU)) }

// findCounters returns the counters of a percpu slot, or nil if it has none yet.
func (g *Global) findCounters(slot int) *PerCPU {
	if all := *g.perCPU.Load(); uint(slot) < uint(len(all)) {
		return all[slot]
	}
	return nil
}

// createAndRepin creates the missing counters of the pinned slot. It must unpin to do
// so, and returns the counters and the number of the slot that it pins afterwards.
func (g *Global) createAndRepin(slot int) (*PerCPU, int) {
	for g.findCounters(slot) == nil {
		percpu.UnpinUnordered(slot)
		g.mu.Lock()
		all := slices.Clip(*g.perCPU.Load())
		for len(all) <= slot {
			all = append(all, new(PerCPU))
		}
		g.perCPU.Store(&all)
		g.mu.Unlock()
		slot = percpu.PinUnordered()
	}
	return g.findCounters(slot), slot
}

// AddBlock adds bytes to the live bytes and returns a new id. The caller must then
// acquire any lock, which makes the addition visible to [Global.Peak], and afterwards
// pass counter to [Global.CheckThreshold].
func (g *Global) AddBlock(bytes int64) (id uint64, counter *PerCPU) {
	if bytes < 0 && g.peakIsStale.Load() {
		g.updatePeak()
	}
	slot := percpu.PinUnordered()
	counter = g.findCounters(slot)
	if counter == nil {
		counter, slot = g.createAndRepin(slot)
	}
	counter.netBytes.StoreRelease(counter.netBytes.Load() + bytes)
	id, ok := g.ids.tryAllocateSequential()
	if !ok {
		id = g.ids.allocateFromBatch(&counter.lastID)
	}
	percpu.UnpinUnordered(slot)
	return id, counter
}

// CheckThreshold marks the peak as stale if counter has exceeded its threshold.
func (g *Global) CheckThreshold(counter *PerCPU) {
	if counter.netBytes.Load() > counter.threshold.Load() && !g.peakIsStale.Load() {
		g.peakIsStale.Store(true)
	}
}

// AddBytes adds bytes, which may be negative, to the live bytes.
func (g *Global) AddBytes(bytes int64) {
	if bytes < 0 && g.peakIsStale.Load() {
		g.updatePeak()
	}
	slot := percpu.PinUnordered()
	counter := g.findCounters(slot)
	if counter == nil {
		counter, slot = g.createAndRepin(slot)
	}
	if bytes <= 0 {
		counter.netBytes.StoreRelease(counter.netBytes.Load() + bytes)
	} else {
		counter.netBytes.Add(bytes)
		g.CheckThreshold(counter)
	}
	percpu.UnpinUnordered(slot)
}

// GetEpoch returns the epoch of a change that is about to be added to g. If the change lowers
// the live bytes, any peak that they are at starts its epoch first.
func (g *Global) GetEpoch(changeBytes int64) Epoch {
	if changeBytes < 0 && g.peakIsStale.Load() {
		g.updatePeak()
	}
	return Epoch(g.peak.Load())
}

// Peak returns the highest value that the live bytes have had.
func (g *Global) Peak() int64 { return g.updatePeak() }

// updatePeak recomputes the peak if it is stale, and returns it.
func (g *Global) updatePeak() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.peakIsStale.Load() {
		return g.peak.Load()
	}

	// Each threshold temporarily stores the netBytes that was summed. Frees block on mu.
	all := *g.perCPU.Load()
	var liveBytes int64
	for _, counter := range all {
		netBytes := counter.netBytes.Load()
		counter.threshold.StoreRelease(netBytes)
		liveBytes += netBytes
	}
	peak := max(g.peak.Load(), liveBytes)
	g.peak.Store(peak)
	headroom := peak - liveBytes
	for i, counter := range all {
		portion := headroom / int64(len(all)-i)
		counter.threshold.StoreRelease(counter.threshold.Load() + portion)
		headroom -= portion
	}

	// A concurrent allocation may have read an old threshold, or seen peakIsStale still
	// set, so check every counter again.
	g.peakIsStale.Store(false)
	for _, counter := range all {
		g.CheckThreshold(counter)
	}
	return peak
}
