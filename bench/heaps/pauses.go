package main

import (
	"fmt"
	"time"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

const (
	longestPause h.Metric = "longest pause (ms)"
	p999Pause    h.Metric = "99.9th percentile pause (ms)"
	p99Pause     h.Metric = "99th percentile pause (ms)"
	pauseCount   h.Metric = "pauses"
	longestStep  h.Metric = "longest step (ms)"

	// worstWindow is 100% minus the minimum mutator utilization, because the harness
	// requires that lower be better.
	worstWindow h.Metric = "paused in the worst 10 ms of a cycle (%)"

	utilizationWindow = 10 * time.Millisecond
	changesPerStep    = 16
	minPause          = 5 * time.Microsecond // a shorter safepoint did no collection work
)

func newPauseTable(pauseTarget time.Duration) h.Table {
	small, large := scaleDown(200*mb), scaleDown(2000*mb)
	weakCount, finalizerCount, localCount := scaleDown(1_000_000), scaleDown(1_000_000), scaleDown(200_000)
	newRow := func(name string, w workload, liveBytes, limit int) h.Row {
		options := gc.Options{Limit: int64(limit), PauseTarget: pauseTarget}
		return h.Row{Name: name + ", " + formatMegabytes(liveBytes), Contenders: []h.Contender{
			h.Child(offheapName, func(r *h.Run) { measurePauses(r, options, w, liveBytes) }),
		}}
	}
	withinTarget := h.AtMost(toMilliseconds(pauseTarget))
	return h.Table{
		Title: fmt.Sprintf("Pauses, target %g ms", toMilliseconds(pauseTarget)),
		Note: "Data is built and then replaced at random, until a further Gen2 cycle has started and ended and there has been a replacement for every two items. " +
			"A step is 16 changes and a safepoint. A pause is a safepoint of at least 5 µs, timed by the caller, so it includes finalizers and preemption by the OS. " +
			"With fewer than 1,000 pauses the 99.9th percentile is the maximum. The mutator has the rest of the worst 10 ms.",
		Goals: []h.Goal{
			{Metric: longestPause, Each: withinTarget}, {Metric: p999Pause, Each: withinTarget}, {Metric: p99Pause}, {Metric: pauseCount},
			{Metric: worstWindow, Each: h.AtMost(30)}, {Metric: longestStep},
		},
		Rows: []h.Row{
			newRow("records", newRecords, small, 0),
			newRow("records", newRecords, large, 0),
			newRow(fmt.Sprint(weakCount, " weak references"), newRecordsWithWeakRefs(weakCount), small, 0),
			newRow(fmt.Sprint(finalizerCount, " finalizers"), newRecordsWithFinalizers(finalizerCount), small, 0),
			newRow(fmt.Sprint(localCount, " locals"), newRecordsWithLocals(localCount), small, 0),
			newRow("at 85% of a limit", newRecords, small, small*100/85),
			newRow("one huge array", newHugeArray, small, 0),
			newRow("a growing map", newGrowingMap, small, 0),
			newRow("a popular object", newPopularObject, small, 0),
		},
	}
}

// A stepTimer times the steps and the safepoints of one run.
type stepTimer struct {
	origin                     time.Time
	stepStart, longestStep     time.Duration
	pauses                     pauseLog
	cyclesStarted, cyclesEnded int // of Gen2
}

// endStep calls Safepoint, and records its duration and that of the step.
func (t *stepTimer) endStep(s *gc.Scope) {
	endedBefore, start := t.cyclesEnded, time.Since(t.origin)
	s.Safepoint()
	end := time.Since(t.origin)
	if end-start >= minPause {
		t.pauses = append(t.pauses, pause{start, end, t.cyclesStarted > endedBefore})
	}
	t.longestStep, t.stepStart = max(t.longestStep, end-t.stepStart), end
}

// countCycles returns an event callback that counts Gen2 events in count.
func countCycles(count *int) func(gc.Event) {
	return func(e gc.Event) {
		if e.Generation == gc.Gen2 {
			*count++
		}
	}
}

func measurePauses(r *h.Run, options gc.Options, w workload, liveBytes int) {
	var timer stepTimer
	options.OnStart, options.OnEnd = countCycles(&timer.cyclesStarted), countCycles(&timer.cyclesEnded)
	heap := h.Must(gc.NewHeap(options))
	mustWrite(heap, func(s *gc.Scope) {
		itemCount, put := w(s, liveBytes)
		timer.origin = time.Now()
		for i := range itemCount {
			put(i)
			if i%changesPerStep == 0 {
				timer.endStep(s)
			}
		}
		startedDuringBuild := timer.cyclesStarted
		for i := 0; i < itemCount/2 || timer.cyclesEnded <= startedDuringBuild; i++ {
			put(hashIndex(i, itemCount))
			if i%changesPerStep == 0 {
				timer.endStep(s)
			}
		}
	})
	// The heap's own maximum covers any pause outside Safepoint.
	r.Report(longestPause, toMilliseconds(max(timer.pauses.computeQuantile(1000), heap.Stats().Pauses.Max)))
	r.Report(p999Pause, toMilliseconds(timer.pauses.computeQuantile(999)))
	r.Report(p99Pause, toMilliseconds(timer.pauses.computeQuantile(990)))
	r.Report(pauseCount, float64(len(timer.pauses)))
	r.Report(worstWindow, 100*float64(timer.pauses.findWorstWindow(utilizationWindow))/float64(utilizationWindow))
	r.Report(longestStep, toMilliseconds(timer.longestStep))
}
