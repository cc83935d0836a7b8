package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/offheap/offheap/internal/settings"
	"github.com/offheap/offheap/internal/stacks"
)

// Every report has rankings, so their text is shortened unless they explain an exceeded limit.
const (
	briefPeakSiteCount = 5
	briefCallSiteCount = 3
	briefFrameCount    = 8
	minBriefPercent    = 1
)

// RankedSites are one of a report's rankings, with what is needed to present it.
type RankedSites struct {
	Title string
	Sites []TopSite

	total       int64 // over all sites
	isByBytes   bool  // total is of bytes, and otherwise of blocks
	briefLength int
	isOverLimit bool
}

// ListRankings returns those of r's rankings that are not empty.
func (r *Report) ListRankings() []RankedSites {
	return slices.DeleteFunc([]RankedSites{{
		Title: "Live at the peak of " + settings.FormatSize(r.Stats.PeakBytes), Sites: r.Peak, total: r.Stats.PeakBytes,
		isByBytes: true, briefLength: briefPeakSiteCount, isOverLimit: r.Exceeded.PeakBytes != nil,
	}, {
		Title: "Most allocation calls", Sites: r.MostCalls, total: r.Stats.TotalBlocks,
		briefLength: briefCallSiteCount, isOverLimit: r.Exceeded.TotalBlocks != nil,
	}, {
		Title: "Most short-lived blocks", Sites: r.MostShortLived, total: r.ShortLivedBlocks,
		briefLength: briefCallSiteCount,
	}}, func(ranked RankedSites) bool { return len(ranked.Sites) == 0 })
}

// GetPercent returns site's percentage of what all sites have together.
func (ranked RankedSites) GetPercent(site TopSite) float64 {
	value := site.Blocks
	if ranked.isByBytes {
		value = site.Bytes
	}
	return 100 * float64(value) / float64(max(ranked.total, value, 1))
}

// FormatAmount returns the site's blocks, and their rounded size if that is known.
func (site TopSite) FormatAmount() string {
	if site.Bytes == 0 {
		return FormatCount(site.Blocks, "block")
	}
	return settings.FormatSize(site.Bytes) + " in " + FormatCount(site.Blocks, "block")
}

func (r *Report) writeRankings(b *strings.Builder) {
	for _, ranked := range r.ListRankings() {
		b.WriteString("\n" + ranked.Title + ":\n")
		for i, site := range ranked.Sites {
			frameCount := briefFrameCount
			if ranked.isOverLimit {
				frameCount = len(site.Stack)
			} else if i == ranked.briefLength || i > 0 && ranked.GetPercent(site) < minBriefPercent {
				break
			}
			fmt.Fprintf(b, "  %3.0f%%  %s\n%s", ranked.GetPercent(site), site.FormatAmount(), site.Stack.FormatBrief("        ", frameCount))
		}
	}
}

// FormatBrief returns an indented line for each of the first frameCount frames of [Stack.Simplify].
func (s Stack) FormatBrief(indent string, frameCount int) string {
	var b strings.Builder
	for i, frame := range s.Simplify() {
		if i == frameCount {
			b.WriteString(indent + "...\n")
			break
		}
		b.WriteString(indent + FormatFrame(frame) + "\n")
	}
	return b.String()
}

// Simplify returns s without template arguments, and without the internals of libraries: the
// frames in the C++ library's headers that those headers called, and the unnamed frames that a
// named function of the same shared library called.
func (s Stack) Simplify() Stack {
	isInHeader := func(frame stacks.Frame) bool { return strings.Contains(frame.File, "/include/c++/") }
	var simplified Stack
	var caller stacks.Frame // the last frame that was kept
	for _, frame := range slices.Backward(s) {
		isLibraryInternal := frame.Function == "" && caller.Function != "" && frame.Module == caller.Module && strings.Contains(frame.Module, ".so")
		if isLibraryInternal || isInHeader(frame) && isInHeader(caller) {
			continue
		}
		frame.Function = ElideTemplateArguments(frame.Function)
		simplified, caller = append(simplified, frame), frame
	}
	slices.Reverse(simplified)
	return simplified
}

// ElideTemplateArguments turns "std::vector<int>::insert" into "std::vector<>::insert". A name
// whose angle brackets are not balanced, such as that of an operator, keeps its unbalanced end.
func ElideTemplateArguments(name string) string {
	var b strings.Builder
	depth, copiedLength, argumentsStart := 0, 0, 0
	for i := range len(name) {
		switch {
		case name[i] == '<' && depth == 0 && (i == 0 || strings.HasSuffix(strings.TrimSuffix(name[:i], "<"), "operator")):
			// an operator, or the start of a Rust name such as "<T as Trait>::method"
		case name[i] == '<':
			if depth == 0 {
				argumentsStart = i + 1
			}
			depth++
		case name[i] == '>' && depth > 0:
			depth--
			if depth == 0 {
				b.WriteString(name[copiedLength:argumentsStart])
				copiedLength = i
			}
		}
	}
	return b.String() + name[copiedLength:]
}
