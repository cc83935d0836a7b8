package main

import (
	"os/exec"

	h "github.com/offheap/offheap/bench/harness"
)

var buildServer = buildOnce("server", "g++", "-std=c++17", "-O2", "-g", "testdata/server.cc")

func buildLiveSearchTable() h.Table {
	newRow := func(name, blockSize string) h.Row {
		return h.Row{Name: name, Contenders: []h.Contender{
			h.Command("live search", func() *exec.Cmd {
				log := getCachePath("live-search.log")
				return exec.Command(buildOffheap(), "run", "--leak-signal", "USR2", "--log", log, "--", buildServer(), blockSize, "live", log)
			}),
			h.Command("search at exit", func() *exec.Cmd {
				return exec.Command(buildOffheap(), "run", "--", buildServer(), blockSize, "stopped")
			}),
		}}
	}
	return h.Table{
		Title: "The stop for a leak search of a 1 GB heap",
		Note:  "The program times each stop itself. It requests the search that is done at exit through LeakSanitizer's interface.",
		Goals: []h.Goal{{Metric: "stop (ms)", Each: h.AtLeast(2)}},
		Rows:  []h.Row{newRow("64-byte blocks", "64"), newRow("1,000-byte blocks", "1000"), newRow("1 MB blocks", "1000000")},
	}
}
