package expvarstat_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/adapters/expvarstat"
	"github.com/offheap/offheap/internal/registry/registrytest"
)

func TestLabelsAreNestedAndEscaped(t *testing.T) {
	name := registrytest.NewName()
	registrytest.Register(t, registrytest.NewCollectedStats(`"<a>"`+name, time.Microsecond, time.Minute))
	got := expvarstat.Var().String()
	for _, expected := range []string{
		`"\"\u003ca\u003e\"` + name + `":{"gen0":2}}`,
		`"GCCollections":{`, `"GCPauseSeconds":{`,
		`"\"\u003ca\u003e\"` + name + `":{"Buckets":[{"Bound":0.000001,"Count":1},`,
		`"Count":2,"Sum":60.000001}`,
	} {
		if !strings.Contains(got, expected) {
			t.Errorf("%s is missing from %s", expected, got)
		}
	}
}

func TestCacheCounters(t *testing.T) {
	name := registrytest.NewName()
	registrytest.Register(t, registrytest.NewCacheStats(name))
	var got struct{ CacheHits, CacheMisses, CacheEvictions, CacheExpirations map[string]int }
	if err := json.Unmarshal([]byte(expvarstat.Var().String()), &got); err != nil {
		t.Fatal(err)
	}
	if got.CacheHits[name] != 40 || got.CacheMisses[name] != 30 || got.CacheEvictions[name] != 20 || got.CacheExpirations[name] != 10 {
		t.Errorf("counters = %v", got)
	}
}
