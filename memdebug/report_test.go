package memdebug_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/memdebug"
)

func allocTable(d *memdebug.Debugger) []byte {
	return must(offheap.Make[byte](d, 5000)) // allocates
}

func TestLeakReport(t *testing.T) {
	d := memdebug.New(newHeap(t, 0), modifyOptions(memdebug.LeakChecks(), func(o *memdebug.Options) { o.Name = "store" }))
	for i := range 12 {
		copy(allocBlock(d, 100+i), fmt.Sprint("row\x1b ", i))
	}
	allocTable(d)
	permanent := allocBlock(d, 7)
	memdebug.Forever(&permanent[0])
	must(d.Realloc(permanent, 9000, 0))
	d.Free(allocBlock(d, 1<<20))

	r := requireCloseReport(t, d)
	if len(r.Leaks) != 2 {
		t.Fatal(r)
	}
	table, rows := r.Leaks[0], r.Leaks[1]
	checkFrame(t, table.Stack, 0, "allocTable", "allocates")
	checkFrame(t, rows.Stack, 0, "allocInner", "allocates")
	if table.Bytes != 5000 || rows.Blocks != 12 || rows.Bytes != 1266 || !slices.Equal(rows.IDs, []uint64{1, 2, 3, 4, 5, 6, 7, 8}) {
		t.Error(r)
	}
	var sizes []int64
	for _, b := range r.Largest {
		sizes = append(sizes, b.Size)
	}
	if expected := []int64{9000, 5000, 111, 110, 109, 108, 107, 106, 105, 104}; !slices.Equal(sizes, expected) {
		t.Errorf("the largest are %v, expected %v", sizes, expected)
	}
	for _, expected := range []string{"store: 6266 bytes in 13 blocks leaked from 2 sites", `"row\x1b 0"`, "report_test.go:", "9000 bytes in 1 block marked"} {
		if !strings.Contains(r.String(), expected) {
			t.Errorf("%q is missing from:\n%v", expected, r)
		}
	}

	var buf bytes.Buffer
	var decoded memdebug.Report
	if err := errors.Join(r.WriteJSON(&buf), json.Unmarshal(buf.Bytes(), &decoded)); err != nil || !reflect.DeepEqual(decoded.Leaks, r.Leaks) {
		t.Errorf("%v: %s", err, &buf)
	}
	if err := d.Close(); err != nil {
		t.Errorf("a second Close returned %v", err)
	}
}

func TestDepth(t *testing.T) {
	var recurse func(d *memdebug.Debugger, n int)
	recurse = func(d *memdebug.Debugger, n int) {
		if n > 0 {
			recurse(d, n-1)
			return
		}
		must(d.Realloc(allocTable(d), 1, 0))
		allocTable(d)
	}
	for depth, expected := range map[int]int{0: 16, 1: 1, memdebug.MaxDepth: memdebug.MaxDepth} {
		for _, trace := range []io.Writer{nil, io.Discard} {
			d := memdebug.New(newHeap(t, 0), memdebug.Options{Stacks: true, Fences: true, Depth: depth, Trace: trace})
			recurse(d, 200)
			for _, leak := range requireCloseReport(t, d).Leaks {
				if len(leak.Stack) != expected {
					t.Errorf("Depth %d returned %d frames", depth, len(leak.Stack))
				}
			}
		}
	}
}

func TestLeakWithoutStacks(t *testing.T) {
	for _, o := range []memdebug.Options{{}, {Track: true}} {
		d := memdebug.New(newHeap(t, 0), o)
		allocBlock(d, 30)
		if text := requireCloseReport(t, d).String(); !strings.Contains(text, "30 bytes in 1 block leaked") || !strings.Contains(text, "Options.Stacks") {
			t.Error(text)
		}
	}
}

