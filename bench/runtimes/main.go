// Runtimes runs binary-trees in a collected heap against Go's heap, Boehm's
// collector, Java and .NET, at equal memory.
//
// The last three need cc with libgc's headers, a JDK, and the .NET SDK on PATH.
// A missing one is skipped, with a note in the output. Their programs are
// in testdata, and are built into the user's cache directory.
package main

import (
	"flag"
	"fmt"
	"strings"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/bench/internal/trees"
	"github.com/offheap/offheap/gc"
)

var (
	depth  = flag.Int("depth", 20, "the depth of the long-lived tree")
	capMiB = flag.Int("cap", 128, "the peers' heap cap, in `MiB`; keep it near offheap's peak RSS")
)

const heapCap h.Metric = "heap cap (MiB)"

func main() {
	flag.Parse()
	var note strings.Builder
	fmt.Fprintf(&note, "offheap/gc has its default settings. Each peer has a heap of %d MiB, and may use all of it from the start. "+
		"A peer that cannot finish in that gets the smallest heap in which it can, in steps of %d MiB: the last table shows it. "+
		"Go's cap is GOMEMLIMIT with GOGC=off, which is soft. The times of Boehm, Java and .NET include their start-up.",
		*capMiB, capStep)
	contenders := []h.Contender{
		h.Child("offheap/gc", runInCollectedHeap),
		h.Child("Go's heap", func(r *h.Run) {
			runInGoHeap(r)
			r.Report(heapCap, float64(*capMiB))
		}, "GOGC=off", fmt.Sprintf("GOMEMLIMIT=%dMiB", *capMiB)),
		h.Child("Go's heap, no cap", runInGoHeap).ExcludeFromRatio(),
	}
	for _, p := range peers {
		if p.isInstalled() {
			contenders = append(contenders, p.newContender())
		} else {
			fmt.Fprintf(&note, " %s is skipped: it needs %s.", p.name, p.requirement)
		}
	}
	h.Main(h.Table{
		Title: "Other runtimes",
		Note:  note.String(),
		Goals: []h.Goal{{Metric: h.Wall}, {Metric: h.CPU}, {Metric: h.PeakRSS}, {Metric: heapCap}},
		Rows:  []h.Row{{Name: fmt.Sprint("binary-trees, depth ", *depth), Contenders: contenders}},
	})
}

func runInCollectedHeap(*h.Run) {
	h.Check(h.Must(gc.NewHeap(gc.Options{})).Write(func(s *gc.Scope) error {
		return checkCount(trees.RunInHeap(s, *depth))
	}))
}

func runInGoHeap(*h.Run) { h.Check(checkCount(trees.RunInGo(*depth))) }

// checkCount verifies that a version of the program did the expected work.
func checkCount(got uint64) error {
	countNodes := func(depth int) uint64 { return 2<<depth - 1 }
	expected := countNodes(*depth+1) + countNodes(*depth)
	for d := 4; d <= *depth; d += 4 {
		expected += countNodes(d) << (*depth - d + 4)
	}
	if got != expected {
		return fmt.Errorf("counted %d nodes, expected %d", got, expected)
	}
	return nil
}
