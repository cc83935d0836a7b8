package profilehttp_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/offheap/offheap/internal/heapprofile"
	"github.com/offheap/offheap/internal/profilehttp"
	"github.com/offheap/offheap/internal/stacks"
)

// newCollector returns two samples: one is constant, and one grows by 100 bytes a second.
func newCollector() profilehttp.Collector {
	start := time.Now()
	return func() ([]heapprofile.Sample, error) {
		count := 1 + int64(time.Since(start)/time.Second)
		return []heapprofile.Sample{
			{Stack: []stacks.Frame{{Function: "main.constant\n9: 9 [9: 9] @"}}, Heap: "a\n", LiveBlocks: 1, LiveBytes: 7, TotalBlocks: 1, TotalBytes: 7},
			{Stack: []stacks.Frame{{Function: "main.grow", File: "main.go", Line: 3}}, Heap: "b", LiveBlocks: count, LiveBytes: 100 * count, TotalBlocks: count, TotalBytes: 100 * count},
		}, nil
	}
}

func getResponse(ctx context.Context, query string, collect profilehttp.Collector) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	profilehttp.Serve(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/?"+query, nil), collect)
	return w
}

func TestSecondsReturnsDeltaDespiteWriteTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { profilehttp.Serve(w, r, newCollector()) }))
		server.Config.WriteTimeout = time.Second
		response, err := server.Client().Get("http://example.com/?seconds=5")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		p, err := pprof.Parse(response.Body)
		if err != nil {
			t.Fatal(err)
		}
		if len(p.Sample) != 1 || !slices.Equal(p.Sample[0].Value, []int64{5, 500, 5, 500}) || !p.Sample[0].HasLabel("heap", "b") || p.DurationNanos != 5e9 {
			t.Errorf("expected 500 bytes in 5 s from heap b, got:\n%v", p)
		}
	})
}

func TestDeltaOfClosedHeapHasNoNegativeAllocations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		samples := []heapprofile.Sample{{LiveBlocks: 1, LiveBytes: 7, TotalBlocks: 2, TotalBytes: 14}}
		w := getResponse(t.Context(), "seconds=1", func() (current []heapprofile.Sample, _ error) {
			current, samples = samples, nil
			return current, nil
		})
		if p, err := pprof.Parse(w.Body); err != nil || len(p.Sample) != 1 || !slices.Equal(p.Sample[0].Value, []int64{0, 0, -1, -7}) {
			t.Errorf("expected only the release of 7 bytes, got %v:\n%v", err, p)
		}
	})
}

func TestDebugReturnsText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := getResponse(t.Context(), "debug=1", newCollector())
		text := w.Body.String()
		if !strings.HasPrefix(text, "heap profile: 2: 107 [2: 107] @ heap/1\n1: 100 [1: 100] @\n") || !strings.Contains(text, "main.grow") ||
			!strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain") {
			t.Errorf("unexpected response %v:\n%s", w.Header(), text)
		}
		if p, err := pprof.Parse(w.Body); err != nil || len(p.Sample) != 2 {
			t.Errorf("pprof parsed %v, %v; expected 2 samples", p, err)
		}
	})
}

func TestErrorResponses(t *testing.T) {
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	for query, expected := range map[string]int{
		"seconds=0": 400, "seconds=-1": 400, "seconds=1.5": 400, "seconds=9223372036854775807": 400, "seconds=5&debug=1": 400, "seconds=3600": 408,
	} {
		if w := getResponse(canceled, query, newCollector()); w.Code != expected || w.Header().Get("X-Go-Pprof") == "" {
			t.Errorf("?%s: status %d with %v, expected %d", query, w.Code, w.Header(), expected)
		}
	}
	w := getResponse(t.Context(), "", func() ([]heapprofile.Sample, error) { return nil, errors.New("no tracker") })
	if w.Code != http.StatusInternalServerError || !strings.Contains(w.Body.String(), "no tracker") {
		t.Errorf("a failing collector returned %d %q", w.Code, w.Body)
	}
}
