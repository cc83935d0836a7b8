//go:build linux && amd64 && cgo

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/offheap/offheap/internal/report"
)

const mib = 1 << 20

func runProfileCase(t *testing.T, name string, flags ...string) *run {
	t.Helper()
	return runOffheap(t, append(flags, compileFile(t, "profile.c"), name)...)
}

func (r *run) expectTopSite(sites []report.TopSite, index int, blocks, bytes int64, frames ...string) {
	r.t.Helper()
	if index >= len(sites) || sites[index].Blocks != blocks || sites[index].Bytes != bytes {
		r.failf("site %d of %+v does not have %d bytes in %d blocks", index, sites, bytes, blocks)
	}
	r.expectStack(sites[index].Stack, frames...)
}

func TestRunRanksSites(t *testing.T) {
	beginRunTest(t)
	pprofPath, htmlPath := filepath.Join(t.TempDir(), "heap.pprof"), filepath.Join(t.TempDir(), "report.html")
	r := runProfileCase(t, "batch", "--pprof", pprofPath, "--html", htmlPath).expectResult(0, 0, 0)
	r.expectTopSite(r.Peak, 0, 50, 50*mib, "allocate_batch@profile.batch", "main")
	r.expectTopSite(r.MostCalls, 0, 500, 500*mib, "allocate_temporaries@profile.temporaries")
	r.expectTopSite(r.MostShortLived, 0, 500, 0, "allocate_temporaries@profile.temporaries")
	if len(r.Peak) != 1 || r.ShortLivedBlocks != 1004 || slices.Max(r.Timeline.Bytes) != 50*mib {
		r.failf("got %d sites at the peak, %d short-lived blocks and the timeline %v", len(r.Peak), r.ShortLivedBlocks, r.Timeline.Bytes)
	}

	data, err := os.ReadFile(pprofPath)
	requireNoError(t, err)
	profile, err := pprof.ParseData(data)
	requireNoError(t, err)
	totals := map[string]int64{}
	for _, sample := range profile.Sample {
		for i, sampleType := range profile.SampleType {
			totals[sample.Location[0].Line[0].Function.Name+" "+sampleType.Type] += sample.Value[i]
		}
	}
	if totals["allocate_batch peak_space"] != 50*mib || totals["allocate_batch peak_objects"] != 50 ||
		totals["allocate_temporaries peak_space"] != 0 || totals["allocate_temporaries short_lived_objects"] != 1000 {
		t.Errorf("the profile's totals are %v", totals)
	}
	if page, err := os.ReadFile(htmlPath); err != nil || !strings.Contains(string(page), "allocate_batch") {
		t.Errorf("the page lacks allocate_batch: %v", err)
	}
}

func TestRunNamesThePeakWithoutOutputFiles(t *testing.T) {
	beginRunTest(t)
	r := newRun(t)
	r.Args = []string{"offheap", "run", compileFile(t, "profile.c"), "batch"}
	r.start().wait().expectText("Live at the peak of 50 MiB:\n  100%  50 MiB in 50 blocks\n        allocate_batch /")
}

func TestRunPeakIncludesMappingsAndRealloc(t *testing.T) {
	beginRunTest(t)
	r := runProfileCase(t, "mapping").expectResult(0, 0, 0)
	r.expectTopSite(r.Peak, 0, 1, 6*mib, "mmap", "mapping@profile.mapping")
	r.expectTopSite(r.Peak, 1, 1, 4*mib, "mapping@profile.realloc")
	if len(r.Peak) != 2 || r.ShortLivedBlocks != 2 {
		r.failf("got %d sites at the peak and %d short-lived blocks, expected 2 of each", len(r.Peak), r.ShortLivedBlocks)
	}
}

func TestRunPeakOfSeveralImages(t *testing.T) {
	beginRunTest(t)
	r := runProfileCase(t, "batch_then_exec").expectResult(0, 0, 0)
	r.expectTopSite(r.Peak, 0, 50, 50*mib, "allocate_batch")
	if len(r.Peak) != 1 {
		r.failf("the peak includes the lower one after the exec")
	}

	r = runOffheap(t, "sh", "-c", `"$0" batch; "$0" batch; true`, compileFile(t, "profile.c"))
	r.expectTopSite(r.Peak, 0, 100, 100*mib, "allocate_batch")
	if highest := slices.Max(r.Timeline.Bytes); highest < 50*mib || highest > 51*mib {
		r.failf("the timeline reaches %d bytes, though the processes did not overlap", highest)
	}
}

