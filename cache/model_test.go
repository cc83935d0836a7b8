package cache_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/cache"
)

// A model is a map that follows a cache exactly, through OnEvict.
type model struct {
	t       *testing.T
	random  *rand.Rand
	cache   *cache.Cache
	limit   int64
	entries map[string]modelEntry

	keyCount, maxValueSize int
	hits, misses           int64
	causeCounts            map[cache.Cause]int64
}

type modelEntry struct {
	value    []byte
	deadline time.Time // zero: none
}

// hasExpired allows for the rounding of deadlines: the clock advances in whole
// milliseconds, and every TTL is half a millisecond more.
func (e modelEntry) hasExpired() bool { return !e.deadline.IsZero() && time.Now().After(e.deadline) }

func TestMatchesModel(t *testing.T) {
	seedCount, operationCount := uint64(8), 12_000
	if testing.Short() {
		seedCount, operationCount = 2, 5000
	}
	for seed := range seedCount {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newModel(t, seed)
				for i := range operationCount {
					m.runOperation()
					if i%1000 == 0 {
						m.compareAll()
					}
				}
				m.compareAll()
				if m.causeCounts[cache.Evicted] == 0 || m.causeCounts[cache.Expired] == 0 {
					t.Errorf("the operations did not cause both evictions and expirations: %v", m.causeCounts)
				}
			})
		})
	}
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{
		t: t, random: rand.New(rand.NewPCG(seed, 1)), entries: map[string]modelEntry{}, causeCounts: map[cache.Cause]int64{},
		limit: max(mib<<(seed%3), 16*int64(os.Getpagesize())), keyCount: 500 << (seed % 4), maxValueSize: 16 * kib >> (seed % 4 * 2),
	}
	var err error
	m.cache, err = cache.NewWithoutTimer(cache.Options{Limit: m.limit, OnEvict: m.handleEviction})
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, m.cache.Close()) })
	return m
}

func (m *model) handleEviction(key string, value []byte, cause cache.Cause) {
	e, ok := m.entries[key]
	if !ok || !bytes.Equal(e.value, value) || e.hasExpired() != (cause == cache.Expired) {
		m.t.Fatalf("OnEvict(%.40q, %d bytes, %v), but the model has %t, %d bytes, expired %t",
			key, len(value), cause, ok, len(e.value), e.hasExpired())
	}
	delete(m.entries, key)
	m.causeCounts[cause]++
}

func (m *model) chooseKey() string {
	i := m.random.IntN(m.random.IntN(m.keyCount) + 1)
	if i%97 == 0 {
		return strings.Repeat("long", i) // the empty key, and keys that need the long header
	}
	return formatKey(i)
}

func (m *model) chooseValue() []byte {
	size := m.random.IntN(m.maxValueSize)
	switch choice := m.random.IntN(400); {
	case choice == 0:
		size = m.random.IntN(int(m.limit / 3))
	case choice < 150:
		size = m.maxValueSize / 4 // a common size is overwritten in place
	}
	return makeValue(m.random.Uint64(), size)
}

func (m *model) runOperation() {
	switch key, choice := m.chooseKey(), m.random.IntN(10_000); {
	case choice < 4500:
		m.setKey(key)
	case choice < 8500:
		value, ok := m.cache.Get(nil, key)
		m.compareRead(key, value, ok)
	case choice < 8800:
		m.viewKey(key)
	case choice < 9500:
		wasPresent := m.cache.Delete(key)
		if e, ok := m.entries[key]; ok != wasPresent || e.hasExpired() {
			m.t.Fatalf("Delete(%.40q) = %t, but the model has %t, expired %t", key, wasPresent, ok, e.hasExpired())
		}
		delete(m.entries, key)
	case choice < 9950:
		time.Sleep(time.Millisecond)
	case choice < 9975:
		m.cache.RunMaintenance()
		for key, e := range m.entries {
			if e.hasExpired() {
				m.t.Fatalf("maintenance left the expired key %.40q", key)
			}
		}
	case choice < 9999:
		m.limit = 16*int64(os.Getpagesize()) + m.random.Int64N(m.random.Int64N(4*mib)+1)
		m.cache.SetLimit(m.limit)
	default:
		m.cache.Clear()
		clear(m.entries)
	}
	if resident := m.cache.Stats().Resident; resident > m.limit {
		m.t.Fatalf("%d bytes are resident, above the limit of %d", resident, m.limit)
	}
}

func (m *model) setKey(key string) {
	e, ttl := modelEntry{value: m.chooseValue()}, time.Duration(0)
	if m.random.IntN(3) == 0 {
		ttl = time.Duration(m.random.IntN(100))*time.Millisecond + time.Millisecond/2
		e.deadline = time.Now().Add(ttl)
	}
	err := m.cache.SetWithTTL(key, e.value, ttl)
	if _, isTooLarge := errors.AsType[*cache.TooLargeError](err); isTooLarge && int64(len(key)+len(e.value)) > m.limit/4 {
		delete(m.entries, key)
		return
	}
	requireNoError(m.t, err)
	m.entries[key] = e
	if m.random.IntN(4) == 0 {
		requireValue(m.t, m.cache, key, e.value)
		m.hits++
	}
}

// view writes while the value is pinned, which must leave the value unchanged.
func (m *model) viewKey(key string) {
	found := m.cache.View(key, func(value []byte) {
		m.compareRead(key, value, true)
		expected := bytes.Clone(value)
		m.setKey(key)
		m.setKey(m.chooseKey())
		if !bytes.Equal(value, expected) {
			m.t.Fatalf("the value of %.40q changed during View", key)
		}
	})
	if !found {
		m.compareRead(key, nil, false)
	}
}

func (m *model) compareRead(key string, value []byte, found bool) {
	e, ok := m.entries[key]
	if ok != found || e.hasExpired() || !bytes.Equal(value, e.value) {
		m.t.Fatalf("read %.40q: found %t, %d bytes; the model has %t, %d bytes, expired %t",
			key, found, len(value), ok, len(e.value), e.hasExpired())
	}
	if found {
		m.hits++
	} else {
		m.misses++
	}
}

func (m *model) compareAll() {
	requireNoError(m.t, m.cache.CheckInvariants())
	stats := m.cache.Stats()
	expected := cache.Stats{
		Hits: m.hits, Misses: m.misses, Evictions: m.causeCounts[cache.Evicted], Expirations: m.causeCounts[cache.Expired],
		Entries: len(m.entries), Used: stats.Used, Resident: stats.Resident, Limit: m.limit,
	}
	if stats != expected || m.cache.Len() != len(m.entries) {
		m.t.Fatalf("got %+v and Len %d, expected %+v", stats, m.cache.Len(), expected)
	}
	remaining := maps.Clone(m.entries)
	maps.DeleteFunc(remaining, func(_ string, e modelEntry) bool { return e.hasExpired() })
	for key, value := range m.cache.All() {
		if e, ok := remaining[key]; !ok || !bytes.Equal(e.value, value) {
			m.t.Fatalf("All yielded %.40q with %d bytes; the model has %t, %d bytes", key, len(value), ok, len(e.value))
		}
		delete(remaining, key)
	}
	if len(remaining) > 0 {
		m.t.Fatalf("All omitted %d keys", len(remaining))
	}
}
