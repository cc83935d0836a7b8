package memstat_test

import (
	"slices"
	"testing"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/registry/registrytest"
	"github.com/offheap/offheap/memstat"
)

func findSample(name string, labels ...string) (memstat.Sample, bool) {
	for _, s := range memstat.Read() {
		if s.Metric.Name == name && slices.Equal(s.Labels, labels) {
			return s, true
		}
	}
	return memstat.Sample{}, false
}

func requireMetric(t *testing.T, expected float64, name string, labels ...string) {
	t.Helper()
	if s, ok := findSample(name, labels...); !ok || s.Value != expected {
		t.Fatalf("%s%q = %v (present: %v), expected %v", name, labels, s.Value, ok, expected)
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHeap(t *testing.T, options offheap.Options) *offheap.Heap {
	t.Helper()
	heap, err := offheap.NewHeap(options)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, heap.Close()) })
	return heap
}

func allocateBlock(t *testing.T, heap *offheap.Heap, size int) []byte {
	t.Helper()
	block, err := heap.Alloc(size, 0)
	requireNoError(t, err)
	return block
}

func TestHeapsOfOneNameProduceOneSeries(t *testing.T) {
	const name = "request \uFFFD"
	allocateBlock(t, newHeap(t, offheap.Options{Name: "request \xff", Limit: 1 << 20}), 1024)
	allocateBlock(t, newHeap(t, offheap.Options{Name: "request \xfe", Limit: 1 << 20}), 64)
	requireMetric(t, 2, "heap.open", "allocator", name)
	requireMetric(t, 1088, "heap.live", "allocator", name)
	requireMetric(t, 2<<20, "heap.limit", "allocator", name)

	newHeap(t, offheap.Options{Name: name})
	newHeap(t, offheap.Options{Name: name, Limit: 1 << 20})
	if s, ok := findSample("heap.limit", "allocator", name); ok {
		t.Errorf("limit = %v, though one heap has none", s.Value)
	}
}

func TestCountersDoNotDecreaseWhenHeapCloses(t *testing.T) {
	name := registrytest.NewName()
	stats := registrytest.NewCollectedStats(name, 3*time.Microsecond, time.Hour)
	closeFirst, closeSecond := registrytest.Register(t, stats), registrytest.Register(t, stats)
	requireMetric(t, 200, "gc.generation.size", name, "gen0")

	closeFirst()
	requireMetric(t, 100, "gc.generation.size", name, "gen0")
	requireMetric(t, 4, "gc.collections", name, "gen0")
	s, _ := findSample("gc.pause", name)
	expected := []memstat.Bucket{{Bound: 1e-6}, {Bound: 2e-6}, {Bound: 4e-6, Count: 2}, {Bound: 8e-6, Count: 2}}
	if s.Count != 4 || !slices.Equal(s.Buckets[:4], expected) || s.Buckets[len(s.Buckets)-1].Count != 2 {
		t.Errorf("pauses = %+v", s)
	}

	closeSecond()
	requireMetric(t, 4, "gc.collections", name, "gen0")
	requireMetric(t, 0, "heap.open", "collected", name)
}

func TestHeapsClosedBetweenScrapesAreCounted(t *testing.T) {
	name := registrytest.NewName()
	var expected int64
	for range 50 {
		heap, err := gc.NewHeap(gc.Options{Name: name})
		requireNoError(t, err)
		requireNoError(t, heap.Collect(gc.Gen0))
		requireNoError(t, heap.Close())
		expected += heap.Stats().Pauses.Count
	}
	if s, _ := findSample("gc.pause", name); s.Count != expected || expected < 50 {
		t.Errorf("the metrics have %d pauses, and the heaps %d", s.Count, expected)
	}
}

func TestCacheMetrics(t *testing.T) {
	name := registrytest.NewName()
	registrytest.Register(t, registrytest.NewCacheStats(name))()
	registrytest.Register(t, registrytest.NewCacheStats(name))
	requireMetric(t, 5, "heap.blocks", "cache", name)
	for metric, expected := range map[string]float64{"cache.hits": 80, "cache.misses": 60, "cache.evictions": 40, "cache.expirations": 20} {
		requireMetric(t, expected, metric, name)
	}
}

func TestNestedHeapsCountOnce(t *testing.T) {
	const size = 1 << 40 // so that the sizes of other heaps are negligible
	registrytest.Register(t, registry.Stats{Kind: registry.Allocator, Resident: size})
	registrytest.Register(t, registry.Stats{Kind: registry.Collected, Resident: size, Nested: true})
	if s, _ := findSample("resident"); int64(s.Value)/size != 1 {
		t.Errorf("resident = %v, expected about %v", s.Value, size)
	}
}
