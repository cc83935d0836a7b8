package harness

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"
)

const (
	childEnv          = "OFFHEAP_BENCH_CHILD" // the table/row/contender that a child is to run
	measurementPrefix = "measurement: "
)

// Child runs workload once per round, each time in a new process whose environment has
// env (KEY=VALUE) added. It measures [Wall], [CPU], [PeakRSS] and what workload reports.
func Child(name string, workload func(*Run), env ...string) Contender {
	return Contender{name: name, child: workload, measure: func(id string) (measurements, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		cmd := exec.Command(self, os.Args[1:]...)
		cmd.Env = append(append(os.Environ(), env...), childEnv+"="+id)
		return runProcess(cmd)
	}}
}

// Command runs the program that command returns, once per round. It measures [Wall],
// [CPU] and [PeakRSS], and reads a measurement from each line "measurement: VALUE METRIC"
// of the program's output. On Linux a child's peak RSS starts at its parent's, so
// keep this process small.
func Command(name string, command func() *exec.Cmd) Contender {
	return Contender{name: name, measure: func(string) (measurements, error) { return runProcess(command()) }}
}

func runProcess(cmd *exec.Cmd) (measurements, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, stderr.String())
	}
	measured := measurements{
		Wall: toMilliseconds(time.Since(start)),
		CPU:  toMilliseconds(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()),
	}
	addPeakRSS(measured, cmd.ProcessState)
	for line := range strings.Lines(stdout.String()) {
		if rest, ok := strings.CutPrefix(line, measurementPrefix); ok {
			value, metric, _ := strings.Cut(strings.TrimSpace(rest), " ")
			v, err := strconv.ParseFloat(value, 64)
			if err != nil {
				return nil, fmt.Errorf("measurement %q: %w", metric, err)
			}
			measured[Metric(metric)] = v
		}
	}
	return measured, nil
}

func toMilliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

// A Run is one run of a [Child]'s workload.
type Run struct {
	start    time.Time
	startCPU time.Duration
	measured measurements // by StopTimer
	reported measurements
}

// ResetTimer excludes the workload's work so far from its times.
func (r *Run) ResetTimer() { r.start, r.startCPU, r.measured = time.Now(), readCPUTime(), nil }

// StopTimer excludes the rest of the workload from its times and its peak RSS.
func (r *Run) StopTimer() {
	if r.measured == nil {
		r.measured = measurements{Wall: toMilliseconds(time.Since(r.start))}
		addOwnUsage(r.measured, r.startCPU)
	}
}

// Report sets the value of m, replacing any that the harness measures.
func (r *Run) Report(m Metric, v float64) { r.reported[m] = v }

func runChildByID(tables []Table, id string) error {
	for _, t := range tables {
		for _, row := range t.Rows {
			for _, c := range row.Contenders {
				if formatRowID(t, row)+"/"+c.name == id {
					return runChild(c.child)
				}
			}
		}
	}
	return fmt.Errorf("unknown contender %q", id)
}

func runChild(workload func(*Run)) error {
	if err := startProfile(); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()

	r := &Run{reported: measurements{}}
	r.ResetTimer()
	workload(r)
	r.StopTimer()
	maps.Copy(r.measured, r.reported)
	for m, v := range r.measured {
		fmt.Printf("\n%s%g %s\n", measurementPrefix, v, m)
	}
	return nil
}
