package heapprofile

import (
	"compress/gzip"
	"io"
	"math"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
)

// A builder gives each distinct frame, function and module one entry in a
// profile.
type builder struct {
	*pprof.Profile
	locations map[stacks.Frame]*pprof.Location
	functions map[stacks.Frame]*pprof.Function // by Function and File alone
	mappings  map[string]*pprof.Mapping
}

// newBuilder returns a builder with the sample types of Go's heap profile.
func newBuilder() *builder {
	return &builder{
		Profile: &pprof.Profile{
			SampleType: []*pprof.ValueType{
				{Type: "alloc_objects", Unit: "count"},
				{Type: "alloc_space", Unit: "bytes"},
				{Type: "inuse_objects", Unit: "count"},
				{Type: "inuse_space", Unit: "bytes"},
			},
			DefaultSampleType: "inuse_space",
			PeriodType:        &pprof.ValueType{Type: "space", Unit: "bytes"},
			TimeNanos:         time.Now().UnixNano(),
		},
		locations: map[stacks.Frame]*pprof.Location{},
		functions: map[stacks.Frame]*pprof.Function{},
		mappings:  map[string]*pprof.Mapping{},
	}
}

func (b *builder) write(w io.Writer) error {
	zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	if err := b.WriteUncompressed(zip); err != nil {
		return err
	}
	return zip.Close()
}

// noStack replaces an empty stack, whose sample pprof would not show.
var noStack = []stacks.Frame{{Function: "(no stack)"}}

// addSample adds s, with extraValues for the sample types that were appended to newBuilder's.
func (b *builder) addSample(s Sample, extraValues ...int64) {
	if len(s.Stack) == 0 {
		s.Stack = noStack
	}
	sample := &pprof.Sample{
		Value:    append([]int64{s.TotalBlocks, s.TotalBytes, s.LiveBlocks, s.LiveBytes}, extraValues...),
		Location: make([]*pprof.Location, len(s.Stack)),
		Label:    map[string][]string{},
	}
	for i, f := range s.Stack {
		sample.Location[i] = b.internLocation(f)
	}
	if s.Heap != "" {
		sample.Label["heap"] = []string{s.Heap}
	}
	if s.Type != "" {
		sample.Label["type"] = []string{s.Type}
	}
	b.Sample = append(b.Sample, sample)
}

func (b *builder) internLocation(f stacks.Frame) *pprof.Location {
	return internEntry(b.locations, &b.Location, f, func(id uint64) *pprof.Location {
		line := pprof.Line{Function: b.internFunction(f), Line: int64(f.Line)}
		return &pprof.Location{ID: id, Mapping: b.internMapping(f.Module), Address: f.Offset, Line: []pprof.Line{line}}
	})
}

func (b *builder) internFunction(f stacks.Frame) *pprof.Function {
	name := report.NameFunction(f)
	return internEntry(b.functions, &b.Function, stacks.Frame{Function: name, File: f.File}, func(id uint64) *pprof.Function {
		return &pprof.Function{ID: id, Name: name, SystemName: name, Filename: f.File}
	})
}

// internMapping marks module as symbolized, so that pprof does not look for it.
func (b *builder) internMapping(module string) *pprof.Mapping {
	return internEntry(b.mappings, &b.Mapping, module, func(id uint64) *pprof.Mapping {
		return &pprof.Mapping{
			ID: id, File: module, Limit: math.MaxInt64,
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
		}
	})
}

// internEntry returns the entry for key. If there is none, it creates one with the
// next id and appends it to list.
func internEntry[K comparable, V any](seen map[K]*V, list *[]*V, key K, create func(id uint64) *V) *V {
	v := seen[key]
	if v == nil {
		v = create(uint64(len(*list) + 1))
		seen[key], *list = v, append(*list, v)
	}
	return v
}
