// Snapshot measures the writing and the analysis of heap snapshots.
//
// It needs Node.js 26 and npm. Its inputs, about 2 GB, stay in the user's cache
// directory under offheap/bench.
package main

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"

	h "github.com/offheap/offheap/bench/harness"
)

func main() { h.Main(newTopTable(), writeTable(), newScalingTable()) }

// buildOffheap builds the offheap command from this tree, once, and returns its path.
var buildOffheap = sync.OnceValue(func() string {
	path := filepath.Join(h.Must(getCacheDirectory()), "offheap.exe")
	h.Check(runCommand(exec.Command("go", "build", "-o", path, "github.com/offheap/offheap/cmd/offheap")))
	return path
})

func newTopTable() h.Table {
	newRow := func(name string, records int) h.Row {
		return h.Row{Name: name, Contenders: []h.Contender{
			h.Command("offheap top", func() *exec.Cmd { return exec.Command(buildOffheap(), "top", ensureNodeSnapshot(records)) }),
			h.Command("memlab", func() *exec.Cmd { return h.Must(newMemlabCommand(ensureNodeSnapshot(records))) }),
		}}
	}
	return h.Table{
		Title: "Reading a Node.js snapshot",
		Note:  "Whole processes. memlab " + memlabVersion + " runs getFullHeapFromFile, and prints nothing.",
		Goals: []h.Goal{{Metric: h.Wall, Each: h.AtLeast(5)}, {Metric: h.PeakRSS, Each: h.AtLeast(3)}},
		Rows:  []h.Row{newRow("40 MB", 50_000), newRow("500 MB", 670_000)},
	}
}

func newScalingTable() h.Table {
	table := h.Table{
		Title: "Ten times the objects",
		Note:  "Whole processes. The files grow by more than ten times, since their numbers get longer.",
		Goals: []h.Goal{{Metric: h.Wall, Each: h.Within(12)}, {Metric: h.PeakRSS, Each: h.Within(12)}},
	}
	for _, t := range topologies {
		for _, args := range [][]string{{"top"}, {"why", "Item"}} {
			newContender := func(n int) h.Contender {
				return h.Command(strconv.Itoa(n), func() *exec.Cmd { return exec.Command(buildOffheap(), append(args, t.ensureSnapshotFile(n))...) })
			}
			table.Rows = append(table.Rows, h.Row{Name: args[0] + ", " + t.name, Contenders: []h.Contender{newContender(5_000_000), newContender(500_000)}})
		}
	}
	return table
}
