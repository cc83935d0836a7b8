package main

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/bench/harness"
)

const (
	hotKeyCount  = 16_000
	coldKeyCount = 4_000_000

	minBudget   = 32 * mib // fastcache's minimum
	sampleCount = 3

	// groupSize is the number of operations between two checks of the clock.
	groupSize = 256

	// claimSize is the number of consecutive requests that a goroutine claims in one batch.
	claimSize = 16 * groupSize
)

var goroutineCounts = []int{1, 2, 16}

// A dataset is the contents of a cache.
type dataset struct {
	keyCount, valueSize int
}

// Four million values of 8 KB would need 32 GB, so that cold set has fewer keys.
var datasets = []dataset{
	{hotKeyCount, 16}, {hotKeyCount, 128}, {hotKeyCount, 8 * kib},
	{coldKeyCount, 16}, {coldKeyCount, 128}, {100_000, 8 * kib},
}

func (d dataset) String() string { return fmt.Sprintf("%d keys, %d B", d.keyCount, d.valueSize) }
func (d dataset) size() int      { return d.keyCount * (keySize + d.valueSize + entryOverhead) }

// newConfig returns a budget that holds the dataset factor times.
func (d dataset) newConfig(factor int) config {
	return config{budget: max(factor*d.size(), minBudget), entrySize: keySize + d.valueSize}
}

// newRequests returns keys that follow Zipf's law for a hot set, and are uniform otherwise.
func (d dataset) newRequests() keySequence {
	if d.keyCount == hotKeyCount {
		zipf := newZipf(d.keyCount)
		return newKeySequence(1<<18, func(int) int { return int(zipf.Uint64()) })
	}
	random := newRandom()
	return newKeySequence(1<<22, func(int) int { return random.IntN(d.keyCount) })
}

// populateStore stores the dataset. A cache that appends every write gets enough passes
// to touch its whole budget, so that no page fault is timed.
func (d dataset) populateStore(s store, impl implementation) {
	keys := newDistinctKeys(d.keyCount)
	passCount := d.newConfig(2).budget / d.size()
	if impl.isOnGoHeap {
		passCount = 1
	}
	for range passCount {
		setAllKeys(s, keys, d.valueSize)
	}
	hitCount := 0
	for i := range 1000 {
		if _, ok := s.get(nil, keys.at(i*d.keyCount/1000)); ok {
			hitCount++
		}
	}
	if hitCount < 950 {
		panic(fmt.Sprintf("%s holds only %d of 1000 sampled keys", impl.name, hitCount))
	}
}

// A worker performs an operation on each key of a group.
type worker func(group keySequence)

// measureOperationTime returns the median wall time per operation, in nanoseconds. Goroutines
// take successive groups of requests, from *position on.
func measureOperationTime(goroutineCount int, requests keySequence, position *atomic.Int64, newWorker func() worker) float64 {
	samples := make([]float64, sampleCount)
	for i := range samples {
		var operationCount atomic.Int64
		var workers sync.WaitGroup
		start := time.Now()
		for range goroutineCount {
			workers.Go(func() {
				work, count, next := newWorker(), 0, 0
				for ; time.Since(start) < *interval; count += groupSize {
					if count%claimSize == 0 {
						next = int(position.Add(1)) % (requests.length() / claimSize) * claimSize
					}
					work(requests.slice(next, next+groupSize))
					next += groupSize
				}
				operationCount.Add(int64(count))
			})
		}
		workers.Wait()
		samples[i] = float64(time.Since(start)) / float64(operationCount.Load())
	}
	slices.Sort(samples)
	return samples[sampleCount/2]
}

func formatThroughputMetric(goroutineCount int) harness.Metric {
	return harness.Metric(fmt.Sprintf("ns/op, goroutines: %d", goroutineCount))
}

// reportThroughput measures with each number of goroutines, after one run that
// warms up. It starts at request number skippedCount.
func reportThroughput(r *harness.Run, requests keySequence, skippedCount int, newWorker func() worker) {
	var position atomic.Int64
	position.Store(int64(skippedCount / claimSize))
	runtime.GC()
	measureOperationTime(2, requests, &position, newWorker)

	var before, after runtime.MemStats
	work, group := newWorker(), requests.slice(0, claimSize)
	runtime.ReadMemStats(&before)
	work(group)
	runtime.ReadMemStats(&after)
	r.Report(harness.AllocsPerOp, float64((after.Mallocs-before.Mallocs)*100/claimSize)/100) // rounded down to hundredths

	for _, count := range goroutineCounts {
		r.Report(formatThroughputMetric(count), measureOperationTime(count, requests, &position, newWorker))
	}
}

