package harness

import (
	"fmt"
	"math"
	"strconv"
)

// A Goal is a metric on which a table's contenders are compared.
type Goal struct {
	Metric Metric
	Each   Target // for every row
	Mean   Target // for the geometric mean of the rows' ratios
}

// A Target is a bound on offheap's result. The zero Target sets no bound.
type Target struct {
	kind  targetKind
	bound float64
}

type targetKind int

const (
	noTarget targetKind = iota
	atLeast
	within
	atMost
)

// AtLeast requires the best peer's result to be at least x times offheap's.
func AtLeast(x float64) Target { return Target{atLeast, x} }

// Within requires offheap's result to be at most x times the best peer's.
func Within(x float64) Target { return Target{within, x} }

// AtMost requires offheap's result to be at most v.
func AtMost(v float64) Target { return Target{atMost, v} }

// formatCells returns the ratio and the status. speedup is the best peer's result
// divided by offheap's. Either argument is NaN if it was not measured.
func (t Target) formatCells(subject, speedup float64) (ratio, status string) {
	ratio = formatRatio(speedup, "x")
	var (
		expected string
		margin   float64 // negative if the target is missed
	)
	switch t.kind {
	case noTarget:
		return ratio, ""
	case atLeast:
		expected, margin = fmt.Sprintf("≥ %gx", t.bound), speedup-t.bound
	case within:
		ratio = formatRatio(1/speedup, "x the cost")
		expected, margin = fmt.Sprintf("within %gx", t.bound), t.bound-1/speedup
	case atMost:
		expected, margin = fmt.Sprintf("≤ %g", t.bound), t.bound-subject
	}
	switch {
	case math.IsNaN(margin):
		return ratio, expected
	case margin < 0:
		return ratio, expected + ": **missed**"
	default:
		return ratio, expected + ": met"
	}
}

func formatRatio(x float64, suffix string) string {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return ""
	}
	return strconv.FormatFloat(x, 'f', 2, 64) + suffix
}
