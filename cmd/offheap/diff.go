package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/offheap/offheap/internal/settings"
	"github.com/offheap/offheap/snapshot"
)

type diffCmd struct {
	Old string `arg:"" help:"The earlier .heapsnapshot file, dump of Go's heap, or JSON report of offheap run."`
	New string `arg:"" help:"The later one."`

	Rows    rowLimit `short:"n" default:"20" help:"How many types or stacks to list; 0 lists all."`
	Explain uint8    `default:"3" help:"How many of the types that grew to show paths for."`
	Paths   uint8    `default:"2" help:"How many paths to show for each."`
	inputFlags
	OldBinary string `placeholder:"EXE" help:"The executable of the earlier dump, if it is another build."`
	outputFlags
}

func (diffCmd) Help() string {
	return `Types are ranked by the growth of their own size. NEW and FREED compare object ids,
so they need two snapshots of one heap; the other columns and the paths also work for
two runs of a program.

Two JSON reports are compared by stack. Stacks match if their functions do.

Examples:

    offheap diff noon.heapsnapshot midnight.heapsnapshot
    offheap diff main.json branch.json`
}

func (c *diffCmd) Run() error {
	if isReportFile(c.Old) || isReportFile(c.New) {
		return c.compareReports()
	}
	before, err := loadSnapshot(c.Old, cmp.Or(c.OldBinary, c.Binary))
	if err != nil {
		return err
	}
	after, err := loadSnapshot(c.New, c.Binary)
	if err != nil {
		return err
	}
	r := diffReport{Notes: slices.Compact(append(before.Notes(), after.Notes()...))}
	r.Old, _ = before.Totals()
	r.New, _ = after.Totals()
	changes := snapshot.Diff(before, after)
	for i, change := range changes[:c.Rows.clamp(len(changes))] {
		row := diffRow{Change: change}
		if i < int(c.Explain) && change.Size > 0 {
			row.Paths = snapshot.Growth(before, after, change.Name, int(c.Paths))
		}
		r.Types = append(r.Types, row)
	}
	return c.write(r)
}

type diffReport struct {
	Old   snapshot.Total `json:"old"`
	New   snapshot.Total `json:"new"`
	Types []diffRow      `json:"types"`
	Notes []string       `json:"notes,omitempty"`
}

type diffRow struct {
	snapshot.Change
	Paths []snapshot.Path `json:"paths,omitzero"`
}

func (r diffReport) print(w io.Writer) {
	defer printNotes(w, r.Notes)
	formatGrowth := func(t snapshot.Total) string {
		return formatSigned(t.Size, settings.FormatSize) + ", " + formatSigned(t.Count, formatObjectCount)
	}
	fmt.Fprintf(w, "%s -> %s: %s\n\n", settings.FormatSize(r.Old.Size), settings.FormatSize(r.New.Size),
		formatGrowth(snapshot.Total{Count: r.New.Count - r.Old.Count, Size: r.New.Size - r.Old.Size}))
	if len(r.Types) == 0 {
		fmt.Fprintln(w, "No type changed.")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "OWN SIZE\tRETAINED\tCOUNT\tNEW\tFREED\t  TYPE\n")
	for _, t := range r.Types {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t  %s\n", formatSigned(t.Size, settings.FormatSize), formatSigned(t.Retained, settings.FormatSize),
			formatSigned(t.Count, humanize.Comma), humanize.Comma(t.New), humanize.Comma(t.Freed), formatName(t.Name))
	}
	_ = table.Flush() // w's Flush reports the error
	for _, t := range r.Types {
		for _, p := range t.Paths {
			fmt.Fprintf(w, "\n  %s: %s\n", formatName(t.Name), formatGrowth(p.Total))
			printSteps(w, p)
		}
	}
}