// newMixedWorker writes writesPerFour of every four keys, and reads the others.
func newMixedWorker(s store, valueSize, writesPerFour int) func() worker {
	return func() worker {
		// The capacity keeps the buffers of two goroutines out of one cache line.
		value, buffer := make([]byte, valueSize), make([]byte, 0, valueSize+256)
		return func(group keySequence) {
			for i := range group.length() {
				if i%4 < writesPerFour {
					s.set(group.at(i), value)
				} else {
					s.get(buffer, group.at(i))
				}
			}
		}
	}
}

func newThroughputGoals(each, mean harness.Target) (goals []harness.Goal) {
	for _, count := range goroutineCounts {
		goals = append(goals, harness.Goal{Metric: formatThroughputMetric(count), Each: each, Mean: mean})
	}
	return goals
}

func newThroughputTable() harness.Table {
	t := harness.Table{
		Title: "Cache throughput",
		Note: "Wall time per operation over all goroutines, with 16-byte keys. The 16,000 keys follow Zipf's law, and the others are uniform. " +
			"A read copies the value out, and a write copies it in. Reads and 25% writes have a budget of twice the data. " +
			"Writes with eviction store absent keys in a full cache with the budget of the data. No budget is below 32 MiB. " +
			"Ristretto drops writes when its buffer is full. The ratio is to the fastest of all five peers.",
		Goals: append(newThroughputGoals(harness.AtLeast(1), harness.AtLeast(2)),
			harness.Goal{Metric: harness.AllocsPerOp, Each: harness.AtMost(0)}),
	}
	for writesPerFour, name := range []string{"reads", "25% writes"} {
		for _, d := range datasets {
			t.Rows = append(t.Rows, newRow(name+", "+d.String(), func(r *harness.Run, impl implementation) {
				s := impl.open(d.newConfig(2))
				d.populateStore(s, impl)
				reportThroughput(r, d.newRequests(), 0, newMixedWorker(s, d.valueSize, writesPerFour))
			}))
		}
	}
	for _, d := range datasets {
		t.Rows = append(t.Rows, newRow("writes with eviction, "+d.String(), func(r *harness.Run, impl implementation) {
			c := d.newConfig(1)
			s, keys, filledCount := impl.open(c), newDistinctKeys(max(3*c.entryCount(), 1<<20)), c.entryCount()*5/4
			setAllKeys(s, keys.slice(0, filledCount), d.valueSize)
			reportThroughput(r, keys, filledCount, newMixedWorker(s, d.valueSize, 4))
		}))
	}
	return t
}

func newViewTable() harness.Table {
	t := harness.Table{
		Title: "Cache reads without a copy",
		Note:  "View, freecache's GetFn, and the plain reads of ristretto and otter. Each reads the value's last byte.",
		Goals: newThroughputGoals(harness.Target{}, harness.Target{}),
	}
	for _, d := range []dataset{datasets[2], datasets[5]} {
		t.Rows = append(t.Rows, newRow(d.String(), func(r *harness.Run, impl implementation) {
			s := impl.open(d.newConfig(2))
			if s.view == nil {
				return
			}
			d.populateStore(s, impl)
			use := func(value []byte) {
				if value[len(value)-1] != 0 {
					panic("wrong value")
				}
			}
			reportThroughput(r, d.newRequests(), 0, func() worker {
				return func(group keySequence) {
					for i := range group.length() {
						s.view(group.at(i), use)
					}
				}
			})
		}))
	}
	return t
}

func newBatchTable() harness.Table {
	t := harness.Table{
		Title: "Cache batch reads",
		Note:  "GetBatch of 256 uniform keys, compared with each peer's loop of reads. Wall time per key.",
		Goals: newThroughputGoals(harness.AtLeast(3), harness.Target{})[:2],
	}
	for _, d := range datasets[3:5] {
		row := newRow(d.String(), func(r *harness.Run, impl implementation) {
			s := impl.open(d.newConfig(2))
			d.populateStore(s, impl)
			reportThroughput(r, d.newRequests(), 0, newMixedWorker(s, d.valueSize, 0))
		})
		row.Contenders[0] = harness.Child(implementations[0].name, func(r *harness.Run) { measureGetBatch(r, d) })
		t.Rows = append(t.Rows, row)
	}
	return t
}

func measureGetBatch(r *harness.Run, d dataset) {
	c := newCache(d.newConfig(2))
	d.populateStore(adaptOffheap(c), implementations[0])
	reportThroughput(r, d.newRequests(), 0, func() worker {
		var keys []string
		return func(group keySequence) {
			keys = keys[:0]
			for i := range group.length() {
				keys = append(keys, group.at(i))
			}
			if c.GetBatch(keys, func(int, []byte) {}) != len(keys) {
				panic("GetBatch missed a key")
			}
		}
	})
}
