package cache_test

import (
	"math/rand/v2"
	"testing"

	"github.com/offheap/offheap/cache"
)

func TestScanDoesNotEvictWorkingSet(t *testing.T) {
	const hotCount = 4000 // half of the limit
	c := newCache(t, cache.Options{Limit: 8 * mib})
	setRange(t, c, 0, hotCount, 1000)
	countPresent(t, c, 0, hotCount)
	setRange(t, c, hotCount, 12*hotCount, 1000)
	if hitCount := countPresent(t, c, 0, hotCount); hitCount < hotCount*98/100 {
		t.Errorf("%d of %d hot keys survived the scan", hitCount, hotCount)
	}
}

func TestNewWorkingSetReplacesOldOne(t *testing.T) {
	const keyCount = 2500 // two thirds of the limit
	c := newCache(t, cache.Options{Limit: 4 * mib})
	for first := 0; first < 3*keyCount; first += keyCount {
		missCount := 0
		for range 8 {
			missCount = 0
			for i := first; i < first+keyCount; i++ {
				if countPresent(t, c, i, i+1) == 0 {
					missCount++
					setRange(t, c, i, i+1, 1000)
				}
			}
		}
		if missCount > keyCount/10 {
			t.Errorf("the last pass over the keys from %d had %d misses", first, missCount)
		}
	}
}

func TestGarbageDoesNotCauseEviction(t *testing.T) {
	const keyCount = 5000 // 65% of the limit
	c := newCache(t, cache.Options{Limit: 8 * mib})
	setRange(t, c, 0, keyCount, 1000)
	random := rand.New(rand.NewPCG(1, 2))
	for range 10 * keyCount {
		i := random.IntN(keyCount)
		setRange(t, c, i, i+1, 100+random.IntN(2000))
	}
	if hitCount := countPresent(t, c, 0, keyCount); hitCount != keyCount {
		t.Errorf("%d of %d keys remain, with %+v", hitCount, keyCount, c.Stats())
	}
}

func TestLowerLimitKeepsAccessedEntries(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 16 * mib})
	setRange(t, c, 0, 12_000, 1000)
	countPresent(t, c, 5000, 6000)
	c.SetLimit(4 * mib)
	if hitCount, stats := countPresent(t, c, 5000, 6000), c.Stats(); hitCount != 1000 || stats.Resident > 4*mib {
		t.Errorf("%d of 1000 accessed keys remain, with %+v", hitCount, stats)
	}

	c.SetLimit(-1)
	if err := c.Set("", nil); err == nil || c.Len() != 0 {
		t.Errorf("with a limit of 0, Set returned %v and %d entries remain", err, c.Len())
	}
	c.SetLimit(32 * mib)
	setRange(t, c, 0, 24_000, 1000)
	if c.Len() != 24_000 {
		t.Errorf("%d of 24000 keys fit a higher limit", c.Len())
	}
}

func TestReplacementKeepsProbeSequencesShort(t *testing.T) {
	for _, keyCount := range []int{4200, 4900, 5600} { // some are just below a table's capacity
		c, err := cache.NewWithoutTimer(cache.Options{Limit: mib})
		requireNoError(t, err)
		setRange(t, c, 0, keyCount, 8)
		for i := range 4 * keyCount {
			c.Delete(formatKey(i))
			setRange(t, c, keyCount+i, keyCount+i+1, 8)
		}
		if probeCount := c.MeasureMissProbes(); probeCount > 3.5 {
			t.Errorf("with %d keys, a miss examines %.1f buckets", keyCount, probeCount)
		}
		requireNoError(t, c.Close())
	}
}
