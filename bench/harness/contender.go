package harness

import (
	"errors"
	"os"
	"runtime/pprof"
	"sync"
	"testing"
)

// A Metric names a measurement, with its unit. Lower is always better. A contender
// can report custom metrics in addition to these.
type Metric string

// The metrics that the harness measures itself.
const (
	NsPerOp     Metric = "ns/op"          // from Loop
	AllocsPerOp Metric = "Go allocs/op"   // from Loop
	Wall        Metric = "wall time (ms)" // from Child and Command
	CPU         Metric = "CPU time (ms)"  // from Child and Command
	PeakRSS     Metric = "peak RSS (MiB)" // from Child and Command
)

type measurements map[Metric]float64

// A Contender is one implementation of a row's workload.
type Contender struct {
	name              string
	excludedFromRatio bool
	measure           func(id string) (measurements, error)
	child             func(*Run) // the workload that a Child runs in its own process
}

// ExcludeFromRatio returns a copy of c that is printed but not used for the ratio.
func (c Contender) ExcludeFromRatio() Contender {
	c.excludedFromRatio = true
	return c
}

// Loop times an ordinary Go benchmark in this process. What it passes to
// ReportMetric becomes a [Metric] named by the unit. The testing package
// discards the text of b.Fatal here, so fail with [Check].
func Loop(name string, benchmark func(*testing.B)) Contender {
	return Contender{name: name, measure: func(string) (measurements, error) {
		if err := startProfile(); err != nil {
			return nil, err
		}
		r := testing.Benchmark(benchmark)
		if r.N == 0 {
			return nil, errors.New("the benchmark failed")
		}
		measured := measurements{
			NsPerOp:     float64(r.T) / float64(r.N),
			AllocsPerOp: float64(r.AllocsPerOp()),
		}
		for unit, v := range r.Extra {
			measured[Metric(unit)] = v
		}
		return measured, nil
	}}
}

// startProfile starts the profile in the process that does the work, so a
// parent never overwrites its child's.
var startProfile = sync.OnceValue(func() error {
	if *cpuProfile == "" {
		return nil
	}
	measured, err := os.Create(*cpuProfile)
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(measured)
})
