package main

import (
	"slices"

	h "github.com/offheap/offheap/bench/harness"
)

var (
	guardAll     = newOffheapTool("offheap run --guard", "--guard")
	guardSampled = newOffheapTool("offheap run --guard=1000", "--guard=1000")
	valgrind     = tool{"Valgrind", func() []string { return []string{"valgrind", "-q", buildPlainJobs()} }}
)

func selectJobs(names ...string) []job {
	return slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return !slices.Contains(names, j.name) })
}

func buildGuardRows(subject, peer tool, jobs []job) (rows []h.Row) {
	for _, j := range jobs {
		rows = append(rows, h.Row{Name: j.title, Contenders: []h.Contender{subject.newContender(j), peer.newContender(j)}})
	}
	return rows
}

var (
	guardTable = h.Table{
		Title: "Guard pages on every block",
		Note:  "Valgrind runs Memcheck with its defaults, which also find uninitialized reads and list no leaks.",
		Goals: []h.Goal{{Metric: h.NsPerOp, Each: h.AtLeast(3)}, {Metric: h.Wall, Each: h.AtLeast(3)}},
		Rows:  buildGuardRows(guardAll, valgrind, selectJobs("inserts", "map")),
	}
	sampledGuardTable = h.Table{
		Title: "Guard pages on one block in 1,000",
		Goals: []h.Goal{{Metric: h.NsPerOp, Each: h.Within(1.1)}, {Metric: h.Wall, Each: h.Within(1.1)}},
		Rows:  buildGuardRows(guardSampled, defaultChecks, selectJobs("inserts", "map", "loop", "threads")),
	}
)
