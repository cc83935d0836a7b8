package main

import (
	"os"
	"os/exec"
	"testing"

	h "github.com/offheap/offheap/bench/harness"
)

const pageSize h.Metric = "MB"

var pageTable = h.Table{
	Title: "The size of the HTML page",
	Goals: []h.Goal{{Metric: pageSize, Each: h.AtMost(10)}},
	Rows:  []h.Row{{Name: "100,000 distinct stacks", Contenders: []h.Contender{h.Loop("offheap run --html", measurePageSize)}}},
}

func measurePageSize(b *testing.B) {
	path := getCachePath("page.html")
	command := []string{"run", "--html", path, "--", buildPlainJobs(), "stacks", "100000"}
	for b.Loop() {
		h.Check(exec.Command(buildOffheap(), command...).Run())
	}
	b.ReportMetric(float64(h.Must(os.Stat(path)).Size())/1e6, string(pageSize))
}
