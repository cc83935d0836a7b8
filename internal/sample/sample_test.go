package sample_test

import (
	"math"
	"sync"
	"testing"

	"github.com/offheap/offheap/internal/sample"
)

const rate = 1024

// sizes repeat with a period of two rates, which a fixed stride would alias.
var sizes = []int{24, 100, 700, 1000, 224}

// checkUnbiased takes at least 4,500 samples of each size, so its tolerance is
// over six standard deviations.
func checkUnbiased(t *testing.T, sampleWeight func(size int) float64) {
	const roundCount = 200_000
	estimates := make([]float64, len(sizes))
	for range roundCount {
		for i, size := range sizes {
			estimates[i] += sampleWeight(size)
		}
	}
	for i, got := range estimates {
		if math.Abs(got/roundCount-1) > 0.1 {
			t.Errorf("size %d: estimated %.0f allocations of %d", sizes[i], got, roundCount)
		}
	}
}

func TestSamplerIsUnbiased(t *testing.T) {
	s := sample.New(rate)
	checkUnbiased(t, func(size int) float64 {
		if !s.ShouldSample(int64(size)) {
			return 0
		}
		return sample.Weight(int64(size), rate)
	})
}

func TestSharedIsUnbiased(t *testing.T) {
	s := sample.NewSharedSampler(rate)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			checkUnbiased(t, func(size int) float64 {
				if randomValue, isCandidate := s.Preselect(size); !isCandidate || !s.Confirm(randomValue, size) {
					return 0
				}
				return float64(s.Weight(size))
			})
		})
	}
	wg.Wait()
}

func TestExtremeRates(t *testing.T) {
	all, none, shared := sample.New(1), sample.New(0), sample.NewSharedSampler(rate)
	for range 1000 {
		if !all.ShouldSample(1) || none.ShouldSample(1<<40) {
			t.Fatal("rate 1 must sample everything, and rate 0 nothing")
		}
		if randomValue, isCandidate := shared.Preselect(rate); !isCandidate || !shared.Confirm(randomValue, rate) {
			t.Fatal("a block as large as the rate was not sampled")
		}
	}
}

func TestBytesUntilSample(t *testing.T) {
	s := sample.New(rate)
	for range 1000 {
		if s.ShouldSample(s.BytesUntilSample()) || !s.ShouldSample(1) {
			t.Fatal("the sample did not come immediately after BytesUntilSample bytes")
		}
	}
}
