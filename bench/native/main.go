// Native times offheap run and ctrack against heaptrack, AddressSanitizer and Valgrind.
//
// It needs linux/amd64, g++, heaptrack, Valgrind and SQLite's headers. It builds its programs
// from the checkout, into the user's cache directory.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	h "github.com/offheap/offheap/bench/harness"
)

var reuse = flag.Bool("reuse", false, "use the programs that the last run built")

var (
	buildOffheap = buildOnce("offheap", "go", "build", "github.com/offheap/offheap/cmd/offheap")

	compileJobs        = []string{"g++", "-std=c++17", "-O2", "-g", "testdata/jobs.cc", "-lsqlite3", "-pthread"}
	buildPlainJobs     = buildOnce("jobs", compileJobs...)
	buildSanitizedJobs = buildOnce("jobs-asan", append(slices.Clip(compileJobs), "-fsanitize=address", "-fno-omit-frame-pointer")...)

	buildUntrackedProgram = buildOnce("cgosqlite", "go", "build", "./testdata/cgosqlite")
	buildTrackedProgram   = buildOnce("cgosqlite-tracked", "go", "build", "-tags=tracked", "./testdata/cgosqlite")
)

func getCachePath(name string) string {
	directory := filepath.Join(h.Must(os.UserCacheDir()), "offheap", "bench")
	h.Check(os.MkdirAll(directory, 0o755))
	return filepath.Join(directory, name)
}

// buildOnce returns a function that builds a program on its first call, and returns its path.
func buildOnce(name string, command ...string) func() string {
	return sync.OnceValue(func() string {
		path := getCachePath(name)
		if *reuse {
			return path
		}
		cmd := exec.Command(command[0], slices.Concat(command[1:2], []string{"-o", path}, command[2:])...)
		_, source, _, _ := runtime.Caller(0)
		cmd.Dir, cmd.Stderr = filepath.Dir(source), os.Stderr
		h.Check(cmd.Run())
		return path
	})
}

// A job is one of testdata/jobs.cc, and how many operations it does.
type job struct {
	title, name    string
	operationCount int
}

var jobs = []job{
	{"malloc loop", "loop", 1_500_000},
	{"SQLite inserts", "inserts", 30_000},
	{"C++ map", "map", 500_000},
	{"two threads", "threads", 1_000_000},
	{"two million live blocks", "hold", 2_000_000},
	{"two million live at exit", "keep", 2_000_000},
	{"malloc loop, 64 paths at random", "paths", 1_000_000},
}

// A tool is a way to run a job: the arguments before the job's own.
type tool struct {
	name   string
	prefix func() []string
}

func newOffheapTool(name string, flags ...string) tool {
	return tool{name, func() []string {
		return slices.Concat([]string{buildOffheap(), "run"}, flags, []string{"--", buildPlainJobs()})
	}}
}

var (
	defaultChecks = newOffheapTool("offheap run")
	allChecks     = newOffheapTool("offheap run --all", "--all")
	noTool        = tool{"untracked", func() []string { return []string{buildPlainJobs()} }}
	asan          = tool{"AddressSanitizer", func() []string { return []string{buildSanitizedJobs()} }}
	heaptrack     = tool{"heaptrack", func() []string { return []string{"heaptrack", "-o", getCachePath("heaptrack"), buildPlainJobs()} }}
)

func (t tool) newContender(j job) h.Contender {
	return h.Command(t.name, func() *exec.Cmd {
		args := append(t.prefix(), j.name, fmt.Sprint(j.operationCount))
		return exec.Command(args[0], args[1:]...)
	})
}

func buildRows(peer, reference tool) (rows []h.Row) {
	for _, j := range jobs {
		rows = append(rows, h.Row{Name: j.title, Contenders: []h.Contender{defaultChecks.newContender(j), peer.newContender(j), reference.newContender(j).ExcludeFromRatio()}})
	}
	return rows
}

// buildHeaptrackRows sets a target of their own for the rows with millions of live blocks.
func buildHeaptrackRows() []h.Row {
	rows := buildRows(heaptrack, noTool)
	for i, j := range jobs {
		if j.name == "hold" || j.name == "keep" {
			rows[i].Targets = map[h.Metric]h.Target{h.Wall: h.AtLeast(1.5)}
		}
	}
	return rows
}

func newProgramContender(name string, path func() string) h.Contender {
	return h.Command(name, func() *exec.Cmd { return exec.Command(path()) })
}

func main() {
	const method = "ns/op is timed inside the job. Wall time is the whole command, with start-up and the report. "
	emptyJob := job{name: "loop", operationCount: 1}
	h.Main(h.Table{
		Title: "Every block with its stack",
		Note:  method + "offheap also checks fences, records each free's stack and searches for leaks.",
		Goals: []h.Goal{
			{Metric: h.NsPerOp, Each: h.AtLeast(1), Mean: h.AtLeast(2)},
			{Metric: h.Wall, Each: h.AtLeast(1), Mean: h.AtLeast(3)},
		},
		Rows: buildHeaptrackRows(),
	}, h.Table{
		Title: "The default checks",
		Note:  method + "The sanitizer needs a rebuild, and checks every access in the rebuilt code, which SQLite is not.",
		Goals: []h.Goal{{Metric: h.NsPerOp, Each: h.AtLeast(1)}, {Metric: h.Wall, Each: h.AtLeast(1)}},
		Rows:  buildRows(asan, allChecks),
	}, guardTable, sampledGuardTable, pageTable, h.Table{
		Title: "Sampled",
		Note:  "One cgo program, built with and without ctrack.",
		Goals: []h.Goal{{Metric: h.NsPerOp, Each: h.Within(1.05)}},
		Rows:  []h.Row{{Name: "SQLite through cgo", Contenders: []h.Contender{newProgramContender("ctrack", buildTrackedProgram), newProgramContender("untracked", buildUntrackedProgram)}}},
	}, buildLiveSearchTable(), h.Table{
		Title: "Start-up",
		Goals: []h.Goal{{Metric: h.Wall}},
		Rows: []h.Row{{Name: "a C++ program that does nothing", Contenders: []h.Contender{
			defaultChecks.newContender(emptyJob), heaptrack.newContender(emptyJob), asan.newContender(emptyJob).ExcludeFromRatio(), noTool.newContender(emptyJob).ExcludeFromRatio(),
		}}},
	})
}