func TestRunPeakIsExactWithThreadsAndManyStacks(t *testing.T) {
	beginRunTest(t)
	r := runProfileCase(t, "random_paths").expectResult(0, 0, 0)
	expected := strings.Fields(r.stdout.String())
	bytesByPath := make([]int64, len(expected))
	for _, site := range r.Profile.Sites {
		path, bitCount := 0, 0
		for _, frame := range r.Profile.GetStack(&site) {
			if bit := slices.Index([]string{"take_zero_branch", "take_one_branch"}, frame.Function); bit >= 0 {
				path, bitCount = path<<1|bit, bitCount+1
			}
		}
		if bitCount > 0 {
			bytesByPath[path] += site.Peak.Bytes
		}
	}
	for path, bytes := range bytesByPath {
		if strconv.FormatInt(bytes, 10) != expected[path] {
			t.Fatalf("path %d has %d bytes at the peak, expected %s", path, bytes, expected[path])
		}
	}
	r.expectTopSite(r.Peak, 0, 50, 50*mib, "allocate_batch")
}

func TestRunTimelineHasEachPhase(t *testing.T) {
	beginRunTest(t)
	r := runProfileCase(t, "phases").expectResult(0, 0, 0)
	timeline := r.Timeline
	if len(timeline.Series) != 2 || timeline.Bytes[len(timeline.Bytes)-1] != 2*mib || !slices.IsSorted(timeline.Microseconds) {
		r.failf("got the timeline %+v", timeline)
	}
	first, second := timeline.Series[0], timeline.Series[1]
	r.expectStack(first.Stack, "phases@profile.first_phase")
	r.expectStack(second.Stack, "phases@profile.second_phase")
	if start := slices.Index(first.Bytes, 8*mib); start < 0 || slices.Index(second.Bytes, 2*mib) <= start {
		r.failf("got the series %v and %v", first.Bytes, second.Bytes)
	}
}

func TestRunLimits(t *testing.T) {
	beginRunTest(t)
	runProfileCase(t, "batch", "--max-peak", "50MiB", "--max-allocs", "1050").expectResult(0, 0, 0)
	runProfileCase(t, "batch", "--max-peak", "49MiB").expectResult(statusFinding, 0, 0).
		expectText("the peak of 52428800 bytes (50 MiB) exceeds the limit of 49 MiB").expectText("allocate_batch")
	runProfileCase(t, "batch", "--max-allocs", "1049").expectResult(statusFinding, 0, 0).
		expectText("the total of 1050 allocations exceeds the limit of 1049").expectText("allocate_temporaries")
	runProfileCase(t, "batch", "--max-allocs", "0").expectResult(statusFinding, 0, 0)
	runProfileCase(t, "batch", "--max-peak", "10MiB", "--sample", "512KiB").expectResult(statusFinding, 0, 0)
	runProfileCase(t, "batch", "--max-allocs=-1").expectText("--max-allocs must be at least 0")
}

func TestDiffMatchesStacksAcrossBuilds(t *testing.T) {
	beginRunTest(t)
	before := runOffheap(t, compileFile(t, "profile.c"), "batch")
	after := runOffheap(t, "sh", "-c", `"$0" batch; exec "$0" mapping`, compileFile(t, "profile.c", "-O1"))
	var diff report.Diff
	requireNoError(t, json.Unmarshal([]byte(runTool(t, ".", "offheap", "diff", "--json", "-n0", before.jsonPath, after.jsonPath)), &diff))
	before.expectStack(diff.Stacks[0].Stack, "mmap", "mapping@profile.mapping")
	for _, changed := range diff.Stacks {
		if strings.HasPrefix(changed.Stack[0].Function, "allocate_") {
			t.Errorf("an unchanged stack is listed: %+v", changed)
		}
	}
}
