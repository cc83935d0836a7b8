package harness

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

func printTable(w io.Writer, t Table, results []result) {
	fmt.Fprintf(w, "### %s\n\n", t.Title)
	if t.Note != "" {
		fmt.Fprintf(w, "%s\n\n", t.Note)
	}
	for _, g := range t.Goals {
		printGoal(w, g, results)
	}
}

func printGoal(w io.Writer, g Goal, results []result) {
	var columns []string
	for _, r := range results {
		for i, c := range r.Contenders {
			if _, ok := r.computeMedian(i, g.Metric); ok && !slices.Contains(columns, c.name) {
				columns = append(columns, c.name)
			}
		}
	}
	if len(columns) == 0 {
		return
	}
	printRow := func(first string, middle []string, ratio, status string) {
		fmt.Fprintf(w, "| %s | %s | %s | %s |\n", first, strings.Join(middle, " | "), ratio, status)
	}
	printRow(string(g.Metric), columns, "ratio", "target")
	printRow("---", slices.Repeat([]string{"--:"}, len(columns)), "--:", "---")

	var logSum, ratioCount float64
	for _, r := range results {
		cells := make([]string, len(columns))
		subject, best := math.NaN(), math.NaN()
		for i, c := range r.Contenders {
			v, ok := r.computeMedian(i, g.Metric)
			if !ok {
				continue
			}
			cells[slices.Index(columns, c.name)] = formatNumber(v)
			if i == 0 {
				subject = v
			} else if !c.excludedFromRatio && (math.IsNaN(best) || v < best) {
				best = v
			}
		}
		if strings.Join(cells, "") == "" {
			continue
		}
		target, ok := r.Targets[g.Metric]
		if !ok {
			target = g.Each
		}
		ratio, status := target.formatCells(subject, best/subject)
		printRow(r.Name, cells, ratio, status)
		if subject > 0 && best > 0 {
			logSum += math.Log(best / subject)
			ratioCount++
		}
	}
	if g.Mean.kind != noTarget && ratioCount > 0 {
		ratio, status := g.Mean.formatCells(math.NaN(), math.Exp(logSum/ratioCount))
		printRow("**geometric mean**", make([]string, len(columns)), ratio, status)
	}
	fmt.Fprintln(w)
}

// formatNumber shows three significant digits, and no exponent.
func formatNumber(v float64) string {
	if v == math.Trunc(v) || math.Abs(v) >= 100 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'f', 2-int(math.Floor(math.Log10(math.Abs(v)))), 64)
}
