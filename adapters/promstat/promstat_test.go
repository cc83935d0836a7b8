package promstat_test

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"

	"github.com/offheap/offheap/adapters/promstat"
	"github.com/offheap/offheap/internal/registry/registrytest"
	"github.com/offheap/offheap/memstat"
)

func TestEveryMetricFollowsTheConventions(t *testing.T) {
	name := registrytest.NewName()
	registrytest.Register(t, registrytest.NewCacheStats(name))
	registrytest.Register(t, registrytest.NewCollectedStats(name+" \"b\"\n\xff", 3*time.Microsecond, time.Minute))
	budget, err := memstat.SetBudget(1 << 40)
	if err != nil {
		t.Fatal(err)
	}
	defer budget.Stop()

	c := promstat.NewCollector()
	if problems, err := testutil.CollectAndLint(c); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
	text, err := testutil.CollectAndFormat(c, expfmt.TypeTextPlain, "offheap_gc_pause_seconds", "offheap_gc_collections_total",
		"offheap_cache_hits_total", "offheap_cache_misses_total", "offheap_cache_evictions_total", "offheap_cache_expirations_total")
	if err != nil {
		t.Fatal(err)
	}
	heap := `heap="` + name + ` \"b\"\n` + "\uFFFD" + `"`
	for _, expected := range []string{
		`offheap_gc_collections_total{generation="gen0",` + heap + `} 2`,
		`offheap_gc_pause_seconds_bucket{` + heap + `,le="2e-06"} 0`,
		`offheap_gc_pause_seconds_bucket{` + heap + `,le="4e-06"} 1`,
		`offheap_gc_pause_seconds_bucket{` + heap + `,le="+Inf"} 2`,
		`offheap_gc_pause_seconds_sum{` + heap + `} 60.000003`,
		`offheap_cache_hits_total{heap="` + name + `"} 40`,
		`offheap_cache_misses_total{heap="` + name + `"} 30`,
		`offheap_cache_evictions_total{heap="` + name + `"} 20`,
		`offheap_cache_expirations_total{heap="` + name + `"} 10`,
	} {
		if !strings.Contains(string(text), expected+"\n") {
			t.Errorf("%s is missing from:\n%s", expected, text)
		}
	}
}
