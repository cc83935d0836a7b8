// Package heapprofile encodes heap profiles in pprof's format. Package profile is
// its public interface.
package heapprofile

import (
	"io"

	"github.com/offheap/offheap/internal/stacks"
)

// A Sample is what one stack allocated. It converts to and from profile.Sample,
// which documents the fields.
type Sample struct {
	Stack                   []stacks.Frame
	Heap, Type              string
	LiveBlocks, LiveBytes   int64
	TotalBlocks, TotalBytes int64
}

// Write writes samples as a gzipped profile with the sample types of Go's heap
// profile.
func Write(w io.Writer, samples []Sample) error {
	b := newBuilder()
	for _, s := range samples {
		b.addSample(s)
	}
	return b.write(w)
}
