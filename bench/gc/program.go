package main

import (
	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

// A program is written twice: for a collected heap, and for Go's heap. Each
// version returns a checksum of its results.
type program interface {
	runInHeap(heap *gc.Heap, t timer) uint64
	runInGo(t timer) uint64
}

// A timer lets a program exclude its setup from the measurement.
type timer interface{ ResetTimer() }

// A scopedProgram is a program whose collected version needs only a scope.
type scopedProgram interface {
	runInScope(s *gc.Scope, t timer) uint64
	runInGo(t timer) uint64
}

// singleScope adapts a scopedProgram to a program, by running it in one Write.
type singleScope struct{ scopedProgram }

func (p singleScope) runInHeap(heap *gc.Heap, t timer) (checksum uint64) {
	h.Check(heap.Write(func(s *gc.Scope) error {
		checksum = p.runInScope(s, t)
		return nil
	}))
	return checksum
}

// random is a linear congruential generator, fast enough not to affect the ratios.
type random uint64

// next returns 32 random bits.
func (r *random) next() uint64 {
	*r = *r*6364136223846793005 + 1442695040888963407
	return uint64(*r) >> 32
}

// intN returns a random integer in [0, n).
func (r *random) intN(n int) int { return int(r.next() * uint64(n) >> 32) }
