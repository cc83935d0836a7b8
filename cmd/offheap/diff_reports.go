package main

// The diff command for the JSON reports of offheap run and memdebug.

import (
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/settings"
)

// isReportFile reports whether path is a regular file with a JSON report. It does not read a
// pipe, whose contents would be lost.
func isReportFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return report.StartsLikeJSON(file)
}

// loadReport reads a report from a file, or from standard input if path is "-".
func loadReport(path string) (*report.Report, error) {
	var data []byte
	var err error
	if path == "-" {
		data, err = io.ReadAll(os.Stdin)
	} else {
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, err
	}
	r, err := report.ParseJSON(data)
	if err != nil {
		return nil, errors.New(report.Escape(path + ": " + err.Error()))
	}
	return r, nil
}

func (c *diffCmd) compareReports() error {
	before, err := loadReport(c.Old)
	if err != nil {
		return err
	}
	after, err := loadReport(c.New)
	if err != nil {
		return err
	}
	return c.write(reportDiff(report.Compare(before, after, int(c.Rows))))
}

type reportDiff report.Diff

var metricFormats = map[report.Metric]struct {
	label  string
	format func(int64) string
}{
	report.LeakedBytes:      {"leaked", settings.FormatSize},
	report.PeakBytes:        {"peak", settings.FormatSize},
	report.LiveBytes:        {"live at the end", settings.FormatSize},
	report.AllocatedBytes:   {"allocated", settings.FormatSize},
	report.AllocatedBlocks:  {"allocations", humanize.Comma},
	report.ShortLivedBlocks: {"short-lived blocks", humanize.Comma},
}

func (d reportDiff) print(w io.Writer) {
	const frameCount = 16
	printChanges(w, d.Totals)
	if d.HasOnlyLeaks {
		fmt.Fprintln(w, "\nA report has no profile, so stacks are compared only by their leaks.")
	}
	if len(d.Stacks) == 0 {
		fmt.Fprintln(w, "\nNo stack changed.")
	}
	for _, stack := range d.Stacks {
		fmt.Fprintln(w)
		printChanges(w, stack.Changes)
		fmt.Fprint(w, stack.Stack.FormatBrief("    ", frameCount))
	}
}

func printChanges(w io.Writer, changes []report.Change) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, change := range changes {
		metric := metricFormats[change.Metric]
		fmt.Fprintf(table, "%s\t%s\t%s -> %s\n",
			metric.label, formatSigned(change.New-change.Old, metric.format), metric.format(change.Old), metric.format(change.New))
	}
	_ = table.Flush() // w's Flush reports the error
}
