package main

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/tidwall/btree"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

const (
	btreeName = "tidwall/btree"

	bytesPerEntry h.Metric = "bytes per entry"
)

// A keySet generates the keys of a sorted map. Each call of makeKey returns a new copy,
// as a parser would, so that a Go map's memory includes the text of its keys.
type keySet[K cmp.Ordered] struct {
	name    string
	makeKey func(i int) K
	consume func(K) int // reads the key, as the body of a scan would
}

var (
	randomInts    = keySet[int]{"random ints", func(i int) int { return hashIndex(i, math.MaxUint32) }, func(key int) int { return key }}
	ascendingInts = keySet[int]{"ascending ints", func(i int) int { return i }, randomInts.consume}
	randomStrings = keySet[string]{
		"random strings",
		func(i int) string { return fmt.Sprintf("customer/%d/address", hashIndex(i, math.MaxUint32)) },
		func(key string) int { return int(key[len(key)-1]) },
	}
)

func (k keySet[K]) generate(n int) []K {
	keys := make([]K, n)
	for i := range keys {
		keys[i] = k.makeKey(i)
	}
	return keys
}

// newBatchSource returns a function whose calls return different batches of n keys. A branch
// predictor would memorize the comparisons of one small batch that is inserted repeatedly.
func (k keySet[K]) newBatchSource(n int) func() []K {
	const minKeyCount = 100_000
	batches, index := slices.Collect(slices.Chunk(k.generate(max(minKeyCount/n, 1)*n), n)), 0
	return func() []K {
		index++
		return batches[index%len(batches)]
	}
}

func buildSortedMap[K cmp.Ordered](s *gc.Scope, keys []K) gc.Local[gc.SortedMap[K, int]] {
	local := gc.Hold(s, gc.NewSortedMap[K, int](s))
	for i, key := range keys {
		local.Load(s).Set(s, key, i)
		s.Safepoint()
	}
	return local
}

func buildBTree[K cmp.Ordered](keys []K) *btree.Map[K, int] {
	m := new(btree.Map[K, int])
	for i, key := range keys {
		m.Set(key, i)
	}
	return m
}

func newSortedMapTable() h.Table {
	table := h.Table{
		Title: "Sorted maps", Note: "The time is for one entry of n, whose value is an int. Lookups are in random order.",
		Goals: []h.Goal{{Metric: h.NsPerOp, Each: h.AtLeast(1)}},
	}
	for _, op := range slices.Concat(randomInts.listOperations(), ascendingInts.listOperations(), randomStrings.listOperations()) {
		table.Rows = append(table.Rows, op.newRowWithPeer(btreeName, 1000), op.newRowWithPeer(btreeName, scaleDown(1_000_000)))
	}
	return table
}

func (k keySet[K]) listOperations() []operation {
	return []operation{
		{k.name + ", insert", func(s *gc.Scope, _ *gc.Heap, n int) func() {
			nextKeys := k.newBatchSource(n)
			return func() { buildSortedMap(s, nextKeys()).Release(s) }
		}, func(n int) func() {
			nextKeys := k.newBatchSource(n)
			return func() { sink += buildBTree(nextKeys()).Len() }
		}},
		{k.name + ", get", func(s *gc.Scope, _ *gc.Heap, n int) func() {
			local, keys, next := buildSortedMap(s, k.generate(n)), k.generate(n), 0
			return func() {
				m := local.Load(s)
				for end := next + n; next < end; next++ {
					v, _ := m.Get(s, keys[hashIndex(-next, n)])
					sink += v
				}
			}
		}, func(n int) func() {
			m, keys, next := buildBTree(k.generate(n)), k.generate(n), 0
			return func() {
				for end := next + n; next < end; next++ {
					v, _ := m.Get(keys[hashIndex(-next, n)])
					sink += v
				}
			}
		}},
		{k.name + ", scan", func(s *gc.Scope, _ *gc.Heap, n int) func() {
			local := buildSortedMap(s, k.generate(n))
			return func() {
				for key, v := range local.Load(s).All(s) {
					sink += k.consume(key) + v
				}
			}
		}, func(n int) func() {
			m := buildBTree(k.generate(n))
			return func() {
				for key, v := range m.Scan {
					sink += k.consume(key) + v
				}
			}
		}},
	}
}

func newContainerMemoryTable() h.Table {
	return h.Table{
		Title: "Memory of containers", Note: "Live bytes after a full collection, for a million entries of a sorted map, or for each of 100,000 objects.",
		Goals: []h.Goal{{Metric: bytesPerEntry, Each: h.AtLeast(1.5)}},
		Rows: []h.Row{
			randomInts.newMemoryRow(), ascendingInts.newMemoryRow(), randomStrings.newMemoryRow(),
			newObjectMemoryRow("the same keys", func(_, member int) string { return fmt.Sprint("attribute", member) }),
			newObjectMemoryRow("short keys of its own", func(object, member int) string { return fmt.Sprint(4*object + member) }),
		},
	}
}

func (k keySet[K]) newMemoryRow() h.Row {
	n := scaleDown(1_000_000)
	return h.Row{Name: "SortedMap of " + k.name, Contenders: []h.Contender{
		newHeapMemoryContender(n, func(s *gc.Scope) func() { keys := k.generate(n); return func() { buildSortedMap(s, keys) } }),
		newGoMemoryContender(btreeName, n, func() *btree.Map[K, int] { return buildBTree(k.generate(n)) }),
	}}
}

func newObjectMemoryRow(name string, formatKey func(object, member int) string) h.Row {
	const objectCount, memberCount = 100_000, 4
	inHeap := newHeapMemoryContender(objectCount, func(s *gc.Scope) func() {
		objects := gc.Hold(s, gc.MakeSlice[gc.Object](s, objectCount))
		return func() {
			for i := range objectCount {
				object := gc.NewObject(s)
				for member := range memberCount {
					object.Set(s, formatKey(i, member), gc.IntValue(1))
				}
				objects.Load(s).Set(s, i, object)
				s.Safepoint()
			}
		}
	})
	return h.Row{
		Name: "Object of four members with " + name, Contenders: []h.Contender{inHeap},
		Targets: map[h.Metric]h.Target{bytesPerEntry: h.AtMost(128)},
	}
}

// newHeapMemoryContender measures what the function that prepare returns leaves held.
func newHeapMemoryContender(n int, prepare func(*gc.Scope) (build func())) h.Contender {
	return h.Child(offheapName, func(r *h.Run) {
		mustWrite(newHeap(0), func(s *gc.Scope) {
			build := prepare(s)
			before := s.Used()
			build()
			h.Check(s.Collect(gc.Gen2))
			r.Report(bytesPerEntry, float64(s.Used()-before)/float64(n))
		})
	})
}

func newGoMemoryContender[T any](name string, n int, build func() T) h.Contender {
	measureLiveBytes := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	return h.Child(name, func(r *h.Run) {
		before, built := measureLiveBytes(), build()
		r.Report(bytesPerEntry, (measureLiveBytes()-before)/float64(n))
		runtime.KeepAlive(built)
	})
}
