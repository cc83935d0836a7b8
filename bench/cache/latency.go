package main

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/offheap/offheap/bench/harness"
)

const (
	tailLatency harness.Metric = "99.9th percentile (µs)"
	maxLatency  harness.Metric = "maximum (µs)"
)

func newLatencyTable() harness.Table {
	t := harness.Table{
		Title: "Cache write latency",
		Note:  "Two goroutines write three times the budget of 128 MiB into an empty cache, in distinct keys. Each time includes one read of the clock.",
		Goals: []harness.Goal{{Metric: tailLatency, Each: harness.AtLeast(1)}, {Metric: maxLatency}},
	}
	for _, valueSize := range []int{128, kib, 8 * kib} {
		t.Rows = append(t.Rows, newRow(fmt.Sprint(valueSize, " B"), func(r *harness.Run, impl implementation) {
			c := config{budget: 128 * mib, entrySize: keySize + valueSize}
			latencies := timeWrites(impl.open(c), newDistinctKeys(3*c.entryCount()), valueSize)
			slices.Sort(latencies)
			r.Report(tailLatency, latencies[len(latencies)*999/1000].Seconds()*1e6)
			r.Report(maxLatency, latencies[len(latencies)-1].Seconds()*1e6)
		}))
	}
	return t
}

func timeWrites(s store, keys keySequence, valueSize int) []time.Duration {
	latencies := slices.Repeat([]time.Duration{-1}, keys.length()) // touches the pages
	var workers sync.WaitGroup
	epoch := time.Now()
	for half := range 2 {
		workers.Go(func() {
			value := make([]byte, valueSize)
			for i := half * len(latencies) / 2; i < (half+1)*len(latencies)/2; i++ {
				start := time.Since(epoch)
				s.set(keys.at(i), value)
				latencies[i] = time.Since(epoch) - start
			}
		})
	}
	workers.Wait()
	return latencies
}
