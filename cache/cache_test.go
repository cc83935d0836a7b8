package cache_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/race"
	"github.com/offheap/offheap/internal/registry"
)

func TestNewRejectsInvalidOptions(t *testing.T) {
	for field, options := range map[string]cache.Options{
		"Options.Limit is 0":    {},
		"Options.Limit is -1":   {Limit: -1},
		"Options.Limit is 1000": {Limit: 1000},
		"Options.TTL is -1s":    {Limit: 4 * mib, TTL: -time.Second},
	} {
		if c, err := cache.New(options); c != nil || err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("New(%+v) returned error %v, expected one with %q", options, err, field)
		}
	}
}

func TestGetAppendsToDestination(t *testing.T) {
	c := newCache(t, cache.Options{Limit: math.MaxInt64})
	requireNoError(t, c.Set("key", []byte("value")))
	if value, ok := c.Get([]byte("prefix "), "key"); !ok || string(value) != "prefix value" {
		t.Errorf("a hit returned %q, %t", value, ok)
	}
	if value, ok := c.Get([]byte("prefix "), "other"); ok || string(value) != "prefix " {
		t.Errorf("a miss returned %q, %t", value, ok)
	}
}

func TestStoresLengthsAroundHeaderLimits(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 16 * mib})
	for _, keyLength := range []int{0, 1, 255, 256, 70_000} {
		for _, valueLength := range []int{0, 1, 16383, 16384, mib} {
			for _, ttl := range []time.Duration{0, time.Hour, math.MaxInt64} {
				key, value := strings.Repeat("k", keyLength), makeValue(uint64(ttl), valueLength)
				requireNoError(t, c.SetWithTTL(key, value, ttl))
				requireValue(t, c, key, value)
			}
		}
	}
}

func TestEntryOfQuarterLimitFitsFullCache(t *testing.T) {
	const limit = 4 * mib
	c := newCache(t, cache.Options{Name: "pages", Limit: limit})
	setRange(t, c, 0, 50_000, 100)
	countPresent(t, c, 0, 50_000)
	for i := range 6 {
		key, value := formatKey(i), makeValue(7, limit/4-len(formatKey(i)))
		requireNoError(t, c.Set(key, value))
		requireValue(t, c, key, value)
	}

	err := c.Set(formatKey(5), make([]byte, limit/4))
	tooLarge, ok := errors.AsType[*cache.TooLargeError](err)
	if !ok || *tooLarge != (cache.TooLargeError{Cache: "pages", Size: limit/4 + 5, MaxSize: limit / 4, Limit: limit}) ||
		!strings.Contains(err.Error(), "1048581 bytes") || !strings.Contains(err.Error(), "1048576 bytes") {
		t.Errorf("got error %v, expected a TooLargeError with both sizes", err)
	}
	requireAbsent(t, c, formatKey(5))
}

func TestEntriesExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, cache.Options{Limit: 4 * mib, TTL: time.Minute})
		value := []byte("value")
		requireNoError(t, c.Set("default", value))
		requireNoError(t, c.SetWithTTL("short", value, 10*time.Millisecond))
		requireNoError(t, c.SetWithTTL("never", value, 0))
		requireNoError(t, c.Set("negative", value))
		requireNoError(t, c.SetWithTTL("negative", value, -1))
		requireAbsent(t, c, "negative")

		time.Sleep(9900 * time.Microsecond)
		requireValue(t, c, "short", value)
		time.Sleep(100 * time.Microsecond)
		requireAbsent(t, c, "short")
		requireValue(t, c, "default", value)
		time.Sleep(time.Minute)
		requireAbsent(t, c, "default")
		requireValue(t, c, "never", value)
	})
}

func TestGetBatchVisitsPresentKeysInOrder(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 4 * mib})
	var keys []string
	var expected, visited []int
	for i := range 100 {
		keys = append(keys, formatKey(i))
		if i%3 != 0 {
			setRange(t, c, i, i+1, i)
			expected = append(expected, i)
		}
	}
	hitCount := c.GetBatch(keys, func(i int, value []byte) {
		visited = append(visited, i)
		if !bytes.Equal(value, makeValue(uint64(i), i)) {
			t.Errorf("key %d has the wrong value %q", i, value)
		}
	})
	if stats := c.Stats(); hitCount != 66 || !slices.Equal(visited, expected) || stats.HitRatio() != 0.66 {
		t.Errorf("got %d hits, indexes %v and %+v", hitCount, visited, stats)
	}
}

func TestViewStaysValidAfterCloseAndUnpinsAfterPanic(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 4 * mib})
	emptySize, expected := c.Stats().Resident, makeValue(1, 100*kib)
	requireNoError(t, c.Set("key", expected))
	defer func() {
		if recovered, resident := recover(), c.Stats().Resident; recovered != "stop" || resident != emptySize {
			t.Errorf("recovered %v with %d bytes resident, expected the callback's panic and %d", recovered, resident, emptySize)
		}
	}()
	c.View("key", func(value []byte) {
		requireNoError(t, c.Close())
		if !bytes.Equal(value, expected) {
			t.Error("Close changed a pinned value")
		}
		panic("stop")
	})
}

