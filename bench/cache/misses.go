package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/internal/vmem"
)

const (
	missPercent harness.Metric = "misses (%)"
	peakGrowth  harness.Metric = "peak RSS growth (MiB)"

	// targetPeak is the peak RSS growth at which misses are compared.
	targetPeak = 48 * mib

	// dataFactor is the size of all distinct values, as a multiple of targetPeak.
	dataFactor = 4

	maxTrialCount = 6

	// budgetVariable makes a child process run one trial with that budget.
	budgetVariable = "OFFHEAP_BENCH_CACHE_BUDGET"
)

// A trace is a sequence of key IDs. It is outside Go's heap, where it would raise
// the collector's goal and with it the peak of the peers.
type trace struct {
	ids           []uint32
	meanValueSize int
}

func newTrace(ids []uint32, keyCount int) trace {
	mapping := harness.Must(vmem.Reserve(vmem.AlignUp(4*len(ids), vmem.PageSize()), 0))
	harness.Check(vmem.Commit(mapping.Base, mapping.Size))
	t := trace{unsafe.Slice((*uint32)(mapping.Base.Pointer()), len(ids)), min(dataFactor*targetPeak/keyCount, 8*kib)}
	copy(t.ids, ids)
	return t
}

func readTrace(path string) trace {
	var text []byte
	if strings.HasSuffix(path, ".xz") {
		text = harness.Must(exec.Command("xz", "--decompress", "--stdout", "--", path).Output())
	} else {
		text = harness.Must(os.ReadFile(path))
	}
	var ids []uint32
	idByKey := map[string]uint32{}
	for key := range bytes.FieldsSeq(text) {
		id, ok := idByKey[string(key)]
		if !ok {
			id = uint32(len(idByKey))
			idByKey[string(key)] = id
		}
		ids = append(ids, id)
	}
	return newTrace(ids, len(idByKey))
}

// newScanTrace follows each 200,000 Zipf requests with 50,000 keys that never recur.
func newScanTrace() trace {
	const keyCount, phaseCount, zipfLength, scanLength = 200_000, 5, 200_000, 50_000
	var ids []uint32
	zipf := newZipf(keyCount)
	for phase := range phaseCount {
		for range zipfLength {
			ids = append(ids, uint32(zipf.Uint64()))
		}
		for i := range scanLength {
			ids = append(ids, uint32(keyCount+phase*scanLength+i))
		}
	}
	return newTrace(ids, keyCount)
}

// A trial is the result of one replay.
type trial struct {
	budget, peak int64
	missPercent  float64
}

// replayRequests reads each key, and sets it after a miss.
func (t trace) replayRequests(impl implementation, budget int64) trial {
	value, buffer := make([]byte, 2*t.meanValueSize), make([]byte, 0, 2*t.meanValueSize)
	meter := startMemoryMeter()
	s := impl.open(config{budget: int(budget), entrySize: keySize + t.meanValueSize})
	missCount := 0
	keyBuffer := make([]byte, 0, keySize)
	for _, id := range t.ids {
		keyBuffer = appendKey(keyBuffer[:0], int(id))
		key := unsafe.String(&keyBuffer[0], keySize)
		if impl.isOnGoHeap {
			key = strings.Clone(key) // these may retain it
		}
		if _, ok := s.get(buffer, key); !ok {
			missCount++
			s.set(key, value[:1+int(id*2654435761>>8)%len(value)])
			if s.flush != nil {
				s.flush()
			}
		}
	}
	return trial{budget, meter.readPeakGrowth(), 100 * float64(missCount) / float64(len(t.ids))}
}

// runTrial runs this contender again in a new process, with the given budget.
func runTrial(budget int64) trial {
	command := exec.Command(harness.Must(os.Executable()), os.Args[1:]...)
	command.Env = append(os.Environ(), fmt.Sprint(budgetVariable, "=", budget))
	command.Stderr = os.Stderr
	t := trial{budget: budget}
	harness.Must(fmt.Sscan(string(harness.Must(command.Output())), &t.peak, &t.missPercent))
	return t
}

// findTrialAtTarget searches for the budget whose peak is 100% to 104% of
// targetPeak. Otherwise it returns the lowest peak above that, which is a bias toward the peer.
func findTrialAtTarget() trial {
	best, last := trial{peak: math.MaxInt64}, trial{budget: targetPeak, peak: targetPeak}
	for i := 0; i < maxTrialCount && best.peak > targetPeak*104/100 || best.budget == 0; i++ {
		last = runTrial(last.budget * (targetPeak * 102 / 100) / last.peak)
		if last.peak >= targetPeak && last.peak < best.peak {
			best = last
		}
	}
	return best
}

func newMissRow(name string, loadTrace func() trace) harness.Row {
	return newRow(name, func(r *harness.Run, impl implementation) {
		var result trial
		switch budget := os.Getenv(budgetVariable); {
		case budget != "":
			result = loadTrace().replayRequests(impl, harness.Must(strconv.ParseInt(budget, 10, 64)))
			fmt.Println(result.peak, result.missPercent)
		case impl.name == implementations[0].name:
			result = runTrial(targetPeak)
		default:
			result = findTrialAtTarget()
		}
		r.Report(missPercent, result.missPercent)
		r.Report(peakGrowth, float64(result.peak)/mib)
	})
}

func newMissTable() harness.Table {
	t := harness.Table{
		Title: "Cache misses at equal peak RSS",
		Note: "Each miss is followed by a write. Value sizes are uniform, with a mean that makes the distinct values total 192 MiB, or 8 KB if that is less. " +
			"The limit is 48 MiB, and each peer gets the budget that a search finds to raise its peak RSS by at least as much.",
		Goals: []harness.Goal{{Metric: missPercent, Each: harness.AtLeast(1)}, {Metric: peakGrowth}},
		Rows:  []harness.Row{newMissRow("Zipf with scans", newScanTrace)},
	}
	for _, path := range harness.Must(filepath.Glob(*tracePattern)) {
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		t.Rows = append(t.Rows, newMissRow(name, func() trace { return readTrace(path) }))
	}
	return t
}
