// Gc compares programs in a collected heap with the same programs on Go's heap.
//
// To profile one program:
//
//	go run ./bench gc -run 'Collector/LRU' -only offheap -rounds 1 -cpuprofile cpu.pprof
package main

import (
	"time"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

// mutatorTime is wall time minus the collected heap's pauses. Go's heap reports its
// whole wall time, so the ratio is the one that a collector with no cost would give.
const mutatorTime h.Metric = "mutator time (ms)"

type namedProgram struct {
	name string
	program
}

var (
	// generalPrograms are the programs over which geometric means are taken.
	generalPrograms = []namedProgram{
		{"binary-trees", singleScope{binaryTrees{depth: 18}}},
		{"GCBench", singleScope{gcBench{depth: 16}}},
		{"persistent map", singleScope{persistentMap{keyCount: 200_000, updateCount: 400_000}}},
		{"JSON documents", singleScope{documents{count: 20_000, retainedCount: 64}}},
		{"LRU cache", singleScope{lruCache{capacity: 300_000, requestCount: 2_000_000}}},
		{"random graph", singleScope{randomGraph{nodeCount: 500_000, replacementCount: 3_000_000}}},
		{"index", wordIndex{}},
	}

	// In longLivedPrograms nearly every object survives the young generations.
	longLivedPrograms = []namedProgram{
		{"linked queue", singleScope{linkedQueue{length: 2_000_000, pushCount: 9_000_000}}},
		{"blob store", singleScope{blobStore{blobCount: 25_000, writeCount: 250_000}}},
	}

	walkPrograms = []namedProgram{
		{"walk, 1,000 nodes", singleScope{randomWalk{nodeCount: 1000, stepCount: 50_000_000}}},
		{"walk, 100,000 nodes", singleScope{randomWalk{nodeCount: 100_000, stepCount: 4_000_000}}},
		{"walk, 4,000,000 nodes", singleScope{randomWalk{nodeCount: 4_000_000, stepCount: 2_000_000}}},
	}
)

func main() {
	const oneCore = "GOMAXPROCS=1"
	noSlower := h.AtLeast(1)
	h.Main(
		h.Table{
			Title: "Collector",
			Note: "Each program runs in a new process with default settings. A test checks that its two versions compute the same checksum. " +
				"Mutator time is wall time minus the collected heap's pauses, compared with the whole wall time on Go's heap.",
			Goals: []h.Goal{
				{Metric: h.Wall, Each: noSlower, Mean: h.AtLeast(1.7)},
				{Metric: h.CPU, Each: noSlower, Mean: h.AtLeast(2.1)},
				{Metric: h.PeakRSS, Mean: h.AtLeast(1)},
				{Metric: mutatorTime},
			},
			Rows: newRows(generalPrograms),
		},
		h.Table{
			Title: "Collector, long-lived objects",
			Note:  "Nearly every object survives the young generations.",
			Goals: []h.Goal{{Metric: h.Wall, Each: noSlower}, {Metric: h.CPU, Each: noSlower}, {Metric: h.PeakRSS}, {Metric: mutatorTime}},
			Rows:  newRows(longLivedPrograms),
		},
		h.Table{
			Title: "One core",
			Note:  "Both versions run with " + oneCore + ".",
			Goals: []h.Goal{{Metric: h.Wall, Each: noSlower, Mean: h.AtLeast(2)}},
			Rows:  newRows(generalPrograms, oneCore),
		},
		h.Table{
			Title: "One core, long-lived objects",
			Goals: []h.Goal{{Metric: h.Wall, Each: noSlower}},
			Rows:  newRows(longLivedPrograms, oneCore),
		},
		h.Table{
			Title: "No allocation",
			Note:  "A random walk that redirects an edge at every eighth step.",
			Goals: []h.Goal{{Metric: h.Wall, Each: h.Within(1.5)}},
			Rows:  newRows(walkPrograms),
		},
	)
}

// newRows returns a row for each program. Both versions run with env (KEY=VALUE) set.
func newRows(programs []namedProgram, env ...string) []h.Row {
	rows := make([]h.Row, len(programs))
	for i, p := range programs {
		rows[i] = h.Row{Name: p.name, Contenders: []h.Contender{
			h.Child("offheap/gc", func(r *h.Run) {
				start := time.Now()
				heap := h.Must(gc.NewHeap(gc.Options{}))
				p.runInHeap(heap, r)
				reportMutatorTime(r, time.Since(start)-heap.Stats().Pauses.Total)
			}, env...),
			h.Child("Go's heap", func(r *h.Run) {
				start := time.Now()
				p.runInGo(r)
				reportMutatorTime(r, time.Since(start))
			}, env...),
		}}
	}
	return rows
}

func reportMutatorTime(r *h.Run, d time.Duration) { r.Report(mutatorTime, d.Seconds()*1e3) }
