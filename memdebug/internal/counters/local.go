package counters

import "github.com/offheap/offheap/internal/stacks"

// An Amount is a number of blocks and their total size.
type Amount struct{ Blocks, Bytes int64 }

// Add adds other to a.
func (a *Amount) Add(other Amount) {
	a.Blocks += other.Blocks
	a.Bytes += other.Bytes
}

// Subtract subtracts other from a.
func (a *Amount) Subtract(other Amount) {
	a.Blocks -= other.Blocks
	a.Bytes -= other.Bytes
}

// Local is the statistics of one shard. The shard's lock protects it.
type Local struct {
	Live, Allocated Amount

	// Overhead is the current size of padding and of the quarantine. TotalOverhead is
	// the sum of its increases.
	Overhead, TotalOverhead int64

	// siteCache is a direct-mapped cache of counts that are not yet in SiteTotals.
	siteCache [16]cachedCounts
}

type cachedCounts struct {
	stack stacks.ID
	SiteCounts
}

// CountAllocation adds amount to Live, to Allocated, and, when flushed, to the entry for
// stack in totals. epoch must have been read before amount was added to the [Global].
func (l *Local) CountAllocation(totals *SiteTotals, epoch Epoch, stack stacks.ID, amount Amount) {
	l.Allocated.Add(amount)
	l.AddLive(totals, epoch, stack, amount).Allocated.Add(amount)
}

// CountFree subtracts amount from Live, and from the live amount of stack.
func (l *Local) CountFree(totals *SiteTotals, epoch Epoch, stack stacks.ID, amount Amount) {
	l.AddLive(totals, epoch, stack, Amount{-amount.Blocks, -amount.Bytes})
}

// AddLive adds change to Live and to the live amount of stack, whose cached counts it returns.
func (l *Local) AddLive(totals *SiteTotals, epoch Epoch, stack stacks.ID, change Amount) *SiteCounts {
	l.Live.Add(change)
	cached := &l.siteCache[stack%stacks.ID(len(l.siteCache))]
	if cached.stack != stack {
		totals.flush(cached)
		cached.stack = stack
	}
	cached.live.Add(change)
	cached.addEpochChange(epoch, change)
	return &cached.SiteCounts
}

// FlushSites moves all cached counts into totals.
func (l *Local) FlushSites(totals *SiteTotals) {
	for i := range l.siteCache {
		totals.flush(&l.siteCache[i])
	}
}

// AddOverhead adds bytes to Overhead and TotalOverhead.
func (l *Local) AddOverhead(bytes int64) {
	l.Overhead += bytes
	l.TotalOverhead += bytes
}
