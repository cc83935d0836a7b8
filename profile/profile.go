// Package profile writes heap profiles that go tool pprof opens, for memory
// that Go's own heap profile does not include.
//
// [Collect] gathers samples from every debugger, sampling collected heap and C
// tracker in the process, and [Write] encodes them. A profile contains its
// function names and lines, so reading it needs no executable.
package profile

import (
	"io"

	"github.com/offheap/offheap/internal/heapprofile"
	"github.com/offheap/offheap/internal/stacks"
)

// A Frame is one call in a stack, in Go or in C. Its fields are Function, File
// and Line, and for C also Module and Offset. Unknown fields are zero.
type Frame = stacks.Frame

// A Sample has the allocation counts of one stack. If allocations were sampled,
// its counts are already scaled to estimate all allocations.
type Sample struct {
	Stack []Frame // innermost first

	// Heap and Type, if they are set, become the labels "heap" and "type", for
	// pprof's -tagfocus and -tagroot.
	Heap, Type string

	LiveBlocks, LiveBytes   int64
	TotalBlocks, TotalBytes int64
}

// Write writes a gzipped pprof profile with the sample types of Go's heap
// profile: alloc_objects, alloc_space, inuse_objects and inuse_space.
func Write(w io.Writer, samples []Sample) error {
	converted := make([]heapprofile.Sample, len(samples))
	for i, s := range samples {
		converted[i] = heapprofile.Sample(s)
	}
	return heapprofile.Write(w, converted)
}
