package policy

import "testing"

func TestLimitStateTransitions(t *testing.T) {
	for _, test := range []struct {
		state                            LimitState
		allowsEstimate, isKnownOverLimit bool

		// The results if the heap exceeds the limit.
		afterCollection  LimitState
		mustFail         bool
		afterLimitChange LimitState
	}{
		{WithinLimit, true, false, OverLimit, true, WithinLimit},
		{GrantedOnEstimate, true, false, EstimateUnreliable, true, GrantedOnEstimate},
		{OverLimit, true, true, OverLimit, false, WithinLimit},
		{EstimateUnreliable, false, true, EstimateUnreliable, false, EstimateUnreliable},
	} {
		state, actual := test.state, test
		actual.allowsEstimate, actual.isKnownOverLimit = state.AllowsEstimate(), state.IsKnownOverLimit()
		actual.afterCollection, actual.mustFail = state.AfterFullCollection(true)
		actual.afterLimitChange = state.AfterLimitChange(true)
		if actual != test {
			t.Errorf("transitions = %+v, expected %+v", actual, test)
		}
		if next, mustFail := state.AfterFullCollection(false); next != WithinLimit || mustFail {
			t.Errorf("state %d: AfterFullCollection(false) = %d, %t, expected WithinLimit, false", state, next, mustFail)
		}
		if next := state.AfterLimitChange(false); next != WithinLimit {
			t.Errorf("state %d: AfterLimitChange(false) = %d, expected WithinLimit", state, next)
		}
	}
}

func TestShouldRetryFullCollectionBacksOff(t *testing.T) {
	var retryCount int
	var lastRetry uint
	for safepointCount := uint(1); safepointCount <= 1<<16; safepointCount++ {
		if ShouldRetryFullCollection(safepointCount) {
			retryCount, lastRetry = retryCount+1, safepointCount
		}
		if safepointCount >= 2*lastRetry {
			t.Fatalf("no retry between safepoints %d and %d", lastRetry, safepointCount)
		}
	}
	requireInRange(t, "retryCount", retryCount, 17, 64)
}

func TestIsLowYield(t *testing.T) {
	const limit = 1 << 20
	for _, test := range []struct {
		limit, live, allocated int64
		expected               bool
	}{
		{limit, limit - 1, 1, true},
		{limit, limit / 2, 1, false},
		{limit, limit - 1, limit, false},
		{0, limit, 0, false},
	} {
		if isLowYield := IsLowYield(test.limit, test.live, test.allocated); isLowYield != test.expected {
			t.Errorf("%+v: IsLowYield = %t", test, isLowYield)
		}
	}
}

func TestComputePacingLimit(t *testing.T) {
	const capacity = 1 << 20
	allocatorLimit := ComputePacingLimit(0, capacity, 0)
	requireInRange(t, "no limit", allocatorLimit, capacity/2, capacity-1)
	requireInRange(t, "no capacity", ComputePacingLimit(0, 0, 0), 1, 1) // 0 would mean no limit
	requireInRange(t, "lower limit", ComputePacingLimit(1000, capacity, 0), 1000, 1000)
	requireInRange(t, "higher limit", ComputePacingLimit(2*capacity, capacity, 0), allocatorLimit, allocatorLimit)
	requireInRange(t, "external bytes", ComputePacingLimit(0, capacity, 500), allocatorLimit+500, allocatorLimit+500)
}
