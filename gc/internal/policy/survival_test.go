package policy

import (
	"cmp"
	"testing"
	"time"
)

const testNursery = 1 << 20

func newTestBudget(maxNursery int64) Budget {
	return Budget{Nursery: testNursery, MaxNursery: maxNursery, LogEntries: 1 << 16}
}

func TestSurvivalUpdate(t *testing.T) {
	const shrinks, isUnchanged, grows = -1, 0, +1
	const shortPause = testPauseTarget / 100
	b := newTestBudget(4 * testNursery)
	for _, test := range []struct {
		name                 string
		sample               YoungSample
		nurseryChange        int
		isHigh, isPretenured bool
	}{
		{"insignificant", YoungSample{Gen0: 8, Gen0Survived: 8, Pause: time.Second}, isUnchanged, false, false},
		{"frequent", YoungSample{Gen0: testNursery, Pause: shortPause, Interval: 2 * shortPause}, grows, false, false},
		{"frequent, medium pause", YoungSample{Gen0: testNursery, Pause: testPauseTarget * 4 / 10}, grows, false, false},
		{"moderate", YoungSample{Gen0: testNursery, Pause: shortPause, Interval: 800 * shortPause}, isUnchanged, false, false},
		{"rare", YoungSample{Gen0: testNursery, Pause: shortPause, Interval: time.Hour}, shrinks, false, false},
		{"long pause", YoungSample{Gen0: testNursery, Pause: 2 * testPauseTarget}, shrinks, false, false},
		{"long pause after a long step", YoungSample{Gen0: 100 * testNursery, Pause: time.Second}, grows, false, false},
		{"high survival", YoungSample{Gen0: testNursery, Gen0Survived: testNursery}, grows, true, false},
		{"many roots", YoungSample{Gen0: testNursery, RootBytes: testNursery}, grows, true, false},
		{"high survival, long pause", YoungSample{Gen0: testNursery, Gen0Survived: testNursery, Pause: time.Second}, shrinks, true, true},
		{"full log", YoungSample{LogEntries: b.LogEntries}, shrinks, true, true},
	} {
		survival, nursery := Survival{}.Update(test.sample, b, testNursery, testPauseTarget)
		if cmp.Compare(nursery, testNursery) != test.nurseryChange || survival.IsHigh != test.isHigh || (survival.PretenuredBytes > 0) != test.isPretenured {
			t.Errorf("%s: survival = %+v, nursery = %d, expected %+v", test.name, survival, nursery, test)
		}
	}
	_, nursery := Survival{}.Update(YoungSample{Gen0: testNursery, Interval: time.Hour}, b, MinNursery, testPauseTarget)
	requireInRange(t, "smallest nursery", nursery, MinNursery, MinNursery)
}

func TestPretenuringBacksOffAndResets(t *testing.T) {
	b := newTestBudget(testNursery)
	var survival Survival
	recordSample := func(survived int64) int64 {
		survival.PretenuredBytes = 0
		survival, _ = survival.Update(YoungSample{Gen0: testNursery, Gen0Survived: survived}, b, testNursery, testPauseTarget)
		return survival.PretenuredBytes
	}
	const maxBytes = maxPretenureMultiple * testNursery
	first := recordSample(testNursery)
	requireInRange(t, "first period", first, 1, maxBytes-1)
	for previous := first; previous < maxBytes; previous = survival.PretenuredBytes {
		requireInRange(t, "next period", recordSample(testNursery), previous+1, maxBytes)
	}
	requireInRange(t, "longest period", recordSample(testNursery), maxBytes, maxBytes)
	requireInRange(t, "low survival", recordSample(0), 0, 0)
	requireInRange(t, "period after a reset", recordSample(testNursery), first, first)
}

func TestDirectTenureCount(t *testing.T) {
	for _, test := range []struct {
		sample          YoungSample
		count, expected int
	}{
		{YoungSample{Kind: CopyGen1, Gen1: 100, Gen1Survived: 100}, 0, directTenureLength},
		{YoungSample{Kind: CopyGen1, Gen1: 100, Gen1Survived: 10}, 0, 0},
		{YoungSample{Kind: TenureAll, Gen1: 100, Gen1Survived: 100}, 2, 1},
	} {
		survival, _ := Survival{DirectTenureCount: test.count}.Update(test.sample, newTestBudget(testNursery), testNursery, testPauseTarget)
		if survival.DirectTenureCount != test.expected {
			t.Errorf("%+v: DirectTenureCount = %d", test, survival.DirectTenureCount)
		}
	}
}