func TestSetFailsWhenViewsPinAllMemory(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 4 * mib})
	var setAndPin func(i int)
	setAndPin = func(i int) {
		err := c.Set(formatKey(i), make([]byte, mib-100))
		if i == 3 {
			requireErrorIs(t, err, cache.ErrOutOfMemory)
			return
		}
		if err != nil || !c.View(formatKey(i), func([]byte) { setAndPin(i + 1) }) {
			t.Fatalf("could not store and pin entry %d: %v", i, err)
		}
	}
	setAndPin(0)
	requireNoError(t, c.Set("key", make([]byte, mib-100)))
}

func TestAllYieldsStableKeysOnceDuringWrites(t *testing.T) {
	const stableCount = 5000
	c := newCache(t, cache.Options{Limit: 16 * mib})
	setRange(t, c, 0, stableCount, 20)
	setRange(t, c, 0, 3, 300*kib)
	yieldCounts, next := map[string]int{}, stableCount
	for key := range c.All() {
		yieldCounts[key]++
		if next < 10*stableCount { // the index is rebuilt many times
			setRange(t, c, next, next+20, 20)
			next += 20
		}
	}
	for i := range next {
		if count := yieldCounts[formatKey(i)]; count > 1 || count == 0 && i < stableCount {
			t.Fatalf("key %d was yielded %d times", i, count)
		}
	}
	for range c.All() {
		break // a further call of yield would panic
	}
}

func TestOnEvictMayCallCache(t *testing.T) {
	var c *cache.Cache
	var evictionCount int64
	c = newCache(t, cache.Options{Limit: mib, OnEvict: func(key string, _ []byte, cause cache.Cause) {
		evictionCount++
		if c.Delete(key) || cause.String() != "evicted" {
			t.Errorf("key %q is still present, or has the wrong cause %v", key, cause)
		}
	}})
	setRange(t, c, 0, 3000, 1000)
	if stats := c.Stats(); evictionCount == 0 || stats.Evictions != evictionCount || int(evictionCount)+stats.Entries != 3000 {
		t.Errorf("OnEvict ran %d times, with %+v", evictionCount, stats)
	}
}

func TestOnEvictPanicKeepsPendingEvictions(t *testing.T) {
	callCount := 0
	c, err := cache.NewWithoutTimer(cache.Options{Limit: mib, OnEvict: func(string, []byte, cache.Cause) {
		if callCount++; callCount == 1 {
			panic("first call")
		}
	}})
	requireNoError(t, err)
	defer c.Close()
	func() {
		defer func() { _ = recover() }()
		setRange(t, c, 0, 3000, 1000)
	}()
	c.Delete("absent")
	if evictionCount := c.Stats().Evictions; evictionCount < 2 || int64(callCount) != evictionCount {
		t.Errorf("OnEvict ran %d times for %d evictions", callCount, evictionCount)
	}
}

func TestClosedCacheMissesAndRejectsWrites(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 4 * mib})
	setRange(t, c, 0, 10, 10)
	requireNoError(t, c.Close())
	c.SetLimit(8 * mib)
	c.Clear()
	requireErrorIs(t, c.Set("key", nil), cache.ErrClosed)
	requireAbsent(t, c, formatKey(0))
	if c.Delete(formatKey(1)) || c.Len() != 0 {
		t.Error("a closed cache has entries")
	}
}

func TestGetAndSetDoNotAllocate(t *testing.T) {
	c := newCache(t, cache.Options{Limit: mib, TTL: time.Hour})
	setRange(t, c, 0, 20_000, 100)
	next := 0
	allocationCount := testing.AllocsPerRun(2, func() {
		var key [3]byte
		var value [100]byte
		for range 20_000 { // each run replaces the whole cache
			next++
			key = [3]byte{byte(next), byte(next >> 8), byte(next >> 16)}
			if err := c.Set(string(key[:]), value[:]); err != nil {
				t.Fatal(err)
			}
			c.Get(value[:0], string(key[:]))
		}
	})
	// The descriptor of a resized index, or the timer, may allocate.
	if allocationCount > 10 && !race.Enabled {
		t.Errorf("got %v allocations in 40,000 calls", allocationCount)
	}
}

func TestRegistryReportsCounters(t *testing.T) {
	c := newCache(t, cache.Options{Name: t.Name(), Limit: mib})
	setRange(t, c, 0, 2000, 1000)
	countPresent(t, c, 0, 2000)
	findStats := func() (registry.Stats, bool) {
		for _, source := range registry.All() {
			if stats := source.Stats(registry.Totals); stats.Name == t.Name() {
				return stats, len(source.Ranges()) > 0
			}
		}
		return registry.Stats{}, false
	}
	own := c.Stats()
	expected := registry.CacheCounters{Hits: int64(own.Entries), Misses: 2000 - int64(own.Entries), Evictions: own.Evictions}
	if stats, ok := findStats(); !ok || stats.Kind != registry.Cache || stats.Cache != expected || stats.Limit != mib {
		t.Errorf("the registry has %+v, expected counters %+v", stats, expected)
	}
	requireNoError(t, c.Close())
	if _, ok := findStats(); ok {
		t.Error("a closed cache is still registered")
	}
}
