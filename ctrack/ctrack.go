// Package ctrack shows what the C and C++ code in a cgo program has allocated, with
// the Go code that called it in the same stack.
//
// Importing it is enough to start tracking:
//
//	import _ "github.com/offheap/offheap/ctrack"
//
// From then on the live page of memhttp, the profiles of package profile and the
// statistics of memstat include C's heap. It covers the malloc family, new and delete,
// and anonymous mmap calls, in every thread and library of the process. It takes one
// sample in every 512 KiB, an overhead that is low enough for production; the environment
// variable OFFHEAP_CTRACK, as in "sample=64KiB", changes that, and "sample=0" tracks
// every block. To fail a test on a leak, see package ctracktest.
//
// It needs linux/amd64, cgo, and a dynamic link to glibc 2.35 or later. Elsewhere it
// builds, and its functions return an error that wraps [errors.ErrUnsupported].
package ctrack

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/offheap/offheap/ctrack/internal/linked"
	"github.com/offheap/offheap/internal/heapprofile"
	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/profilehttp"
	"github.com/offheap/offheap/profile"
)

// Stats describe C's heap. Sizes are the requested ones, in bytes.
type Stats struct {
	// SampleRate is the mean number of bytes between samples. Unless it is 0, the
	// counts for blocks are unbiased estimates.
	SampleRate int64

	Blocks, Bytes           int64 // live
	TotalBlocks, TotalBytes int64 // cumulative
	PeakBytes               int64

	// MappedBytes is the part of Bytes that came from anonymous mmap calls. Those are
	// never sampled, and each counts as a block.
	MappedBytes int64

	// Incomplete means that the tables are full, so these counts and the profile omit
	// some blocks. The usual cause is a low ulimit -v or -f.
	Incomplete bool
}

// ReadStats returns the current statistics. It does not stop the program, and its cost
// does not grow with the heap.
func ReadStats() (Stats, error) {
	t, err := linked.GetTables()
	if err != nil {
		return Stats{}, err
	}
	live, peak := t.SumLive()
	mapped, total := t.SumMapped(), t.SumAllocated()
	return Stats{
		SampleRate: int64(t.Options.SampleRate),
		Blocks:     live.Blocks, Bytes: live.Bytes, PeakBytes: peak,
		MappedBytes: mapped.Bytes,
		TotalBlocks: total.Blocks, TotalBytes: total.Bytes,
		Incomplete: t.DroppedCount > 0,
	}, nil
}

// Samples returns what each stack has allocated, and how much of that is live.
func Samples() ([]profile.Sample, error) {
	collected, err := collectSamples()
	var samples []profile.Sample
	for _, sample := range collected {
		samples = append(samples, profile.Sample(sample))
	}
	return samples, err
}

func collectSamples() ([]heapprofile.Sample, error) {
	view, err := linked.NewView()
	if err != nil {
		return nil, err
	}
	defer linked.Symbols.ReleaseDebugInfo()
	return native.SymbolizeSites(heapName, view.CollectSites()), nil
}

// WriteProfile writes a heap profile for go tool pprof.
func WriteProfile(w io.Writer) error {
	samples, err := Samples()
	if err != nil {
		return err
	}
	return profile.Write(w, samples)
}

// Handler serves the profile. As in net/http/pprof, ?seconds=N gives the change over N
// seconds and ?debug=1 gives text. The profile names functions and source files, so mount
// the handler where only the service's operators can reach it.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { profilehttp.Serve(w, r, collectSamples) })
}

// SetSampleRate sets the mean number of bytes between samples, from 4 KiB to 1 GiB,
// for the blocks allocated from now on. A rate of 0 tracks every block for the rest
// of the program.
func SetSampleRate(rate int64) error {
	t, err := linked.GetTables()
	if err != nil {
		return err
	}
	if err := tables.ValidateSampleRate(rate); err != nil {
		return fmt.Errorf("ctrack: %w", err)
	}
	linked.SetSampleRate(rate)
	if int64(t.Options.SampleRate) != rate {
		return errors.New("ctrack: the sample rate cannot change once every block is tracked, or under offheap run")
	}
	return nil
}

// Trim returns memory that C has freed to the OS, and reports whether there was any.
// glibc otherwise retains the free pages below a live block. Trim locks each of glibc's
// arenas in turn, so call it after a burst of work and not in a loop.
func Trim() bool { return linked.Trim() }
