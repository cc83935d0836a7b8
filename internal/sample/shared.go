package sample

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// generatorCount is the number of generators in a SharedSampler.
const generatorCount = 256

// A SharedSampler samples each allocation independently, with a probability of
// 1/[SharedSampler.Weight]. It is safe for concurrent use.
//
// It keeps no countdown, only random number generators, and a goroutine selects
// one by hashing its stack address. Goroutines that select the same generator have
// a deliberate data race: at worst both generate the same number, which biases neither,
// whereas an atomic instruction would double the cost of an allocation.
type SharedSampler struct {
	rate       uint64
	generators [generatorCount]struct {
		_     cpu.CacheLinePad
		state uint64
	}
}

// NewSharedSampler returns a SharedSampler that samples about one allocation in every rate
// bytes. rate must be positive.
func NewSharedSampler(rate int64) *SharedSampler {
	s := &SharedSampler{rate: uint64(rate)}
	for i := range s.generators {
		s.generators[i].state = rand.Uint64()
	}
	return s
}

// Preselect is the inlinable first half of the sampling decision. It rejects most
// allocations. If isCandidate is true, pass randomValue to [SharedSampler.Confirm].
//
//go:norace
func (s *SharedSampler) Preselect(size int) (randomValue uint64, isCandidate bool) {
	var local byte
	state := &s.generators[uint32(uintptr(unsafe.Pointer(&local))>>11)*0x9e3779b1>>24].state
	randomValue = *state*6364136223846793005 + 1 // the multiplier is from Knuth's MMIX
	*state = randomValue
	scaled, _ := bits.Mul64(randomValue, s.rate)
	return randomValue, scaled < uint64(size)
}

// Confirm reports whether to sample the allocation for which Preselect returned randomValue.
func (s *SharedSampler) Confirm(randomValue uint64, size int) bool {
	return randomValue <= math.MaxUint64/uint64(s.Weight(size))
}

// Weight returns the number of allocations that a sample of size bytes
// represents. It is an integer, so adding it and later subtracting it leaves no
// rounding error.
func (s *SharedSampler) Weight(size int) int64 {
	return int64((s.rate-1)/uint64(max(size, 1)) + 1)
}
