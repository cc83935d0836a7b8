package report

import (
	"fmt"

	"github.com/offheap/offheap/internal/settings"
)

// Limits are the maximum values of a report's statistics. A nil field sets no limit.
type Limits struct {
	PeakBytes   *int64 `json:"peak_bytes,omitempty"`
	TotalBlocks *int64 `json:"total_blocks,omitempty"`
}

// CheckLimits sets r.Exceeded to those of limits that r.Stats exceed.
func (r *Report) CheckLimits(limits Limits) {
	if limits.PeakBytes != nil && r.Stats.PeakBytes > *limits.PeakBytes {
		r.Exceeded.PeakBytes = limits.PeakBytes
	}
	if limits.TotalBlocks != nil && r.Stats.TotalBlocks > *limits.TotalBlocks {
		r.Exceeded.TotalBlocks = limits.TotalBlocks
	}
}

// ExceedsLimit reports whether [Report.CheckLimits] found a statistic above its limit.
func (r *Report) ExceedsLimit() bool { return r.Exceeded != Limits{} }

// formatExceeded returns a clause for each exceeded limit, to append to the summary line.
func (r *Report) formatExceeded() (text string) {
	if limit := r.Exceeded.PeakBytes; limit != nil {
		text += fmt.Sprintf("; the peak of %s exceeds the limit of %s", formatBytes(r.Stats.PeakBytes), settings.FormatSize(*limit))
	}
	if limit := r.Exceeded.TotalBlocks; limit != nil {
		text += fmt.Sprintf("; the total of %s exceeds the limit of %d", FormatCount(r.Stats.TotalBlocks, "allocation"), *limit)
	}
	return text
}