func TestMark(t *testing.T) {
	d := memdebug.ForTest(t)
	before, freed := allocBlock(d, 10), allocBlock(d, 20)
	mark := d.Mark()
	d.Free(freed)
	d.Free(allocBlock(d, 30))
	live := allocTable(d)

	r := d.Since(mark)
	if s := r.Stats; len(r.Leaks) != 1 || s.Blocks != 1 || s.Bytes != 5000 || s.TotalBlocks != 2 || s.TotalBytes != 5030 {
		t.Fatal(r)
	}
	checkFrame(t, r.Leaks[0].Stack, 0, "allocTable", "allocates")
	d.Free(live)
	if r := d.Since(mark); !r.Clean() {
		t.Error(r)
	}
	d.Free(before)
}

func TestReservation(t *testing.T) {
	d := memdebug.New(newHeap(t, 0), memdebug.Sampled())
	v := must(d.Reserve(1 << 20))
	must(v.Grow(100)) // grows
	b := must(v.Grow(5000))
	if f := requireFault(t, func() { d.Free(b) }); f.Kind != memdebug.MismatchedFree {
		t.Error(f)
	}
	r := d.Report()
	if len(r.Leaks) != 1 || r.Leaks[0].Bytes != 5000 || r.Stats.PeakBytes != 5000 || r.Stats.TotalBlocks != 1 {
		t.Fatal(r)
	}
	checkFrame(t, r.Leaks[0].Stack, 0, t.Name(), "grows")
	v.Free()
	requireCleanClose(t, d)
}

func TestLeakInGoHeapSurvivesCollection(t *testing.T) {
	d := memdebug.New(offheap.GoHeap{}, memdebug.AllChecks())
	for range 1000 {
		copy(allocBlock(d, 100), "leaked")
	}
	runtime.GC()
	for range 1000 {
		d.Free(allocBlock(d, 100))
	}
	if r := requireCloseReport(t, d); len(r.Faults) > 0 || !bytes.HasPrefix(r.Leaks[0].Preview, []byte("leaked")) {
		t.Error(r)
	}
}

// A deferred Close of the heap runs before a test's cleanup.
func TestParentClosedFirst(t *testing.T) {
	for name, o := range modes {
		h := newHeap(t, 0)
		d := memdebug.New(h, o)
		d.Free(allocBlock(d, 3000))
		allocBlock(d, 4000)
		_ = h.Close()
		if r := requireCloseReport(t, d); len(r.Faults) > 0 || r.Stats.Bytes != 4000 {
			t.Errorf("%s: %v", name, r)
		}
	}
}

func TestFreeAfterParentClosed(t *testing.T) {
	h := newHeap(t, 0)
	d := memdebug.New(h, memdebug.AllChecks())
	b := allocBlock(d, 10)
	_ = h.Close()
	defer func() {
		if _, ok := recover().(*offheap.FreeError); !ok {
			t.Error("Free did not panic with the parent's FreeError")
		}
	}()
	d.Free(b)
}

func TestFreeAfterClose(t *testing.T) {
	h := newHeap(t, 0)
	d := memdebug.New(h, memdebug.AllChecks())
	b := allocBlock(d, 10)
	requireCloseReport(t, d)
	d.Free(b)
	d.Free(allocBlock(d, 10))
	if h.Used() != 0 {
		t.Errorf("the parent has %d bytes", h.Used())
	}
}

func TestReportDuringConcurrentAllocation(t *testing.T) {
	d := memdebug.NewForTest(t, nil, modifyOptions(memdebug.AllChecks(), func(o *memdebug.Options) { o.Quarantine = 1 << 16 }))
	var stop atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		for !stop.Load() {
			b := allocBlock(d, 50)
			b[0]++
			d.Free(b)
		}
	})
	for range 50 {
		if err := errors.Join(d.Check(), d.WriteProfile(io.Discard), d.Report().WriteText(io.Discard)); err != nil {
			t.Error(err)
		}
	}
	stop.Store(true)
	wg.Wait()
}

