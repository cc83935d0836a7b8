package memhttp_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/memhttp"
)

// markup changes the title if the page parses it as HTML.
const markup = `<img src=x onerror="document.title='ran'">` + "\xff"

// A fakeHeap reports the statistics that a test sets.
type fakeHeap struct {
	registry.Stats
	sites    []registry.Site
	snapshot func(io.Writer) error
	parent   *fakeHeap

	extraLive  atomic.Int64 // added to Live, and to the live bytes of the first site
	id         registry.ID
	unregister func()
}

func (*fakeHeap) Free([]byte) {}

func (f *fakeHeap) register(t *testing.T) *fakeHeap {
	hooks := registry.Hooks[fakeHeap]{
		Stats: func(f *fakeHeap, _ registry.Detail) registry.Stats {
			stats := f.Stats
			stats.Live += f.extraLive.Load()
			return stats
		},
		Sites: func(f *fakeHeap) []registry.Site {
			sites := slices.Clone(f.sites)
			if len(sites) > 0 {
				sites[0].LiveBytes += f.extraLive.Load()
			}
			return sites
		},
		Parent: func(f *fakeHeap) registry.Parent { return f.parent },
	}
	if f.snapshot != nil {
		hooks.Snapshot = func(f *fakeHeap, w io.Writer) error { return f.snapshot(w) }
	}
	f.unregister = registry.Register(f, hooks).Unregister
	all := registry.All()
	f.id = all[len(all)-1].ID
	t.Cleanup(func() { f.unregister() })
	return f
}

func newCollectedHeap(regionCount int) *fakeHeap {
	f := &fakeHeap{
		Name: "rules " + markup, Kind: registry.Collected, Live: 48 << 20, Limit: 64 << 20, Resident: 56 << 20, Blocks: 1_234_567,
		Generations: []registry.Generation{{Name: "gen0", Bytes: 8 << 20, Collections: 90}, {Name: "gen2", Bytes: 40 << 20, Collections: 2}},
		snapshot:    func(w io.Writer) error { _, err := io.WriteString(w, "secret contents"); return err },
	}
	for i := range regionCount {
		f.Regions = append(f.Regions, registry.Region{Generation: min(i%6, 1), Size: 100, Live: int64(i * 37 % 101)})
	}
	for i := range 92 {
		f.Pauses.Observe(time.Duration(40+i*i/4) * time.Microsecond)
	}
	for i := range int64(10) {
		f.sites = append(f.sites, registry.Site{Stack: captureStack(), Type: fmt.Sprint(markup, i), LiveBytes: (i + 1) << 20, LiveBlocks: i, TotalBytes: i << 22})
	}
	return f
}

func captureStack() []uintptr {
	pcs := make([]uintptr, 4)
	return pcs[:runtime.Callers(1, pcs)]
}

func getResponse(o memhttp.Options, format string, args ...any) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	memhttp.Handler(o).ServeHTTP(w, httptest.NewRequest(http.MethodGet, fmt.Sprintf(format, args...), nil))
	return w
}

