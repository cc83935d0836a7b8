package report

import (
	"slices"
	"strings"
	"time"
)

// A Timeline is the live bytes over time. Its slices have one element for each point.
type Timeline struct {
	Microseconds []int64  `json:"microseconds"` // since the start, increasing
	Bytes        []int64  `json:"bytes"`
	Series       []Series `json:"series"` // the parts of Bytes that the largest sites allocated
}

// A Series is the live bytes of one stack at each point of a [Timeline].
type Series struct {
	Stack Stack   `json:"stack,omitempty"`
	Bytes []int64 `json:"bytes"`
}

// AddSeries appends series, or adds it to an earlier one with an equal stack.
func (t *Timeline) AddSeries(series Series) {
	for _, existing := range t.Series {
		if slices.Equal(existing.Stack.appendKey(nil), series.Stack.appendKey(nil)) {
			for i, bytes := range series.Bytes {
				existing.Bytes[i] += bytes
			}
			return
		}
	}
	t.Series = append(t.Series, series)
}

// formatSparkline renders the highest live bytes in each of a few equal intervals. It returns
// "" if t is nil or has too few points to fill them.
func (t *Timeline) formatSparkline() string {
	const columnCount = 40
	levels := []rune("▁▂▃▄▅▆▇█")
	if t == nil || len(t.Bytes) < columnCount {
		return ""
	}
	duration, maxBytes := t.Microseconds[len(t.Bytes)-1], max(slices.Max(t.Bytes), 1)
	var b strings.Builder
	next := 0
	for column := range int64(columnCount) {
		bytes := t.Bytes[max(next-1, 0)] // for a column with no point
		first := next
		for next < len(t.Bytes) && t.Microseconds[next]*columnCount <= (column+1)*duration {
			next++
		}
		if first < next {
			bytes = slices.Max(t.Bytes[first:next])
		}
		b.WriteRune(levels[(bytes*int64(len(levels)-1)+maxBytes/2)/maxBytes])
	}
	return b.String() + " over " + (time.Duration(duration) * time.Microsecond).Round(time.Millisecond).String()
}