// readProfile returns the four values of each function that allocates.
func readProfile(t *testing.T, d *memdebug.Debugger) map[string][4]int64 {
	var buf bytes.Buffer
	if err := d.WriteProfile(&buf); err != nil {
		t.Fatal(err)
	}
	values := map[string][4]int64{}
	for _, s := range must(pprof.Parse(&buf)).Sample {
		name := filepath.Ext(s.Location[0].Line[0].Function.Name)[1:]
		sum := values[name]
		for i, v := range s.Value {
			sum[i] += v
		}
		values[name] = sum
	}
	return values
}

func TestProfile(t *testing.T) {
	d := memdebug.New(newHeap(t, 0), memdebug.AllChecks())
	for range 3 {
		d.Free(allocBlock(d, 10))
		allocTable(d)
	}
	if got, expected := readProfile(t, d), map[string][4]int64{"allocInner": {3, 30, 0, 0}, "allocTable": {3, 15000, 3, 15000}}; !reflect.DeepEqual(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func allocSmall(d *memdebug.Debugger) []byte  { return must(d.AllocUninit(40, 0)) }
func allocMedium(d *memdebug.Debugger) []byte { return must(d.Realloc(nil, 700, 0)) }

// Each site keeps half of its blocks, which makes 3,000 samples or more, so 10% is
// over five standard deviations.
func TestSampledProfile(t *testing.T) {
	const rate, roundCount = 2048, 6000
	d := memdebug.New(newHeap(t, 0), memdebug.Options{Stacks: true, SampleRate: rate})
	sites := map[string]struct {
		alloc               func(*memdebug.Debugger) []byte
		size, callsPerRound int64
	}{
		"allocSmall":  {allocSmall, 40, 52},
		"allocMedium": {allocMedium, 700, 3},
		"allocInner":  {func(d *memdebug.Debugger) []byte { return allocBlock(d, 1500) }, 1500, 2},
		"allocTable":  {allocTable, 5000, 1},
	}
	for round := range roundCount {
		for _, site := range sites {
			for range site.callsPerRound {
				b := site.alloc(d)
				if round%2 == 0 {
					d.Free(b)
				}
			}
		}
	}

	got := readProfile(t, d)
	for name, site := range sites {
		blocks := roundCount * site.callsPerRound
		for i, expected := range []int64{blocks, blocks * site.size, blocks / 2, blocks / 2 * site.size} {
			if ratio := float64(got[name][i]) / float64(expected); math.Abs(ratio-1) > 0.1 {
				t.Errorf("%s: value %d is %d, expected about %d", name, i, got[name][i], expected)
			}
		}
	}
}

// fakeTest records the errors that a test would report.
type fakeTest struct {
	*testing.T
	log      string
	cleanups []func()
}

func (f *fakeTest) Error(args ...any) { f.log += fmt.Sprintln(args...) }
func (f *fakeTest) Cleanup(c func())  { f.cleanups = append(f.cleanups, c) }

//offheap:ignore it misuses a freed block on purpose
func TestForTest(t *testing.T) {
	for expected, use := range map[string]func(*memdebug.Debugger){
		"":                      func(d *memdebug.Debugger) { d.Free(allocBlock(d, 8)) },
		"8 bytes in 1 block":    func(d *memdebug.Debugger) { allocBlock(d, 8) },
		"offheap: double free":  func(d *memdebug.Debugger) { b := allocBlock(d, 8); d.Free(b); d.Free(b) },
		"write after free: off": func(d *memdebug.Debugger) { b := allocBlock(d, 8); d.Free(b); b[1] = 1 },
	} {
		t.Run(expected, func(t *testing.T) {
			t.Parallel()
			fake := &fakeTest{T: t}
			use(memdebug.ForTest(fake))
			fake.cleanups[0]()
			if !strings.Contains(fake.log, expected) || expected == "" && fake.log != "" {
				t.Errorf("the test reported %q", fake.log)
			}
		})
	}
}
