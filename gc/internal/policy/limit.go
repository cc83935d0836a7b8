package policy

import "math/bits"

// A LimitState is whether a heap is within its limit.
//
// The bytes in use include garbage, so they are an upper bound on the live data.
// When a request would still exceed the limit, the heap marks within the
// step to estimate the garbage. That estimate cannot see references in Go
// variables, so the next full collection checks it:
//
//	WithinLimit, OverLimit  -- a grant ---------------->  GrantedOnEstimate
//	WithinLimit             -- collected, too full ---->  OverLimit
//	GrantedOnEstimate       -- collected, too full ---->  EstimateUnreliable
//	any                     -- collected, within ------>  WithinLimit
type LimitState uint8

// The states.
const (
	WithinLimit        LimitState = iota
	GrantedOnEstimate             // an allocation exceeded the limit because of the estimate
	OverLimit                     // the last full collection left more than the limit
	EstimateUnreliable            // and an estimate had led to that, so none is used
)

// AllowsEstimate reports whether a request may be granted on an estimate of the garbage.
func (s LimitState) AllowsEstimate() bool { return s != EstimateUnreliable }

// IsKnownOverLimit reports whether another full collection would not help until
// the mutator drops data.
func (s LimitState) IsKnownOverLimit() bool { return s == OverLimit || s == EstimateUnreliable }

// AfterFullCollection returns the next state, and whether the safepoint must fail.
// It fails only on entering an over-limit state, so that later Writes can drop data.
func (s LimitState) AfterFullCollection(exceedsLimit bool) (next LimitState, mustFail bool) {
	switch {
	case !exceedsLimit:
		return WithinLimit, false
	case s == WithinLimit:
		return OverLimit, true
	case s == GrantedOnEstimate:
		return EstimateUnreliable, true
	default:
		return s, false
	}
}

// AfterLimitChange returns the next state. A change of limit does not make the
// estimate reliable again, unless everything in use now fits.
func (s LimitState) AfterLimitChange(exceedsLimit bool) LimitState {
	if !exceedsLimit || s == OverLimit {
		return WithinLimit
	}
	return s
}

// ShouldRetryFullCollection reports whether to look for dropped data in the state
// EstimateUnreliable. It backs off, so dropping data in small amounts is not quadratic.
func ShouldRetryFullCollection(safepointsSinceFailure uint) bool {
	const eagerRetryCount = 8
	return safepointsSinceFailure <= eagerRetryCount || bits.OnesCount(safepointsSinceFailure) == 1
}

// MaxLowYieldCycles is the number of consecutive low-yield cycles after which a
// heap fails, instead of spending nearly all its time in collection.
const MaxLowYieldCycles = 8

// IsLowYield reports whether a cycle found the heap almost full, soon after the last.
func IsLowYield(limit, live, allocatedSinceCycle int64) bool {
	return limit > 0 && live > limit-limit/32 && allocatedSinceCycle < limit/8
}

// ComputePacingLimit returns the footprint to stay under, given an allocator that
// could supply this heap with capacity bytes in total. An eighth is kept to copy into.
func ComputePacingLimit(limit, capacity, externalBytes int64) int64 {
	allocatorLimit := capacity - capacity/8 + externalBytes + 1
	if limit == 0 {
		return allocatorLimit
	}
	return min(limit, allocatorLimit)
}
