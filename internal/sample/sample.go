// Package sample samples allocations with a probability proportional to their
// size. Each sample has a weight, the number of allocations that it represents.
// Sums of weights are unbiased estimates for any sizes and any allocation order.
//
// A [Sampler] serves one goroutine at a time and stores the number of bytes
// until its next sample. A [SharedSampler] serves any number of goroutines without a
// lock.
package sample

import (
	"math"
	"math/rand/v2"
)

// DefaultRate is the mean number of bytes between samples, as in Go's own heap
// profile.
const DefaultRate = 512 << 10

// A Sampler selects bytes by a Poisson process, and samples each allocation that
// contains a selected byte. It is not safe for concurrent use.
type Sampler struct {
	rate             int64
	bytesUntilSample int64
}

// New returns a Sampler with a mean of rate bytes between samples. At rate 1 it
// samples everything, and at rate 0 nothing.
func New(rate int64) Sampler {
	s := Sampler{rate: rate}
	s.generateInterval()
	return s
}

// ShouldSample counts an allocation of size bytes and reports whether to sample it.
func (s *Sampler) ShouldSample(size int64) bool {
	s.bytesUntilSample -= size
	if s.bytesUntilSample >= 0 {
		return false
	}
	s.generateInterval()
	return true
}

// BytesUntilSample returns the number of bytes that can be allocated before the
// next sample. A bump allocator may allocate that many and count them later
// with one ShouldSample.
func (s *Sampler) BytesUntilSample() int64 { return s.bytesUntilSample }

func (s *Sampler) generateInterval() {
	switch {
	case s.rate <= 0:
		s.bytesUntilSample = math.MaxInt64
	case s.rate == 1:
		s.bytesUntilSample = 0
	default:
		s.bytesUntilSample = int64(min(rand.ExpFloat64()*float64(s.rate), 1<<62))
	}
}

// Weight returns the number of allocations that a sample of size bytes
// represents, if it came from a [Sampler] or any other Poisson process of the
// given rate.
func Weight(size, rate int64) float64 {
	if rate <= 1 || size <= 0 {
		return 1
	}
	return -1 / math.Expm1(-float64(size)/float64(rate))
}
