package otelstat_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/offheap/offheap/adapters/otelstat"
	"github.com/offheap/offheap/internal/registry/registrytest"
)

func formatLines[N int64 | float64](m metricdata.Metrics) (lines []string) {
	sum, _ := m.Data.(metricdata.Sum[N])
	for _, p := range sum.DataPoints {
		labels := p.Attributes.Encoded(attribute.DefaultEncoder())
		lines = append(lines, fmt.Sprintf("%s{%s} %v %s monotonic=%v", m.Name, labels, p.Value, m.Unit, sum.IsMonotonic))
	}
	return lines
}

func TestObservesUntilUnregistered(t *testing.T) {
	reader := metric.NewManualReader()
	collectLines := func() (lines []string) {
		var data metricdata.ResourceMetrics
		if err := reader.Collect(t.Context(), &data); err != nil {
			t.Fatal(err)
		}
		for _, scope := range data.ScopeMetrics {
			for _, m := range scope.Metrics {
				lines = slices.Concat(lines, formatLines[int64](m), formatLines[float64](m))
			}
		}
		return lines
	}
	registration, err := otelstat.Register(metric.NewMeterProvider(metric.WithReader(reader)))
	if err != nil {
		t.Fatal(err)
	}
	name := registrytest.NewName()
	cache := registrytest.NewCacheStats(name)
	cache.Limit = math.MaxInt64
	registrytest.Register(t, cache)
	registrytest.Register(t, registrytest.NewCollectedStats(name, 3*time.Microsecond, time.Minute))

	got := collectLines()
	for _, expected := range []string{
		"offheap.heap.live{offheap.heap.kind=collected,offheap.heap.name=NAME} 100 By monotonic=false",
		"offheap.gc.collections{offheap.gc.generation=gen0,offheap.heap.name=NAME} 2 {count} monotonic=true",
		"offheap.gc.pause.count{offheap.heap.name=NAME} 2 {count} monotonic=true",
		"offheap.gc.pause.time{offheap.heap.name=NAME} 60.000003 s monotonic=true",
		"offheap.gc.pause.bucket{le=4e-06,offheap.heap.name=NAME} 1 {count} monotonic=true",
		"offheap.gc.pause.bucket{le=+Inf,offheap.heap.name=NAME} 2 {count} monotonic=true",
		"offheap.cache.hits{offheap.heap.name=NAME} 40 {count} monotonic=true",
		"offheap.cache.misses{offheap.heap.name=NAME} 30 {count} monotonic=true",
		"offheap.cache.evictions{offheap.heap.name=NAME} 20 {count} monotonic=true",
		"offheap.cache.expirations{offheap.heap.name=NAME} 10 {count} monotonic=true",
		"offheap.heap.limit{offheap.heap.kind=cache,offheap.heap.name=NAME} 9223372036854775807 By monotonic=false",
	} {
		if !slices.Contains(got, strings.ReplaceAll(expected, "NAME", name)) {
			t.Errorf("%s is missing from:\n%s", expected, strings.Join(got, "\n"))
		}
	}

	if err := registration.Unregister(); err != nil {
		t.Fatal(err)
	}
	if got := collectLines(); len(got) > 0 {
		t.Errorf("after Unregister: %q", got)
	}
}
