package gc_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/gc"
)

func TestStatsAreConsistent(t *testing.T) {
	const nodeCount, largeSize = 50_000, 200_000
	h := newHeap(t, gc.Options{Limit: 64 * mib})
	list, bytes := gc.NewRoot[gc.Ref[listNode]](h), gc.NewRoot[gc.Slice[byte]](h)
	checkStats := func() gc.Stats {
		st := h.Stats()
		sum := st.Large
		for _, space := range st.Generations {
			sum.Used, sum.Reserved, sum.Regions = sum.Used+space.Used, sum.Reserved+space.Reserved, sum.Regions+space.Regions
		}
		requireInRange(t, "used by the records of two roots", st.Used-sum.Used-st.Charged, 0, 2*maxRecordSize)
		requireEqual(t, "reserved", sum.Reserved, st.Reserved)
		requireEqual(t, "regions", sum.Regions, st.Regions)
		requireEqual(t, "used and free", sum.Used+st.Free, st.Reserved)
		mustRead(t, h, func(s *gc.Scope) { requireEqual(t, "Scope.Used", s.Used(), st.Used) })
		return st
	}
	mustWrite(t, h, func(s *gc.Scope) {
		bytes.Store(s, gc.MakeSlice[byte](s, largeSize))
		s.Charge(1000)
		pushNodes(s, list, nodeCount)
		allocateGarbage(s, mib)
	})
	checkStats()
	requireNoError(t, h.Collect(gc.Gen2))

	st := checkStats()
	requireEqual(t, "limit", st.Limit, 64*mib)
	requireInRange(t, "Gen2", st.Generations[gc.Gen2].Used, nodeCount*listNodeSize, nodeCount*listNodeSize+kib)
	requireInRange(t, "large", st.Large.Used, largeSize, largeSize+kib)
	requireInRange(t, "allocated", st.Allocated, nodeCount*listNodeSize+largeSize+mib, nodeCount*listNodeSize+largeSize+mib+2*kib)
	requireInRange(t, "promoted", st.Promoted, nodeCount*listNodeSize, 2*st.Allocated)
	requireInRange(t, "Stats.Share", st.Share, 1e-9, 1)
	requireInRange(t, "longest pause", st.Pauses.Max, st.Pauses.Total/time.Duration(st.Pauses.Count), st.Pauses.Total)
	var pauses int64
	for _, n := range st.Pauses.Buckets {
		pauses += n
	}
	requireEqual(t, "pauses in the histogram", pauses, st.Pauses.Count)
}

func TestHooksAreCalledForEachCollection(t *testing.T) {
	var started, ended []gc.Event
	h := newHeap(t, gc.Options{
		Name:    "hooked",
		OnStart: func(e gc.Event) { started = append(started, e) },
		OnEnd:   func(e gc.Event) { ended = append(ended, e) },
	})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	for i, gen := range generations {
		mustWrite(t, h, func(s *gc.Scope) {
			pushNodes(s, list, 10)
			gc.MakeSlice[byte](s, 1000)
		})
		requireNoError(t, h.Collect(gen))
		requireEqual(t, "starts and ends", [2]int{len(started), len(ended)}, [2]int{i + 1, i + 1})
		e := ended[i]
		requireEqual(t, "start", started[i], gc.Event{Heap: "hooked", Generation: gen, Cause: gc.CauseRequest, Before: e.Before})
		requireEqual(t, "generation", e.Generation, gen)
		requireEqual(t, "freed", e.Before-e.After, 1008)
		requireEqual(t, "collections", h.Stats().Generations[gen].Collections, 1)
	}

	mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, 200_000) })
	requireNoError(t, h.Collect(gc.Gen2))
	requireEqual(t, "cause", ended[len(generations)].Cause, gc.CauseAllocation)
	requireEqual(t, "starts", len(started), len(ended))
	requireEqual(t, "collections", countCollections(h), int64(len(ended)))
}

func TestEnvironmentSuppliesDefaults(t *testing.T) {
	t.Setenv("OFFHEAP_GC", "limit=2MiB,stress=1")
	h := newHeap(t, gc.Options{})
	requireEqual(t, "the default limit", h.Limit(), 2*mib)
	requireEqual(t, "a limit that is set", newHeap(t, gc.Options{Limit: mib}).Limit(), mib)
	mustWrite(t, h, func(s *gc.Scope) {
		gc.New(s, 0)
		before := countCollections(h)
		s.Safepoint()
		requireEqual(t, "collections at one safepoint", countCollections(h)-before, 1)
	})
}

func TestInvalidOptionsReturnErrors(t *testing.T) {
	for _, o := range []gc.Options{{Limit: -1}, {PauseTarget: -1}, {SampleRate: -1}, {NearLimitShare: 80}} {
		_, err := gc.NewHeap(o)
		requireErrorIs(t, err, gc.ErrInvalid)
	}
	for _, text := range []string{"limit=invalid", "limt=1MiB", "trace=invalid"} {
		t.Setenv("OFFHEAP_GC", text)
		if _, err := gc.NewHeap(gc.Options{}); err == nil || !strings.Contains(err.Error(), "OFFHEAP_GC") {
			t.Errorf("%s: got error %v, expected one that names the variable", text, err)
		}
	}
}

func TestTracePrintsALineForEachCollection(t *testing.T) {
	t.Setenv("OFFHEAP_GC", "trace=1")
	file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	requireNoError(t, err)
	defer file.Close()
	defer func(original *os.File) { os.Stderr = original }(os.Stderr)
	os.Stderr = file

	h := newHeap(t, gc.Options{Name: "traced"})
	mustWrite(t, h, func(s *gc.Scope) { gc.MakeSlice[byte](s, 1016) })
	requireNoError(t, h.Collect(gc.Gen0))
	requireNoError(t, h.Collect(gc.Gen2))

	text, err := os.ReadFile(file.Name())
	requireNoError(t, err)
	expected := regexp.MustCompile(`^gc "traced": gen0 \(request\) 1 KiB -> 0 B, .* paused\ngc "traced": gen2 .*\n$`)
	if !expected.Match(text) {
		t.Errorf("got trace %q, expected %v", text, expected)
	}
}