func TestResponses(t *testing.T) {
	heap, plain := newCollectedHeap(1).register(t), new(fakeHeap).register(t)
	failing := (&fakeHeap{snapshot: func(io.Writer) error { return errors.New("the heap is closed") }}).register(t)
	on, off := memhttp.Options{Snapshots: true}, memhttp.Options{}
	for _, c := range []struct {
		got    *httptest.ResponseRecorder
		status int
		body   string
	}{
		{getResponse(off, "/"), 200, "<!doctype html>"},
		{getResponse(off, "/any/prefix/app.js"), 200, "startPolling("},
		{getResponse(off, "/debug/offheap"), 404, "ends in a slash"},
		{getResponse(off, "/.."), 404, "not found"},
		{getResponse(off, "/heaps?match=RULES"), 200, `"name":"rules \u003cimg`},
		{getResponse(off, "/heap?heap=%d", heap.id), 200, `"snapshots":"off"`},
		{getResponse(off, "/heap?heap=x"), 400, "add ?heap=ID"},
		{getResponse(off, "/heaps?sort=size"), 400, "sort must be"},
		{getResponse(off, "/heaps?kind=collected&name=%s", url.QueryEscape(strings.ToValidUTF8(heap.Name, "\uFFFD"))), 200, `"matched":1`},
		{getResponse(off, "/heaps?kind=collected&name=rules"), 200, `"matched":0`},
		{getResponse(on, "/snapshot?heap=%d&process=earlier", heap.id), 404, "another process"},
		{getResponse(off, "/profile?debug=1"), 200, "heap profile: "},
		{getResponse(off, "/profile?heap=%d&seconds=0", heap.id), 400, "seconds must be"},
		{getResponse(off, "/profile?heap=0"), 404, "no open heap"},
		{getResponse(off, "/snapshot?heap=%d", heap.id), 403, "Options.Snapshots"},
		{getResponse(on, "/snapshot?heap=%d", heap.id), 200, "secret contents"},
		{getResponse(off, "/snapshot?heap=go"), 403, "Options.Snapshots"},
		{getResponse(on, "/snapshot?heap=go"), 200, `"go_heap":{"version":1`},
		{getResponse(off, "/heaps"), 200, `"snapshots":false`},
		{getResponse(on, "/heaps"), 200, `"snapshots":true`},
		{getResponse(on, "/snapshot?heap=%d", plain.id), 404, "only a collected heap"},
		{getResponse(on, "/snapshot?heap=%d", failing.id), 500, "the heap is closed"},
	} {
		if c.got.Code != c.status || !strings.Contains(c.got.Body.String(), c.body) {
			t.Errorf("got %d %.200q, expected %d with %q", c.got.Code, c.got.Body, c.status, c.body)
		}
	}
	if w := getResponse(off, "/where"); runtime.GOOS == "linux" && !strings.Contains(w.Body.String(), "Go heap") {
		t.Errorf("where = %d %s", w.Code, w.Body)
	}
}

func TestRegistersNothingAndOnlyReads(t *testing.T) {
	r, w := httptest.NewRequest(http.MethodPost, "/debug/offheap/", nil), httptest.NewRecorder()
	if _, pattern := http.DefaultServeMux.Handler(r); pattern != "" {
		t.Errorf("%q is registered", pattern)
	}
	memhttp.Handler(memhttp.Options{}).ServeHTTP(w, r)
	if w.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST gives %d", w.Code)
	}
}

func TestProfiles(t *testing.T) {
	first := newCollectedHeap(0).register(t)
	newCollectedHeap(0).register(t)
	for path, expected := range map[string]int64{"/profile": 2 * 55 << 20, fmt.Sprint("/profile?heap=", first.id): 55 << 20} {
		p, err := pprof.Parse(getResponse(memhttp.Options{}, "%s", path).Body)
		if err != nil {
			t.Fatal(err)
		}
		var live int64
		for _, s := range p.Sample {
			live += s.Value[len(s.Value)-1]
		}
		if live != expected {
			t.Errorf("%s has %d live bytes, expected %d", path, live, expected)
		}
	}
}

func TestResponsesAreBounded(t *testing.T) {
	large := newCollectedHeap(100_000).register(t)
	var list struct {
		Open  int
		Heaps []struct{ Live int64 }
	}
	for i := range int64(300) {
		(&fakeHeap{Live: i}).register(t)
	}
	if err := json.NewDecoder(getResponse(memhttp.Options{}, "/heaps").Body).Decode(&list); err != nil {
		t.Fatal(err)
	}
	if list.Open != 301 || len(list.Heaps) != 200 || list.Heaps[0].Live != large.Live || list.Heaps[1].Live != 299 {
		t.Errorf("listed %+v", list)
	}

	var detail struct{ Cells []struct{ Size int64 } }
	if err := json.NewDecoder(getResponse(memhttp.Options{}, "/heap?heap=%d", large.id).Body).Decode(&detail); err != nil {
		t.Fatal(err)
	}
	var size int64
	for _, c := range detail.Cells {
		size += c.Size
	}
	if len(detail.Cells) > 602 || size != 100*100_000 {
		t.Errorf("%d cells cover %d bytes", len(detail.Cells), size)
	}
}
