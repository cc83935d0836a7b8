package main

// Code shared by top, why and diff: printing sizes and paths.

import (
	"bufio"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/snapshot"
)

// A result is a command's output. Its exported fields are the JSON form.
type result interface{ print(io.Writer) }

type outputFlags struct {
	JSON bool `help:"Print JSON, with sizes in bytes."`
}

func (f outputFlags) write(r result) error {
	out := bufio.NewWriter(os.Stdout)
	if f.JSON {
		if err := json.MarshalWrite(out, r, jsontext.WithIndent("  ")); err != nil {
			return err
		}
		fmt.Fprintln(out)
	} else {
		r.print(out)
	}
	return out.Flush()
}

// A rowLimit is a number of rows from a flag, where 0 means all.
type rowLimit uint32

func (l rowLimit) clamp(rows int) int {
	if l == 0 {
		return rows
	}
	return min(rows, int(l))
}

// maxNameLength is the most characters of a name that a table or a path shows.
const maxNameLength = 120

// formatName truncates a name from the snapshot, and escapes its control
// characters.
func formatName(s string) string {
	if runes := []rune(s); len(runes) > maxNameLength {
		s = string(runes[:maxNameLength]) + "..."
	}
	return report.Escape(s)
}

// formatSigned prefixes a positive n with a plus sign.
func formatSigned(n int64, format func(int64) string) string {
	if n > 0 {
		return "+" + format(n)
	}
	return format(n)
}

func formatCount(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func formatObjectCount(n int64) string { return formatCount(n, "object") }

func printSteps(w io.Writer, p snapshot.Path) {
	if len(p.Steps) == 0 {
		fmt.Fprintln(w, "    (no root keeps these alive)")
	}
	indent := "   "
	if p.Expression != "" {
		fmt.Fprintln(w, indent, report.Escape(p.Expression))
		indent += "  "
	}
	for _, step := range p.Steps {
		line := formatName(step.Edge)
		if step.Key != "" && p.Count == 1 {
			line = formatName(step.Key)
		}
		if step.Type != "" {
			line += " -> " + formatName(step.Type)
		}
		if step.Key != "" && p.Count != 1 {
			line += "   such as " + formatName(step.Key)
		}
		fmt.Fprintln(w, indent, line)
		if step.Folded > 0 {
			fmt.Fprintf(w, "%s   ... up to %s through %s\n", indent,
				formatCount(int64(step.Folded), "more step"), formatName(strings.Join(step.Through, " ")))
		}
	}
}

// printNotes prints what the snapshots lack.
func printNotes(w io.Writer, notes []string) {
	for _, note := range notes {
		fmt.Fprintf(w, "\nNote: %s\n", report.Escape(note))
	}
}
