package heapprofile

import (
	"io"

	pprof "github.com/google/pprof/profile"

	"github.com/offheap/offheap/internal/report"
)

// WriteRun is [Write] for the profile of a whole run. After the sample types of Go's heap
// profile, it has peak_objects, peak_space and short_lived_objects.
func WriteRun(w io.Writer, profile *report.Profile) error {
	b := newBuilder()
	b.SampleType = append(b.SampleType,
		&pprof.ValueType{Type: "peak_objects", Unit: "count"},
		&pprof.ValueType{Type: "peak_space", Unit: "bytes"},
		&pprof.ValueType{Type: "short_lived_objects", Unit: "count"},
	)
	for _, site := range profile.Sites {
		sample := Sample{
			Stack:      profile.GetStack(&site),
			LiveBlocks: site.Live.Blocks, LiveBytes: site.Live.Bytes,
			TotalBlocks: site.Allocated.Blocks, TotalBytes: site.Allocated.Bytes,
		}
		if site.IsMapping { // a label replaces the frame, as in the profile of a running process
			sample.Stack, sample.Type = sample.Stack[1:], report.MappingFrame.Function
		}
		b.addSample(sample, site.Peak.Blocks, site.Peak.Bytes, site.ShortLivedBlocks)
	}
	return b.write(w)
}
