//go:build linux && amd64 && cgo

package main

import (
	"cmp"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/testenv"
)

// peakProfile maps a stack's innermost named functions to its bytes at the peak.
type peakProfile map[string]int64

func (p peakProfile) add(functions []string, bytes int64) {
	const functionCount = 4
	p[strings.Join(functions[:min(len(functions), functionCount)], " < ")] += bytes
}

func (p peakProfile) listTopStacks(count int) []string {
	stacks := slices.SortedFunc(maps.Keys(p), func(a, b string) int { return cmp.Compare(p[b], p[a]) })
	return stacks[:min(len(stacks), count)]
}

// TestRunPeakAgreesWithHeaptrack expects each tool's top stacks to have the same bytes in the
// other. heaptrack does not count mmap, so Python is configured to use malloc.
func TestRunPeakAgreesWithHeaptrack(t *testing.T) {
	beginRunTest(t)
	environment := append(os.Environ(), "PYTHONMALLOC=malloc", "PYTHONHASHSEED=0", "PERL_HASH_SEED=0")
	for name, args := range map[string][]string{
		"perl":    {"-e", `my %h; $h{$_} = [($_) x 5] for 1..20000; my @keys = sort keys %h; undef %h`},
		"python3": {"-S", "-c", `import json; json.loads(json.dumps([{"n": str(i) * 60} for i in range(10000)]))`},
		"sqlite3": {":memory:", `create table t as with recursive c(x) as (select 1 union all select x+1 from c limit 30000)
			select hex(x*x) as v from c; create index i on t(v); drop table t`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command := append([]string{testenv.Tool(t, "/usr/bin/"+name, name)}, args...)
			expected := measureHeaptrackPeak(t, environment, command)
			r := newRun(t, append([]string{"--"}, command...)...)
			r.Env = environment
			r.start().wait()
			actual := peakProfile{}
			for _, site := range r.Profile.Sites {
				var functions []string
				for _, frame := range r.Profile.GetStack(&site) {
					if frame.Function != "" {
						functions = append(functions, frame.Function)
					}
				}
				actual.add(functions, site.Peak.Bytes)
			}

			stacks := slices.Compact(slices.Sorted(slices.Values(slices.Concat(expected.listTopStacks(5), actual.listTopStacks(5)))))
			if len(expected) < 5 || len(actual) < 5 {
				r.failf("got only the stacks %q", stacks)
			}
			for _, stack := range stacks {
				t.Logf("%9d %9d %s", actual[stack], expected[stack], stack)
				// heaptrack's own start-up changes the heap slightly.
				if math.Abs(float64(actual[stack]-expected[stack])) > 0.001*float64(r.Stats.PeakBytes) {
					t.Errorf("%s has %d bytes at the peak, but heaptrack reports %d", stack, actual[stack], expected[stack])
				}
			}
		})
	}
}

func measureHeaptrackPeak(t *testing.T, environment, command []string) peakProfile {
	t.Helper()
	directory := t.TempDir()
	cmd := exec.Command(testenv.Tool(t, "heaptrack"), append([]string{"-o", filepath.Join(directory, "trace")}, command...)...)
	cmd.Env = append(slices.Clip(environment), "DISPLAY=", "WAYLAND_DISPLAY=") // or it may open its viewer
	output, err := cmd.CombinedOutput()
	traces, _ := filepath.Glob(filepath.Join(directory, "trace.*"))
	if err != nil || len(traces) != 1 {
		t.Fatalf("heaptrack: %v\n%s", err, output)
	}
	runTool(t, directory, "heaptrack_print", "--flamegraph-cost-type", "peak", "--print-flamegraph", "stacks", traces[0])
	text, err := os.ReadFile(filepath.Join(directory, "stacks"))
	requireNoError(t, err)

	profile := peakProfile{}
	for line := range strings.Lines(string(text)) { // "outermost;function (file);0xaddress;innermost; bytes"
		fields := strings.Split(strings.TrimSpace(line), ";")
		bytes, err := strconv.ParseInt(strings.TrimSpace(fields[len(fields)-1]), 10, 64)
		requireNoError(t, err)
		var functions []string
		for _, field := range slices.Backward(fields[:len(fields)-1]) {
			if function, _, _ := strings.Cut(field, " ("); !strings.HasPrefix(function, "0x") {
				functions = append(functions, function)
			}
		}
		// heaptrack loads the C++ library, which allocates a pool for exceptions as it starts.
		if !slices.Contains(functions, "_dl_init") {
			profile.add(functions, bytes)
		}
	}
	return profile
}
