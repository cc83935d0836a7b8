package quota_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/quota"
)

func newShard(c *quota.Counter) *quota.Shard {
	s := new(quota.Shard)
	c.Register(s)
	return s
}

// addToCounter adds n as a heap does: through the shard if possible.
func addToCounter(c *quota.Counter, s *quota.Shard, n int64) bool {
	if s.TryAdd(n) {
		return true
	}
	_, _, ok := c.Add(s, n)
	return ok
}

func TestCounterMatchesAnInteger(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var counter quota.Counter
		var used, limit int64
		shards := []*quota.Shard{newShard(&counter)}
		drawShardIndex := func(t *rapid.T) int { return rapid.IntRange(0, len(shards)-1).Draw(t, "shard") }
		t.Repeat(map[string]func(*rapid.T){
			"Add": func(t *rapid.T) {
				n := rapid.OneOf(rapid.Int64Range(1, 5000), rapid.Just(max(limit-used, 1))).Draw(t, "n")
				ok := addToCounter(&counter, shards[drawShardIndex(t)], n)
				if ok != (limit == 0 || used+n <= limit) {
					t.Fatalf("adding %d to %d under a limit of %d returned %t", n, used, limit, ok)
				}
				if ok {
					used += n
				}
			},
			"Subtract": func(t *rapid.T) {
				n := rapid.Int64Range(0, used).Draw(t, "n")
				shards[drawShardIndex(t)].Subtract(n)
				used -= n
			},
			"SetLimit": func(t *rapid.T) {
				limit = rapid.OneOf(rapid.Just[int64](0), rapid.Int64Range(used/2, used+20_000)).Draw(t, "limit")
				counter.SetLimit(limit)
			},
			"Register": func(*rapid.T) { shards = append(shards, newShard(&counter)) },
			"Replace a shard": func(t *rapid.T) {
				i := drawShardIndex(t)
				counter.Unregister(shards[i])
				shards = append(slices.Delete(shards, i, i+1), newShard(&counter))
			},
			"Reset": func(*rapid.T) {
				counter.Reset()
				used = 0
			},
			"": func(t *rapid.T) {
				if counter.Used() != used || counter.Limit() != limit {
					t.Fatalf("Used = %d and Limit = %d, expected %d and %d", counter.Used(), counter.Limit(), used, limit)
				}
			},
		})
	})
}

func TestConcurrentShardsReachExactlyTheLimit(t *testing.T) {
	const limit = 200_000
	var counter quota.Counter
	counter.SetLimit(limit)
	var total atomic.Int64
	var wg sync.WaitGroup
	for range 8 {
		shard := newShard(&counter)
		wg.Go(func() {
			for addToCounter(&counter, shard, 1) {
				total.Add(1)
			}
		})
	}
	wg.Wait()
	if total.Load() != limit || counter.Used() != limit {
		t.Errorf("%d additions succeeded and Used = %d, expected %d", total.Load(), counter.Used(), limit)
	}
}
