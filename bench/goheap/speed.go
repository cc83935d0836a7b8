package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/goheap"
)

const gigabyte = 1_000_000_000

// dumpShape builds a heap and dumps it. It reports the dump's duration as its wall time, and the
// dump's size as its peak RSS.
func dumpShape(name, size, path string) {
	debug.SetGCPercent(-1)
	shapes[slices.IndexFunc(shapes, func(s shape) bool { return s.name == name })].build(h.Must(strconv.Atoi(size)))
	result := writeDump(path)
	fmt.Printf("measurement: %g %s\nmeasurement: %g %s\n", result.duration.Seconds()*1e3, h.Wall, float64(result.fileSize)/(1<<20), h.PeakRSS)
}

func (s shape) newDumpCommand(size int, path string) *exec.Cmd {
	_ = os.Remove(path) // the dump must not be timed while truncating an earlier one
	command := exec.Command(findOwnExecutable(), strconv.Itoa(size), path)
	command.Env = append(os.Environ(), shapeEnv+"="+s.name)
	return command
}

// ensureDump returns the path of a dump of s.
func (s shape) ensureDump(size int) string {
	path := getPath(fmt.Sprint(s.name, size))
	if _, err := os.Stat(path); err != nil {
		h.Check(s.newDumpCommand(size, path).Run())
	}
	return path
}

func newSpeedTable() h.Table {
	table := h.Table{
		Title: "top on a 1 GB heap",
		Note:  "top is a whole process. For the dump, the time is that of WriteHeapDump alone, and the memory is the file's size.",
		Goals: []h.Goal{{Metric: h.Wall, Each: h.Within(5)}, {Metric: h.PeakRSS, Each: h.Within(1)}},
	}
	for _, s := range shapes {
		table.Rows = append(table.Rows, h.Row{Name: s.name, Contenders: []h.Contender{
			h.Command("offheap top", func() *exec.Cmd { return newCommand(s.ensureDump(gigabyte), "top") }),
			h.Command("the dump", func() *exec.Cmd { return s.newDumpCommand(gigabyte, getPath("timed.dump")) }),
		}})
	}
	return table
}

func newScalingTable() h.Table {
	table := h.Table{
		Title: "Ten times the objects",
		Note:  "Whole processes.",
		Goals: []h.Goal{{Metric: h.Wall, Each: h.Within(12)}, {Metric: h.PeakRSS, Each: h.Within(12)}},
	}
	for _, s := range shapes {
		for _, arguments := range [][]string{{"top"}, {"why", s.targetType}} {
			newContender := func(name string, size int) h.Contender {
				return h.Command(name, func() *exec.Cmd { return newCommand(s.ensureDump(size), arguments...) })
			}
			table.Rows = append(table.Rows, h.Row{
				Name:       arguments[0] + ", " + s.name,
				Contenders: []h.Contender{newContender("1 GB", gigabyte), newContender("100 MB", gigabyte/10)},
			})
		}
	}
	return table
}

func newSnapshotTable() h.Table {
	const allocated h.Metric = "allocated on Go's heap (MiB)"
	table := h.Table{
		Title: "WriteSnapshot",
		Note:  "The sessions, written to io.Discard. The allocations are a total, not a peak.",
		Goals: []h.Goal{{Metric: h.Wall}, {Metric: allocated}, {Metric: h.PeakRSS}},
	}
	for _, size := range []int{gigabyte / 10, gigabyte} {
		table.Rows = append(table.Rows, h.Row{Name: fmt.Sprint(size/1e6, " MB"), Contenders: []h.Contender{h.Child("offheap", func(run *h.Run) {
			buildSessions(size)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			run.ResetTimer()
			h.Check(goheap.WriteSnapshot(io.Discard))
			run.StopTimer()
			runtime.ReadMemStats(&after)
			run.Report(allocated, float64(after.TotalAlloc-before.TotalAlloc)/(1<<20))
		})}})
	}
	return table
}
