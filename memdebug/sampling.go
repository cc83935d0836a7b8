package memdebug

import (
	"github.com/offheap/offheap/internal/sample"
	"github.com/offheap/offheap/memdebug/internal/counters"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// sampling decides which blocks are tracked. The zero value tracks all of them.
type sampling struct {
	sampler *sample.SharedSampler
	filter  *records.Filter // of the sampled blocks that are live or in quarantine
}

func newSampling(rate int64) sampling {
	if rate == 0 {
		return sampling{}
	}
	return sampling{sample.NewSharedSampler(rate), records.NewFilter()}
}

// shouldSample reports whether to track a new block of size bytes.
func (s *sampling) shouldSample(size int) bool {
	if s.sampler == nil {
		return true
	}
	randomValue, isCandidate := s.sampler.Preselect(size)
	return isCandidate && s.sampler.Confirm(randomValue, size)
}

// estimate returns the blocks and bytes that one tracked block represents.
func (s *sampling) estimate(layout records.Layout, size int) counters.Amount {
	weight := int64(1)
	if s.sampler != nil && layout != records.Reserved {
		weight = s.sampler.Weight(size)
	}
	return counters.Amount{Blocks: weight, Bytes: weight * int64(size)}
}
