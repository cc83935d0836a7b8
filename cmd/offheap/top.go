package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/offheap/offheap/internal/settings"
	"github.com/offheap/offheap/snapshot"
)

type topCmd struct {
	File string `arg:"" help:"A .heapsnapshot file, a dump of Go's heap, or - for standard input."`

	Rows  rowLimit `short:"n" default:"20" help:"How many types to list; 0 lists all."`
	Sort  string   `default:"retained" enum:"retained,size,count" help:"What to rank by: ${enum}."`
	Pprof string   `placeholder:"FILE" help:"Also write a pprof profile of retained size, for a flame graph."`
	inputFlags
	outputFlags
}

func (topCmd) Help() string {
	return `A type's retained size is what its objects keep alive, themselves included.
The file comes from gc.Heap.WriteSnapshot, goheap.WriteSnapshot, Node.js or Chrome, or
from runtime/debug.WriteHeapDump.

Examples:

    offheap top --sort=size app.heapsnapshot
    offheap top --binary ./server heap.dump`
}

func (c *topCmd) Run() error {
	s, err := loadSnapshot(c.File, c.Binary)
	if err != nil {
		return err
	}
	if c.Pprof != "" {
		if err := writeRetainedProfile(s, c.Pprof); err != nil {
			return err
		}
	}
	types := s.Types()
	switch c.Sort {
	case "size":
		slices.SortStableFunc(types, func(a, b snapshot.Type) int { return cmp.Compare(b.Size, a.Size) })
	case "count":
		slices.SortStableFunc(types, func(a, b snapshot.Type) int { return cmp.Compare(b.Count, a.Count) })
	}
	r := topReport{TypeCount: len(types), Types: types[:c.Rows.clamp(len(types))], Notes: s.Notes()}
	r.Total, r.Unreachable = s.Totals()
	return c.write(r)
}

func writeRetainedProfile(s *snapshot.Snapshot, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(s.WriteProfile(file), file.Close())
}

type topReport struct {
	Total       snapshot.Total  `json:"total"`
	Unreachable snapshot.Total  `json:"unreachable"`
	TypeCount   int             `json:"type_count"`
	Types       []snapshot.Type `json:"types"`
	Notes       []string        `json:"notes,omitempty"`
}

func (r topReport) print(w io.Writer) {
	fmt.Fprintf(w, "%s of %s, %s", formatObjectCount(r.Total.Count), formatCount(int64(r.TypeCount), "type"), settings.FormatSize(r.Total.Size))
	if r.Unreachable.Count > 0 {
		fmt.Fprintf(w, "; no root reaches %s of them, %s", humanize.Comma(r.Unreachable.Count), settings.FormatSize(r.Unreachable.Size))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\n\nRETAINED\tSHARE\tOWN SIZE\tCOUNT\t  TYPE\n")
	for _, t := range r.Types {
		fmt.Fprintf(table, "%s\t%.1f%%\t%s\t%s\t  %s\n", settings.FormatSize(t.Retained),
			100*float64(t.Retained)/float64(max(r.Total.Size, 1)), settings.FormatSize(t.Size), humanize.Comma(t.Count), formatName(t.Name))
	}
	_ = table.Flush() // w's Flush reports the error
	printNotes(w, r.Notes)
}
