package report_test

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/report"
)

func newStack(function string, line int) report.Stack {
	return report.Stack{{Function: function, File: "a.c", Line: line}}
}

func newPeakCounts(bytes int64) report.Counts {
	return report.Counts{Allocated: report.Amount{Blocks: 1, Bytes: bytes}, Peak: report.Amount{Blocks: 1, Bytes: bytes}}
}

// newProfiledReport returns a report in which each function has one block at the peak.
func newProfiledReport(line int, bytesByFunction map[string]int64) *report.Report {
	r, builder := new(report.Report), new(report.ProfileBuilder)
	for function, bytes := range bytesByFunction {
		builder.AddSite(newStack(function, line), false, newPeakCounts(bytes))
		r.Stats.PeakBytes += bytes
		r.Stats.TotalBytes += bytes
		r.Stats.TotalBlocks++
	}
	r.Profile = &builder.Profile
	r.RankSites(r.Profile)
	return r
}

func TestProfileMergesStacksWithEqualLines(t *testing.T) {
	var builder report.ProfileBuilder
	unrolled := newStack("load", 3)
	unrolled[0].Offset = 0x40
	builder.AddSite(newStack("load", 3), false, newPeakCounts(1))
	builder.AddSite(unrolled, false, newPeakCounts(10))
	builder.AddSite(newStack("load", 3), true, newPeakCounts(100))
	builder.AddSite(newStack("load", 4), false, newPeakCounts(1000))
	var r report.Report
	r.RankSites(&builder.Profile)
	expected := []report.TopSite{
		{Blocks: 1, Bytes: 1000, Stack: newStack("load", 4)},
		{Blocks: 1, Bytes: 100, Stack: append(report.Stack{report.MappingFrame}, newStack("load", 3)...)},
		{Blocks: 2, Bytes: 11, Stack: newStack("load", 3)},
	}
	if !reflect.DeepEqual(r.Peak, expected) {
		t.Errorf("got %+v", r.Peak)
	}
}

func TestSmallSitesAreListedOnlyOverALimit(t *testing.T) {
	r := newProfiledReport(1, map[string]int64{"large": 1000, "small": 1})
	r.MostCalls = nil
	r.CheckLimits(report.Limits{PeakBytes: new(int64(1001))})
	if text := r.String(); r.ExceedsLimit() || !strings.Contains(text, "  100%  1000 B in 1 block\n        large a.c:1\n") || strings.Contains(text, "small") {
		t.Error(text)
	}
	r.CheckLimits(report.Limits{PeakBytes: new(int64(1000))})
	if text := r.String(); !r.ExceedsLimit() || !strings.Contains(text, "small a.c:1") {
		t.Error(text)
	}
}

func TestSimplifyOmitsLibraryInternals(t *testing.T) {
	const header = "/usr/include/c++/12/vector"
	stack := report.Stack{
		{Module: "libz.so.1", Offset: 1},
		{Function: "inflate", Module: "libz.so.1", Offset: 2},
		{Module: "libz.so.1", Offset: 3},
		{Function: "std::allocator<int>::allocate", File: header, Line: 4},
		{Function: "std::vector<int, std::allocator<int> >::resize", File: header, Line: 5},
		{Module: "program", Offset: 6},
		{Function: "main", Module: "program", Offset: 7},
	}
	const expected = "inflate libz.so.1+0x2\nlibz.so.1+0x3\nstd::vector<>::resize " + header + ":5\nprogram+0x6\n...\n"
	if got := stack.FormatBrief("", 4); got != expected {
		t.Errorf("got:\n%s", got)
	}
}

func TestElideTemplateArguments(t *testing.T) {
	for name, expected := range map[string]string{
		"a<b<c> >::d<e>":        "a<>::d<>",
		"std::operator<< <int>": "std::operator<< <>",
		"ptr<T>::operator->":    "ptr<>::operator->",
		"key::operator<":        "key::operator<",
		"<Vec<T> as Drop>::f":   "<Vec<> as Drop>::f",
		"a<b":                   "a<b",
	} {
		if got := report.ElideTemplateArguments(name); got != expected {
			t.Errorf("ElideTemplateArguments(%q) = %q, expected %q", name, got, expected)
		}
	}
}

func TestSparkline(t *testing.T) {
	timeline := new(report.Timeline)
	for i := range int64(80) {
		timeline.Microseconds = append(timeline.Microseconds, (i+1)*25_000)
		timeline.Bytes = append(timeline.Bytes, i/40*100)
	}
	timeline.Bytes[10] = 700
	expected := "Timeline:  ▁▁▁▁▁█" + strings.Repeat("▁", 14) + strings.Repeat("▂", 20) + " over 2s\n"
	if text := (&report.Report{Timeline: timeline}).String(); !strings.Contains(text, expected) {
		t.Error(text)
	}
}

func TestLargestEqualsSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		largest := report.Largest[int]{Limit: rapid.IntRange(1, 5).Draw(t, "limit")}
		var expected []report.Entry[int]
		for key, value := range rapid.SliceOf(rapid.Int64Range(-2, 9)).Draw(t, "values") {
			largest.Add(key, value)
			if value > 0 {
				expected = append(expected, report.Entry[int]{Key: key, Value: value})
			}
		}
		slices.SortStableFunc(expected, func(a, b report.Entry[int]) int { return cmp.Compare(b.Value, a.Value) })
		if expected = expected[:min(len(expected), largest.Limit)]; !slices.Equal(largest.Entries, expected) {
			t.Fatalf("got %v, expected %v", largest.Entries, expected)
		}
	})
}

func TestCompareMatchesStacksByFunction(t *testing.T) {
	before := newProfiledReport(1, map[string]int64{"unchanged": 500, "grown": 100, "shrunk": 60})
	after := newProfiledReport(2, map[string]int64{"unchanged": 500, "grown": 900, "shrunk": 50})
	after.Leaks = []report.Group{{Blocks: 1, Bytes: 8, Stack: newStack("leaked", 3)}}
	expected := []report.StackDiff{
		{Changes: []report.Change{{Metric: report.LeakedBytes, Old: 0, New: 8}}, Stack: newStack("leaked", 3)},
		{Changes: []report.Change{{Metric: report.PeakBytes, Old: 100, New: 900}, {Metric: report.AllocatedBytes, Old: 100, New: 900}}, Stack: newStack("grown", 2)},
		{Changes: []report.Change{{Metric: report.PeakBytes, Old: 60, New: 50}, {Metric: report.AllocatedBytes, Old: 60, New: 50}}, Stack: newStack("shrunk", 2)},
	}
	if diff := report.Compare(before, after, 0); !reflect.DeepEqual(diff.Stacks, expected) || diff.HasOnlyLeaks {
		t.Errorf("got %+v", diff)
	}
	if diff := report.Compare(before, after, 2); !reflect.DeepEqual(diff.Stacks, expected[:2]) {
		t.Errorf("with a limit of 2, got %+v", diff)
	}
	before.Profile = nil
	if diff := report.Compare(before, after, 0); !reflect.DeepEqual(diff.Stacks, expected[:1]) || !diff.HasOnlyLeaks {
		t.Errorf("without a profile, got %+v", diff)
	}
}
