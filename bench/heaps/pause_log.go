package main

import (
	"slices"
	"time"
)

// A pause is an interval, as offsets from the start of the run.
type pause struct {
	start, end time.Duration
	inCycle    bool // it overlaps a Gen2 cycle
}

// A pauseLog lists disjoint pauses in chronological order.
type pauseLog []pause

// computeQuantile returns the pause duration at the nearest rank to perMille/1000.
// The log must not be empty.
func (l pauseLog) computeQuantile(perMille int) time.Duration {
	durations := make([]time.Duration, len(l))
	for i, p := range l {
		durations[i] = p.end - p.start
	}
	slices.Sort(durations)
	return durations[(len(l)*perMille+999)/1000-1]
}

// findWorstWindow returns the most time that pauses in Gen2 cycles take in any
// interval of length window. One such interval always starts with a pause.
func (l pauseLog) findWorstWindow(window time.Duration) (worst time.Duration) {
	inCycle := slices.DeleteFunc(slices.Clone(l), func(p pause) bool { return !p.inCycle })
	for i, first := range inCycle {
		windowEnd, paused := first.start+window, time.Duration(0)
		for _, p := range inCycle[i:] {
			if p.start >= windowEnd {
				break
			}
			paused += min(p.end, windowEnd) - p.start
		}
		worst = max(worst, paused)
	}
	return worst
}
