package cache_test

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/vmem"
)

// Small limits make segments and indexes be reused under the lock-free readers.
func TestConcurrentReadersSeeOnlyWholeValues(t *testing.T) {
	operationCount := 60_000
	if testing.Short() {
		operationCount = 5000
	}
	c := newCache(t, cache.Options{Limit: 2 * mib})
	path := filepath.Join(t.TempDir(), "cache")
	check := func(key string, value []byte) {
		if !isSignedValue(key, value) {
			t.Errorf("key %q has a torn or foreign value of %d bytes", key, len(value))
		}
	}
	var workers sync.WaitGroup
	for worker := range uint64(4) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(worker, 3))
			var buffer []byte
			for range operationCount {
				i := random.IntN(1 << random.IntN(13))
				key := formatKey(i)
				var err error
				switch choice := random.IntN(20_000); {
				case choice < 12_000:
					var ok bool
					if buffer, ok = c.Get(buffer[:0], key); ok {
						check(key, buffer)
					}
				case choice < 16_000:
					err = c.Set(key, makeSignedValue(key, random.Uint64(), 4000>>(i%8)))
				case choice < 19_000:
					ttl := time.Duration(random.IntN(3)) * time.Millisecond
					err = c.SetWithTTL(key, makeSignedValue(key, random.Uint64(), random.IntN(4000)), ttl)
				case choice < 19_500:
					c.Delete(key)
				case choice < 19_750:
					c.View(key, func(value []byte) { check(key, value) })
				case choice < 19_950:
					keys := []string{key, formatKey(0), formatKey(i + 1)}
					c.GetBatch(keys, func(i int, value []byte) { check(keys[i], value) })
				case choice < 19_980:
					err = c.Set(key, makeSignedValue(key, random.Uint64(), random.IntN(200*kib)))
				case choice < 19_994:
					c.SetLimit(2*mib + random.Int64N(2*mib))
				case choice < 19_997:
					c.Clear()
				case choice < 19_999:
					for key, value := range c.All() {
						check(key, value)
					}
				default:
					err = c.Save(path)
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
}

func TestConcurrentLargeWritesAllFit(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 4 * mib})
	var workers sync.WaitGroup
	for worker := range 8 {
		workers.Go(func() {
			value, count := make([]byte, mib-20), 20
			if worker%2 == 0 {
				value, count = value[:500], 5000
			}
			for i := range count {
				if err := c.Set(formatKey(i*8+worker), value); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
}

// The Set has passed the old limit's checks, and is delayed in an OS call.
func TestSetLimitEvictsWriteInProgress(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 64 * mib})
	setRange(t, c, 0, 1000, 10) // creates the indexes
	var limitSetter sync.WaitGroup
	var isDelayed atomic.Bool
	defer vmem.InjectFaults(func(operation string) error {
		if operation == "reuse" && !isDelayed.Swap(true) {
			limitSetter.Go(func() { c.SetLimit(mib) })
			time.Sleep(50 * time.Millisecond)
		}
		return nil
	})()
	requireNoError(t, c.Set("large", make([]byte, 8*mib)))
	limitSetter.Wait()
	if stats := c.Stats(); stats.Resident > mib {
		t.Errorf("after SetLimit(%d), got %+v", mib, stats)
	}
}

func TestCloseDuringTraffic(t *testing.T) {
	for range 20 {
		c := newCache(t, cache.Options{Limit: 2 * mib})
		emptySize := c.Stats().Resident
		var started, workers sync.WaitGroup
		for range 3 {
			started.Add(1)
			workers.Go(func() {
				for i := 0; ; i++ {
					key := formatKey(i % 100)
					err := c.Set(key, makeSignedValue(key, uint64(i), 1000))
					if value, ok := c.Get(nil, key); ok && !isSignedValue(key, value) {
						t.Errorf("key %q has a torn or foreign value", key)
					}
					if i == 200 {
						started.Done()
					}
					if errors.Is(err, cache.ErrClosed) {
						return
					}
				}
			})
		}
		started.Wait()
		requireNoError(t, c.Close())
		workers.Wait()
		if stats := c.Stats(); stats.Resident != emptySize || stats.Entries != 0 {
			t.Fatalf("a closed cache has %+v", stats)
		}
	}
}

func TestConcurrentUpdatesAreAtomic(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 2 * mib})
	increment := func(value []byte, _ bool) ([]byte, error) {
		count, _ := binary.Uvarint(value)
		return binary.AppendUvarint(value[:0], count+1), nil
	}
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for range 5000 {
				if err := c.Update("counter", increment); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	requireValue(t, c, "counter", binary.AppendUvarint(nil, 20_000))
}
