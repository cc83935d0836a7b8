package main

import (
	"bytes"
	"context"
	"time"
	"unsafe"

	"github.com/VictoriaMetrics/fastcache"
	"github.com/allegro/bigcache/v3"
	"github.com/coocood/freecache"
	"github.com/dgraph-io/ristretto/v2"
	"github.com/maypok86/otter/v2"

	"github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/cache"
)

// A store adapts one cache to a common interface. A peer's set may drop an entry
// that it cannot hold, and may retain the key.
type store struct {
	get func(dst []byte, key string) ([]byte, bool) // appends the value to dst
	set func(key string, value []byte)

	view  func(key string, use func([]byte)) bool // without a copy; nil if there is none
	flush func()                                  // waits for asynchronous writes; nil if there are none
}

// A config sizes a store.
type config struct {
	budget    int // bytes
	entrySize int // the expected length of a key plus its value
	ttl       time.Duration
}

// entryOverhead is what the caches on Go's heap are charged in addition to the key and
// the value, so that a budget gives them as many entries as it gives the others.
const entryOverhead = 24

func (c config) entryCount() int { return c.budget/(c.entrySize+entryOverhead) + 1 }

// An implementation opens stores.
type implementation struct {
	name       string
	open       func(config) store
	isOnGoHeap bool // with an object for each entry
}

var implementations = []implementation{
	{"offheap", openOffheap, false},
	{"fastcache", openFastcache, false},
	{"freecache", openFreecache, false},
	{"bigcache", openBigcache, false},
	{"ristretto", openRistretto, true},
	{"otter", openOtter, true},
}

// newRow returns a row in which every implementation runs job.
func newRow(name string, job func(*harness.Run, implementation)) harness.Row {
	row := harness.Row{Name: name}
	for _, impl := range implementations {
		row.Contenders = append(row.Contenders, harness.Child(impl.name, func(r *harness.Run) { job(r, impl) }))
	}
	return row
}

// asBytes avoids a copy for the peers with []byte keys. None modifies a key.
func asBytes(key string) []byte { return unsafe.Slice(unsafe.StringData(key), len(key)) }

func newCache(c config) *cache.Cache {
	return harness.Must(cache.New(cache.Options{Limit: int64(c.budget), TTL: c.ttl}))
}

func adaptOffheap(c *cache.Cache) store {
	return store{
		get:  func(dst []byte, key string) ([]byte, bool) { return c.Get(dst, key) },
		set:  func(key string, value []byte) { harness.Check(c.Set(key, value)) },
		view: c.View,
	}
}

func openOffheap(c config) store { return adaptOffheap(newCache(c)) }

func adaptFastcache(c *fastcache.Cache) store {
	const maxSmallValueSize = 63 * kib
	return store{
		get: func(dst []byte, key string) ([]byte, bool) { return c.HasGet(dst, asBytes(key)) },
		set: func(key string, value []byte) {
			if len(value) > maxSmallValueSize {
				c.SetBig(asBytes(key), value) // only in the table of peak RSS, which does not read
			} else {
				c.Set(asBytes(key), value)
			}
		},
	}
}

func openFastcache(c config) store { return adaptFastcache(fastcache.New(c.budget)) }

func openFreecache(c config) store {
	peer := freecache.NewCache(c.budget)
	return store{
		get: func(dst []byte, key string) ([]byte, bool) {
			value, err := peer.GetWithBuf(asBytes(key), dst[:cap(dst)]) // dst is always empty
			if err != nil {
				return dst, false
			}
			return value, true
		},
		set: func(key string, value []byte) { _ = peer.Set(asBytes(key), value, int(c.ttl.Seconds())) },
		view: func(key string, use func([]byte)) bool {
			return peer.GetFn(asBytes(key), func(value []byte) error { use(value); return nil }) == nil
		},
	}
}

func openBigcache(c config) store {
	peer := harness.Must(bigcache.New(context.Background(), bigcache.Config{
		Shards: 256, LifeWindow: 24 * time.Hour, HardMaxCacheSize: max(c.budget/mib, 1),
		MaxEntriesInWindow: c.entryCount(), MaxEntrySize: c.entrySize + entryOverhead,
	}))
	return store{
		get: func(dst []byte, key string) ([]byte, bool) {
			value, err := peer.Get(key) // already a copy
			if err != nil {
				return dst, false
			}
			return value, true
		},
		set: func(key string, value []byte) { _ = peer.Set(key, value) },
	}
}

// adaptGoHeap completes a store whose get returns the stored slice.
func adaptGoHeap(s store, get func(string) ([]byte, bool)) store {
	s.get = func(dst []byte, key string) ([]byte, bool) {
		value, ok := get(key)
		return append(dst, value...), ok
	}
	s.view = func(key string, use func([]byte)) bool {
		value, ok := get(key)
		if ok {
			use(value)
		}
		return ok
	}
	return s
}

func openRistretto(c config) store {
	peer := harness.Must(ristretto.NewCache(&ristretto.Config[string, []byte]{
		NumCounters: 10 * int64(c.entryCount()), MaxCost: int64(c.budget), BufferItems: 64, IgnoreInternalCost: true,
	}))
	set := func(key string, value []byte) {
		peer.SetWithTTL(key, bytes.Clone(value), int64(len(key)+len(value)+entryOverhead), c.ttl)
	}
	return adaptGoHeap(store{set: set, flush: peer.Wait}, peer.Get)
}

func openOtter(c config) store {
	options := &otter.Options[string, []byte]{
		MaximumWeight: uint64(c.budget),
		Weigher:       func(key string, value []byte) uint32 { return uint32(len(key) + len(value) + entryOverhead) },
	}
	if c.ttl > 0 {
		options.ExpiryCalculator = otter.ExpiryWriting[string, []byte](c.ttl)
	}
	peer := otter.Must(options)
	set := func(key string, value []byte) { peer.Set(key, bytes.Clone(value)) }
	return adaptGoHeap(store{set: set, flush: peer.CleanUp}, peer.GetIfPresent)
}
