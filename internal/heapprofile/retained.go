package heapprofile

import (
	"io"
	"iter"

	pprof "github.com/google/pprof/profile"

	"github.com/offheap/offheap/internal/stacks"
)

// A RetainedSample is the objects that have the same dominators.
type RetainedSample struct {
	Names       []string // the objects' type, and then their dominators from the nearest
	Count, Size int64
}

// WriteRetained writes a gzipped profile whose stacks are dominators, so that a frame's
// cumulative value is a retained size.
func WriteRetained(w io.Writer, samples iter.Seq[RetainedSample]) error {
	b := newBuilder()
	b.SampleType = []*pprof.ValueType{{Type: "retained_objects", Unit: "count"}, {Type: "retained_space", Unit: "bytes"}}
	b.DefaultSampleType = "retained_space"
	for s := range samples {
		sample := &pprof.Sample{Value: []int64{s.Count, s.Size}}
		for _, name := range s.Names {
			sample.Location = append(sample.Location, b.internLocation(stacks.Frame{Function: name}))
		}
		b.Sample = append(b.Sample, sample)
	}
	// With a system name that differs, pprof does not demangle a name, which would drop what
	// is in parentheses or angle brackets.
	for _, function := range b.Function {
		function.SystemName = ""
	}
	return b.write(w)
}
