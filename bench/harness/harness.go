// Package harness measures offheap against its peers and prints the ratios.
//
// A suite is a command that passes its tables to [Main]. A [Row] is one workload,
// run by several contenders, of which the first is offheap. Their runs are
// interleaved, so that machine noise affects all equally, and each result is the
// median of the rounds. A [Goal] then compares offheap with the best of the others,
// and prints its target next to the result.
//
// Every suite takes these flags:
//
//	-run REGEXP       only the rows whose "table/row" matches
//	-only REGEXP      only the contenders whose name matches
//	-rounds N         the number of runs of each contender (5)
//	-time D           the duration of one run of a Loop (100ms)
//	-cpuprofile FILE  a CPU profile; choose one contender with -run and -only
package harness

import (
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"testing"
	"time"
)

// A Table is a set of workloads that share their goals.
type Table struct {
	Title string
	Note  string // a paragraph on the method
	Goals []Goal // one Markdown table is printed for each
	Rows  []Row
}

// A Row is one workload.
type Row struct {
	Name       string
	Contenders []Contender // offheap first

	// Targets replace those of the table's goals, for this row.
	Targets map[Metric]Target
}

var (
	rowFilter    = flag.String("run", "", "measure only the rows whose table/row matches this `regexp`")
	onlyFilter   = flag.String("only", "", "measure only the contenders whose name matches this `regexp`")
	rounds       = flag.Int("rounds", 5, "the number of runs of each contender")
	loopDuration = flag.Duration("time", 100*time.Millisecond, "the duration of one run of a timed loop")
	cpuProfile   = flag.String("cpuprofile", "", "write a CPU profile to this `file`")
)

// Main parses the flags, measures the tables and prints them. A child process
// runs it too, so building the tables must be fast: prepare inputs inside the
// contenders, or in a [sync.OnceValue].
func Main(tables ...Table) {
	flag.Parse()
	var err error
	if id := os.Getenv(childEnv); id != "" {
		err = runChildByID(tables, id)
	} else {
		err = measureAll(os.Stdout, tables)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func measureAll(w io.Writer, tables []Table) error {
	rowPattern, err := regexp.Compile(*rowFilter)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	contenderPattern, err := regexp.Compile(*onlyFilter)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	testing.Init()
	if err := flag.Set("test.benchtime", loopDuration.String()); err != nil {
		return fmt.Errorf("-time: %w", err)
	}
	defer pprof.StopCPUProfile()

	for _, t := range tables {
		var results []result
		for _, row := range t.Rows {
			id := formatRowID(t, row)
			if !rowPattern.MatchString(id) {
				continue
			}
			r, err := measureRow(id, row, contenderPattern)
			if err != nil {
				return err
			}
			results = append(results, r)
		}
		if len(results) > 0 {
			printTable(w, t, results)
		}
	}
	return nil
}

func formatRowID(t Table, r Row) string { return t.Title + "/" + r.Name }

// A result holds every round's measurements for each contender of a row.
type result struct {
	Row
	rounds [][]measurements
}

func measureRow(id string, row Row, contenderPattern *regexp.Regexp) (result, error) {
	r := result{row, make([][]measurements, len(row.Contenders))}
	for round := range *rounds {
		for k := range row.Contenders {
			i := (k + round) % len(row.Contenders) // rotate the order
			c := row.Contenders[i]
			if !contenderPattern.MatchString(c.name) {
				continue
			}
			measured, err := c.measure(id + "/" + c.name)
			if err != nil {
				return r, fmt.Errorf("%s/%s: %w", id, c.name, err)
			}
			r.rounds[i] = append(r.rounds[i], measured)
		}
	}
	return r, nil
}

// computeMedian returns contender i's result for m, if it has one.
func (r result) computeMedian(i int, m Metric) (float64, bool) {
	var values []float64
	for _, measured := range r.rounds[i] {
		if v, ok := measured[m]; ok {
			values = append(values, v)
		}
	}
	n := len(values)
	if n == 0 {
		return 0, false
	}
	slices.Sort(values)
	return (values[(n-1)/2] + values[n/2]) / 2, true
}

// Check panics if err is not nil: a benchmark that fails has nothing to report.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Must returns v, after a [Check] of err.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}
