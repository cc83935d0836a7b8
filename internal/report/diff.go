package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
)

// A Metric is a quantity by which two reports are compared. Its value is its name in JSON.
type Metric string

// The metrics.
const (
	LeakedBytes      Metric = "leaked_bytes"
	PeakBytes        Metric = "peak_bytes"
	LiveBytes        Metric = "live_bytes"
	AllocatedBytes   Metric = "allocated_bytes"
	AllocatedBlocks  Metric = "allocated_blocks"
	ShortLivedBlocks Metric = "short_lived_blocks"
)

// metrics is the order of every []Change, and of metricValues.
var metrics = [...]Metric{LeakedBytes, PeakBytes, LiveBytes, AllocatedBytes, AllocatedBlocks, ShortLivedBlocks}

type metricValues [len(metrics)]int64

func newMetricValues(leakedBytes int64, c Counts) metricValues {
	return metricValues{leakedBytes, c.Peak.Bytes, c.Live.Bytes, c.Allocated.Bytes, c.Allocated.Blocks, c.ShortLivedBlocks}
}

// A Change is a metric's values in two reports.
type Change struct {
	Metric Metric `json:"metric"`
	Old    int64  `json:"old"`
	New    int64  `json:"new"`
}

// A Diff is the difference between two reports.
type Diff struct {
	Totals []Change `json:"totals"`

	// Stacks are those that changed. They are ranked by their largest change, as a fraction of
	// that metric's total.
	Stacks []StackDiff `json:"stacks"`

	// HasOnlyLeaks means that a report has no profile, so stacks are compared only by LeakedBytes.
	HasOnlyLeaks bool `json:"only_leaks,omitzero"`
}

// A StackDiff is the metrics that changed for one stack.
type StackDiff struct {
	Changes []Change `json:"changes"`
	Stack   Stack    `json:"stack"`
}

type comparedStack struct {
	key      string
	values   [2]metricValues // old and new
	getStack func() Stack
	fraction float64
}

// Compare returns the changes from before to after, for at most limit stacks, or all if limit
// is 0. Stacks match if their functions do, so the reports may be of different builds.
func Compare(before, after *Report, limit int) Diff {
	diff := Diff{HasOnlyLeaks: before.Profile == nil || after.Profile == nil}
	var totals [2]metricValues
	stacksByKey := map[string]*comparedStack{}
	for side, r := range [2]*Report{before, after} {
		totals[side] = r.getTotals()
		add := func(getStack func() Stack, values metricValues) {
			key := getStack().joinFunctionNames()
			if stacksByKey[key] == nil {
				stacksByKey[key] = &comparedStack{key: key}
			}
			compared := stacksByKey[key]
			if compared.values[side] == (metricValues{}) { // the lines shown are the later report's
				compared.getStack = getStack
			}
			for i, value := range values {
				compared.values[side][i] += value
			}
		}
		for _, leak := range r.Leaks {
			add(func() Stack { return leak.Stack }, newMetricValues(leak.Bytes, Counts{}))
		}
		if !diff.HasOnlyLeaks {
			for _, site := range r.Profile.Sites {
				add(func() Stack { return r.Profile.GetStack(&site) }, newMetricValues(0, site.Counts))
			}
		}
	}

	diff.Totals = listChanges(totals, func(c Change) bool { return c.Metric != ShortLivedBlocks || !diff.HasOnlyLeaks })
	for _, compared := range rankChangedStacks(slices.Collect(maps.Values(stacksByKey)), totals) {
		if len(diff.Stacks) == limit && limit != 0 {
			break
		}
		diff.Stacks = append(diff.Stacks, StackDiff{listChanges(compared.values, func(c Change) bool { return c.Old != c.New }), compared.getStack()})
	}
	return diff
}

func (r *Report) getTotals() metricValues {
	leakedBytes, _ := sumGroups(r.Leaks)
	return newMetricValues(leakedBytes, Counts{
		Allocated: Amount{r.Stats.TotalBlocks, r.Stats.TotalBytes}, ShortLivedBlocks: r.ShortLivedBlocks,
		Peak: Amount{Bytes: r.Stats.PeakBytes}, Live: Amount{Bytes: r.Stats.Bytes},
	})
}

func (s Stack) joinFunctionNames() string {
	var b strings.Builder
	for _, frame := range s {
		b.WriteString(NameFunction(frame))
		b.WriteByte(0)
	}
	return b.String()
}

func rankChangedStacks(stacks []*comparedStack, totals [2]metricValues) []*comparedStack {
	stacks = slices.DeleteFunc(stacks, func(s *comparedStack) bool { return s.values[0] == s.values[1] })
	for _, s := range stacks {
		for i := range metrics {
			change := math.Abs(float64(s.values[1][i]) - float64(s.values[0][i]))
			s.fraction = max(s.fraction, change/float64(max(totals[0][i], totals[1][i], 1)))
		}
	}
	slices.SortFunc(stacks, func(a, b *comparedStack) int {
		return cmp.Or(cmp.Compare(b.fraction, a.fraction), cmp.Compare(a.key, b.key))
	})
	return stacks
}

func listChanges(values [2]metricValues, isIncluded func(Change) bool) (changes []Change) {
	for i, metric := range metrics {
		if change := (Change{metric, values[0][i], values[1][i]}); isIncluded(change) {
			changes = append(changes, change)
		}
	}
	return changes
}
