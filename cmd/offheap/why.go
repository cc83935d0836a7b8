package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/offheap/offheap/internal/settings"
	"github.com/offheap/offheap/snapshot"
)

type whyCmd struct {
	Type string `arg:"" help:"A type that top lists. The package may be omitted: Entry for cache.Entry."`
	File string `arg:"" help:"A .heapsnapshot file, a dump of Go's heap, or - for standard input."`

	Paths rowLimit `short:"n" default:"5" help:"How many paths to show; 0 shows all."`
	inputFlags
	outputFlags
}

func (whyCmd) Help() string {
	return `Each object is counted under its shortest path from a root. Paths that differ only
in indexes, keys or the length of a chain are shown as one.

Example:

    offheap why Session app.heapsnapshot`
}

func (c *whyCmd) Run() error {
	s, err := loadSnapshot(c.File, c.Binary)
	if err != nil {
		return err
	}
	t, err := s.FindType(c.Type)
	if err != nil {
		var notes strings.Builder
		printNotes(&notes, s.Notes())
		return fmt.Errorf("%w\n\"offheap top -n 0 FILE\" lists every type%s", err, strings.TrimSuffix(notes.String(), "\n"))
	}
	return c.write(whyReport{t, s.Why(t.Name, c.Paths.clamp(int(t.Count))), s.Notes()})
}

type whyReport struct {
	Type  snapshot.Type   `json:"type"`
	Paths []snapshot.Path `json:"paths"`
	Notes []string        `json:"notes,omitempty"`
}

func (r whyReport) print(w io.Writer) {
	formatTotals := func(t snapshot.Total, retained int64) string {
		return fmt.Sprintf("%s, %s own, %s retained", formatObjectCount(t.Count), settings.FormatSize(t.Size), settings.FormatSize(retained))
	}
	fmt.Fprintf(w, "%s: %s\n", formatName(r.Type.Name), formatTotals(r.Type.Total, r.Type.Retained))
	remainingCount := r.Type.Count
	for _, p := range r.Paths {
		fmt.Fprintf(w, "\n  %s\n", formatTotals(p.Total, p.Retained))
		printSteps(w, p)
		remainingCount -= p.Count
	}
	if remainingCount > 0 {
		fmt.Fprintf(w, "\n  %s on other paths; -n 0 shows all\n", formatObjectCount(remainingCount))
	}
	printNotes(w, r.Notes)
}
