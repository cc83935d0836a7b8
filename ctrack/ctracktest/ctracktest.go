// Package ctracktest fails a test that leaks C memory.
//
// A test binary that imports it tracks every C block, with no sampling.
package ctracktest

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/offheap/offheap/ctrack/internal/linked"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
)

// Check fails the test if, when it ends, a C block or an anonymous mapping that was
// allocated after this call is still live. The failure gives each one's stack. Call Check
// first, so that the test's other cleanups run before it.
//
// A block is not a leak if it is reachable from a global or thread-local variable, from a
// block that was allocated before the call, or from a Go object that is itself reachable, as
// a library's cache is. Nor is it one if a function, file or module in its stack matches one
// of patterns, which have the syntax of a LeakSanitizer suppression.
// With -v, the blocks that only Go reaches are logged, each with the path to it.
//
// Check covers the whole process, so a test that runs in parallel with others fails on
// their blocks too. Where ctrack is unsupported, it logs that and checks nothing.
func Check(t testing.TB, patterns ...string) {
	t.Helper()
	tracked, err := linked.GetTables()
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		t.Logf("C leaks are not checked: %v", err)
		return
	case err != nil:
		t.Fatal(err)
	case tracked.Options.SampleRate != 0:
		t.Fatal("ctracktest: leaks cannot be checked under offheap run --sample")
	}

	c := checker{earlierBlocks: blockSet{}, lastEarlierRegionID: tracked.LastRegionID, listsHeldBlocks: isVerbose()}
	for block := range tracked.IterateBlocks() {
		c.earlierBlocks[block.Entry] = true
	}
	for _, pattern := range patterns {
		c.suppressions.Add(strings.ToValidUTF8(pattern, "*"))
	}
	t.Cleanup(func() {
		t.Helper()
		defer linked.Symbols.ReleaseDebugInfo()
		switch found, err := c.findPersistentLeaks(); {
		case err != nil:
			t.Errorf("ctracktest: cannot search for leaks: %v", err)
		case len(found.leaks) > 0:
			t.Error(formatReport(tracked, found.leaks))
		case len(found.heldByGo) > 0:
			t.Log("ctracktest: no leaks\n" + report.FormatGroups(found.heldByGo, "held only from Go's heap"))
		}
	})
}

// isVerbose is [testing.Verbose], which panics outside a test binary.
func isVerbose() bool { return testing.Testing() && flag.Parsed() && testing.Verbose() }

func formatReport(t tables.Tables, leaks []report.Group) string {
	live, peakBytes := t.SumLive()
	total := t.SumAllocated()
	r := report.Report{
		Name: "C's heap", Leaks: leaks,
		Stats: report.Stats{Blocks: live.Blocks, Bytes: live.Bytes, PeakBytes: peakBytes, TotalBlocks: total.Blocks, TotalBytes: total.Bytes},
	}
	r.Normalize()
	return r.String()
}
