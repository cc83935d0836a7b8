package cache_test

import (
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/vmem"
)

// newResidentMeter returns a function that queries the OS for how much of the memory of
// the cache with the given name is resident. The result is 0 except on Linux
// with 4 KiB pages: an emulator of larger pages reports the host's.
func newResidentMeter(t *testing.T, name string) func() int64 {
	if vmem.PageSize() != 4*kib {
		return func() int64 { return 0 }
	}
	for _, source := range registry.All() {
		if source.Stats(registry.Totals).Name == name {
			return func() (bytes int64) {
				for _, r := range source.Ranges() {
					bytes += int64(vmem.ResidentBytes(r.Start, r.Size))
				}
				return bytes
			}
		}
	}
	t.Fatalf("no cache is named %q", name)
	return nil
}

func TestResidentSizeStaysWithinLimitAsSizesShift(t *testing.T) {
	const limit = 12 * mib
	c := newCache(t, cache.Options{Name: t.Name(), Limit: limit})
	measureResident := newResidentMeter(t, t.Name())
	next := 0
	for _, valueSize := range []int{100, mib, 3000, 40 * kib, 3*mib - 20, 300} {
		for range 6 {
			count := max(limit/4/(valueSize+20), 1)
			setRange(t, c, next, next+count, valueSize)
			next += count
			if resident := max(measureResident(), c.Stats().Resident); resident > limit {
				t.Fatalf("%d bytes are resident with values of %d bytes", resident, valueSize)
			}
		}
		var dataSize int
		for key, value := range c.All() {
			dataSize += len(key) + len(value)
		}
		if dataSize < limit*6/10 {
			t.Errorf("the cache holds only %d bytes of data with values of %d bytes", dataSize, valueSize)
		}
	}
}

func TestSegmentFitsValuesOfOneKiB(t *testing.T) {
	if vmem.PageSize() != 4*kib {
		t.Skip("the bound assumes pages of 4 KiB")
	}
	const entrySize, maxOverhead = 4 + 16 + kib, 2 // a header, a key and a value
	size := cache.FitSegmentSize(64*entrySize, entrySize)
	if overhead := size/(size/entrySize) - entrySize; overhead > maxOverhead {
		t.Errorf("a segment of %d bytes adds %d bytes to each entry, expected at most %d", size, overhead, maxOverhead)
	}
}

func TestMemoryReturnsToOS(t *testing.T) {
	const entryCount = 12_000
	for name, test := range map[string]struct {
		release     func(*cache.Cache)
		maxResident int64
	}{
		"Clear":    {(*cache.Cache).Clear, 32 * kib},
		"Close":    {func(c *cache.Cache) { _ = c.Close() }, 32 * kib},
		"SetLimit": {func(c *cache.Cache) { c.SetLimit(2 * mib) }, 2 * mib},
		"expiry":   {func(*cache.Cache) { time.Sleep(time.Minute + time.Second) }, 32 * kib},
		"Delete": {func(c *cache.Cache) {
			for i := range entryCount {
				if i%10 != 0 {
					c.Delete(formatKey(i))
				}
			}
			time.Sleep(time.Second)
		}, 4 * mib},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newCache(t, cache.Options{Name: t.Name(), Limit: 32 * mib, TTL: time.Minute})
				measureResident := newResidentMeter(t, t.Name())
				if resident := c.Stats().Resident; resident > 32*kib {
					t.Errorf("an empty cache has %d bytes resident", resident)
				}
				setRange(t, c, 0, entryCount, 1000)
				test.release(c)
				if resident := max(measureResident(), c.Stats().Resident); resident > test.maxResident {
					t.Errorf("%d bytes are resident, expected at most %d", resident, test.maxResident)
				}
			})
		})
	}
}

func TestUnreachableCacheIsUnmapped(t *testing.T) {
	runtime.GC() // starts the cleanups of earlier tests' caches
	unmapped := make(chan struct{}, 1)
	defer vmem.InjectFaults(func(operation string) error {
		if operation == "unmap" {
			select {
			case unmapped <- struct{}{}:
			default:
			}
		}
		return nil
	})()
	c, err := cache.New(cache.Options{Name: t.Name(), Limit: 4 * mib})
	requireNoError(t, err)
	requireNoError(t, c.Set("key", nil))
	isRegistered := func() bool {
		for _, source := range registry.All() {
			if source.Stats(registry.Totals).Name == t.Name() {
				return true
			}
		}
		return false
	}
	for range 100 {
		runtime.GC()
		if !isRegistered() {
			<-unmapped
			return
		}
	}
	t.Error("the cache is still reachable")
}

func TestSetReportsMappingFailure(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 4 * mib})
	requireNoError(t, c.Set("key", []byte("old")))
	errInjected := errors.New("injected failure")
	restore := vmem.InjectFaults(func(string) error { return errInjected })
	err := c.Set("key", make([]byte, 500*kib))
	restore()
	requireErrorIs(t, err, cache.ErrOutOfMemory)
	requireErrorIs(t, err, errInjected)
	requireAbsent(t, c, "key")
	setRange(t, c, 0, 20, 500*kib)
}
