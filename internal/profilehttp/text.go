package profilehttp

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/offheap/offheap/internal/heapprofile"
	"github.com/offheap/offheap/internal/report"
)

// writeText writes samples in the text format of Go's heap profile, in descending
// order of live bytes. They are already symbolized, so no addresses follow the @.
func writeText(w io.Writer, samples []heapprofile.Sample) {
	var total heapprofile.Sample
	for _, s := range samples {
		total.LiveBlocks += s.LiveBlocks
		total.LiveBytes += s.LiveBytes
		total.TotalBlocks += s.TotalBlocks
		total.TotalBytes += s.TotalBytes
	}
	fmt.Fprintf(w, "heap profile: %s @ heap/1\n", formatCounts(&total)) // a period of 1: the counts are already scaled

	slices.SortStableFunc(samples, func(a, b heapprofile.Sample) int { return cmp.Compare(b.LiveBytes, a.LiveBytes) })
	for _, s := range samples {
		fmt.Fprintf(w, "%s @\n# labels: {\"heap\":%q, \"type\":%q}\n", formatCounts(&s), s.Heap, s.Type)
		for _, frame := range s.Stack {
			fmt.Fprintf(w, "#\t%s\n", report.FormatFrame(frame))
		}
		fmt.Fprintln(w)
	}
}

func formatCounts(s *heapprofile.Sample) string {
	return fmt.Sprintf("%d: %d [%d: %d]", s.LiveBlocks, s.LiveBytes, s.TotalBlocks, s.TotalBytes)
}
