package profiler

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/report"
)

func TestTimelineIsBoundedAndKeepsThePeak(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var recorded timeline
		var elapsed time.Duration
		var peakBytes, lastBytes int64
		maxDelay := rapid.SampledFrom([]time.Duration{time.Microsecond, 5 * time.Millisecond, time.Hour}).Draw(t, "maxDelay")
		for range rapid.IntRange(1, 3*maxIntervalCount).Draw(t, "pointCount") {
			elapsed += time.Duration(rapid.Int64Range(0, int64(maxDelay)).Draw(t, "delay"))
			lastBytes = rapid.Int64Range(1, 1<<40).Draw(t, "bytes")
			peakBytes = max(peakBytes, lastBytes)
			recorded.addPoint(elapsed, sample{lastBytes, []report.Entry[siteID]{{Key: siteID(lastBytes % 3), Value: lastBytes}}})
		}

		result := recorded.build(func(id siteID) report.Stack { return report.Stack{{Function: strconv.Itoa(int(id) % 2)}} })
		count := len(result.Bytes)
		if count > maxIntervalCount+1 || slices.Max(result.Bytes) != peakBytes || result.Bytes[count-1] != lastBytes || !slices.IsSorted(result.Microseconds) {
			t.Fatalf("with the peak %d and the last value %d, got %+v", peakBytes, lastBytes, result)
		}
		for i, bytes := range result.Bytes {
			for _, series := range result.Series {
				bytes -= series.Bytes[i]
			}
			if bytes != 0 || len(result.Series) > 2 {
				t.Fatalf("at point %d, the %d series differ from the total by %d", i, len(result.Series), bytes)
			}
		}
	})
}
