package tables

import "iter"

// Add adds other to a.
func (a *Amount) Add(other Amount) {
	a.Blocks += other.Blocks
	a.Bytes += other.Bytes
}

// SumBytes returns the bytes in live blocks and in C's mappings, and their peak.
func (t Tables) SumBytes() (liveBytes, peakBytes int64) {
	liveBytes = t.liveBytes
	for _, thread := range iterateList[thread](t, t.threads) {
		liveBytes += thread.pendingBytes
		peakBytes = max(peakBytes, thread.peakBytes)
	}
	return liveBytes, max(peakBytes, liveBytes)
}

// SumLive is SumBytes with the number of blocks and mappings. It reads only counters, not the blocks.
func (t Tables) SumLive() (live Amount, peakBytes int64) {
	live.Blocks = t.SumMapped().Blocks
	for _, thread := range iterateList[thread](t, t.threads) {
		live.Blocks += thread.liveBlocks
	}
	live.Bytes, peakBytes = t.SumBytes()
	return live, peakBytes
}

// Counts are what one stack has allocated or mapped.
type Counts struct {
	Allocated, Live Amount
	Peak            Amount // live at the process's peak

	// ShortLivedBlocks were freed while among their thread's last four allocations.
	ShortLivedBlocks int64
}

func (c *Counts) add(part *counts, peakEpoch uint32) {
	c.Allocated.Add(part.allocated)
	c.Live.Add(part.live)
	c.Peak.Add(part.live)
	if change := part.sincePeak; change.epoch == peakEpoch {
		c.Peak.Add(Amount{-int64(change.blocks), -change.bytes})
	}
	c.ShortLivedBlocks += part.shortLivedBlocks
}

// IterateStackCounts yields each stack that has allocated or mapped memory, once. While the
// program runs, a count that a thread is moving from its cache may be missed or doubled.
func (t Tables) IterateStackCounts() iter.Seq2[Ref, Counts] {
	return func(yield func(Ref, Counts) bool) {
		peakEpoch := t.peakEpoch
		cached := map[Ref]Counts{}
		for _, thread := range iterateList[thread](t, t.threads) {
			for i := range thread.counters {
				if counter := &thread.counters[i]; counter.stack != 0 {
					sum := cached[Ref(counter.stack)]
					sum.add(&counter.counts, peakEpoch)
					cached[Ref(counter.stack)] = sum
				}
			}
		}
		for ref, stack := range iterateList[stack](t, t.stacks) {
			sum := cached[ref]
			sum.add(&stack.counts, peakEpoch)
			if sum.Allocated != (Amount{}) && !yield(ref, sum) {
				return
			}
		}
	}
}

// SumAllocated returns the total that the process has allocated or mapped.
func (t Tables) SumAllocated() (total Amount) {
	for _, counts := range t.IterateStackCounts() {
		total.Add(counts.Allocated)
	}
	return total
}

// SumMapped returns the total of the regions that C code has mapped.
func (t Tables) SumMapped() (total Amount) {
	for _, region := range t.CopyRegions() {
		if region.IsUsedByC() {
			total.Add(Amount{1, region.Len()})
		}
	}
	return total
}
