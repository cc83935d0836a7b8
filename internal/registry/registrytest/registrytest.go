// Package registrytest registers members with known statistics, for tests of
// the registry's readers.
package registrytest

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/internal/registry"
)

// Register adds a member that reports stats, until the test ends or calls unregister.
func Register(t testing.TB, stats registry.Stats) (unregister func()) {
	member := registry.Register(&stats, registry.Hooks[registry.Stats]{
		Stats: func(stats *registry.Stats, _ registry.Detail) registry.Stats { return *stats },
	})
	unregister = func() {
		member.UnregisterWithStats(stats)
		runtime.KeepAlive(&stats)
	}
	t.Cleanup(unregister)
	return unregister
}

// NewName returns a name that no earlier call has returned. The counters of a
// closed member outlive its test, so a repeated test needs a new name.
func NewName() string { return fmt.Sprint("heap", nameCount.Add(1)) }

var nameCount atomic.Int64

// NewCollectedStats describes a collected heap with 100 bytes in gen0, which has
// been collected once for each pause.
func NewCollectedStats(name string, pauses ...time.Duration) registry.Stats {
	stats := registry.Stats{
		Name: name, Kind: registry.Collected, Live: 100, Limit: 1000,
		Generations: []registry.Generation{{Name: "gen0", Bytes: 100, Collections: int64(len(pauses))}},
	}
	for _, d := range pauses {
		stats.Pauses.Observe(d)
	}
	return stats
}

// NewCacheStats describes a cache with 5 entries, 40 hits, 30 misses, 20 evictions
// and 10 expirations.
func NewCacheStats(name string) registry.Stats {
	return registry.Stats{
		Name: name, Kind: registry.Cache, Live: 100, Limit: 1000, Blocks: 5,
		Cache: registry.CacheCounters{Hits: 40, Misses: 30, Evictions: 20, Expirations: 10},
	}
}
