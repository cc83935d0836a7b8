package rc

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
)

// leakGroups groups undestroyed values by their type and the stack that created them.
type leakGroups map[creationSite]*leakGroup

type creationSite struct {
	typeName  string
	createdAt stacks.ID
}

type leakGroup struct {
	creationSite
	valueCount, unreachableCount int64
	referenceCounts              map[call]int64
	latest                       []call // the most recent calls on one of the values
}

// add counts record's value, and reports whether it is the first from its creation site.
func (groups leakGroups) add(record *valueRecord, isUnreachable bool) (isFirst bool) {
	siteCounts, latest := record.takeSnapshot()
	if len(siteCounts) == 0 {
		return false // its last release is in progress
	}
	site := creationSite{record.typeName, record.createdAt}
	isFirst = groups[site] == nil
	if isFirst {
		groups[site] = &leakGroup{creationSite: site, referenceCounts: map[call]int64{}, latest: latest}
	}
	g := groups[site]
	g.valueCount++
	if isUnreachable {
		g.unreachableCount++
	}
	for _, s := range siteCounts {
		g.referenceCounts[s.call] += s.count
	}
	return isFirst
}

func (groups leakGroups) clone() leakGroups {
	clone := leakGroups{}
	for site, g := range groups {
		c := *g
		c.referenceCounts = maps.Clone(g.referenceCounts)
		clone[site] = &c
	}
	return clone
}

func (groups leakGroups) newError() error {
	if len(groups) == 0 {
		return nil
	}
	var valueCount int64
	var text strings.Builder
	for _, g := range slices.SortedFunc(maps.Values(groups), func(a, b *leakGroup) int {
		return cmp.Or(cmp.Compare(b.valueCount, a.valueCount), cmp.Compare(a.createdAt, b.createdAt), cmp.Compare(a.typeName, b.typeName))
	}) {
		valueCount += g.valueCount
		g.writeText(&text)
	}
	return &LeakError{valueCount, fmt.Sprintf("rc: %s never destroyed; release each reference listed here\n%s",
		report.FormatCount(valueCount, "value"), strings.TrimRight(text.String(), "\n"))}
}

func (g *leakGroup) writeText(w *strings.Builder) {
	unreachableNote := ""
	if g.unreachableCount > 0 {
		unreachableNote = fmt.Sprintf(" (%d no longer reachable)", g.unreachableCount)
	}
	w.WriteString(formatSection(g.createdAt, "%s of type %s%s, created at", report.FormatCount(g.valueCount, "value"), g.typeName, unreachableNote))

	for _, c := range slices.SortedFunc(maps.Keys(g.referenceCounts), func(a, b call) int {
		return cmp.Or(cmp.Compare(g.referenceCounts[b], g.referenceCounts[a]), cmp.Compare(a.stack, b.stack))
	}) {
		references := report.FormatCount(g.referenceCounts[c], "reference")
		if c.op == opNew {
			fmt.Fprintf(w, "\nheld by %s from that New\n", references)
		} else {
			w.WriteString(formatSection(c.stack, "held by %s from %s", references, c.op))
		}
	}

	if len(g.latest) > 1 {
		w.WriteString("\nlatest calls:\n")
		for _, c := range g.latest {
			if frames := stackTable.Frames(c.stack); len(frames) > 0 {
				fmt.Fprintf(w, "    %-7s %s\n", c.op, report.FormatFrame(frames[0]))
			}
		}
	}
}
