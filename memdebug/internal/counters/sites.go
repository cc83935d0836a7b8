package counters

import (
	"iter"
	"sync/atomic"

	"github.com/offheap/offheap/internal/stacks"
	"github.com/offheap/offheap/memdebug/internal/fastsync"
)

// An Epoch is the time from one peak to the next, higher one. Later epochs compare greater.
type Epoch int64

// SiteCounts are what one stack has allocated. They give its live amount at the peak
// without being copied at each peak, by keeping the net change since then.
type SiteCounts struct {
	Allocated Amount

	live, epochChange Amount
	epoch             Epoch // the latest in which live changed
}

// GetLiveAtPeak returns the amount that was live at the start of the current epoch.
func (c *SiteCounts) GetLiveAtPeak(current Epoch) Amount {
	amount := c.live
	if c.epoch >= current {
		amount.Subtract(c.epochChange)
	}
	return amount
}

// addEpochChange ignores a change that a later peak already includes.
func (c *SiteCounts) addEpochChange(epoch Epoch, change Amount) {
	if epoch == c.epoch {
		c.epochChange.Add(change)
	} else if epoch > c.epoch {
		c.epoch, c.epochChange = epoch, change
	}
}

// SiteTotals has the counts of each stack, except for those that a [Local] has not
// flushed. It is a two-level array, so that it can grow without a lock. It is safe for
// concurrent use, and the zero value is empty.
type SiteTotals struct {
	chunks [stacks.MaxStacks / sitesPerChunk]atomic.Pointer[[sitesPerChunk]lockedCounts]
}

const sitesPerChunk = 1024

type lockedCounts struct {
	mu fastsync.SpinLock
	SiteCounts
}

// flush adds cached to the totals and zeroes its counts.
func (t *SiteTotals) flush(cached *cachedCounts) {
	if cached.SiteCounts == (SiteCounts{}) {
		return
	}
	chunk := &t.chunks[cached.stack/sitesPerChunk]
	if chunk.Load() == nil {
		chunk.CompareAndSwap(nil, new([sitesPerChunk]lockedCounts))
	}
	total := &chunk.Load()[cached.stack%sitesPerChunk]
	total.mu.Lock()
	total.Allocated.Add(cached.Allocated)
	total.live.Add(cached.live)
	total.addEpochChange(cached.epoch, cached.epochChange)
	total.mu.Unlock()
	cached.SiteCounts = SiteCounts{}
}

// All yields each stack that has allocated, with its counts.
func (t *SiteTotals) All() iter.Seq2[stacks.ID, SiteCounts] {
	return func(yield func(stacks.ID, SiteCounts) bool) {
		for chunkIndex := range t.chunks {
			chunk := t.chunks[chunkIndex].Load()
			if chunk == nil {
				continue
			}
			for i := range chunk {
				chunk[i].mu.Lock()
				counts := chunk[i].SiteCounts
				chunk[i].mu.Unlock()
				if counts.Allocated.Bytes != 0 && !yield(stacks.ID(chunkIndex*sitesPerChunk+i), counts) {
					return
				}
			}
		}
	}
}
