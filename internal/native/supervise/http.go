//go:build linux && amd64

package supervise

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/offheap/offheap/internal/heapprofile"
	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/profilehttp"
	"github.com/offheap/offheap/internal/report"
)

// startHTTPServer serves a profile of the running processes, their leaks, and the faults so far.
func (s *supervisor) startHTTPServer() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/heap", func(w http.ResponseWriter, r *http.Request) { profilehttp.Serve(w, r, s.collectSamples) })
	mux.HandleFunc("GET /faults", s.serveFaults)
	mux.HandleFunc("GET /leaks", s.serveLeaks)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(s.HTTPListener) //nolint:errcheck // it returns when it is closed
	fmt.Fprintf(s.Log, "offheap: serving http://%s/debug/pprof/heap\n", s.HTTPListener.Addr())
	return server
}

func (s *supervisor) collectSamples() (samples []heapprofile.Sample, _ error) {
	sitesByProcess := map[string][]native.Site{}
	s.runTask(func() {
		for _, p := range s.processes {
			if view := s.readView(p); view != nil {
				sitesByProcess[p.String()] = view.CollectSites()
			}
		}
	})
	// Symbolizing is slow, and traced processes cannot receive signals during a task.
	for name, sites := range sitesByProcess {
		samples = append(samples, native.SymbolizeSites(name, sites)...)
	}
	return samples, nil
}

func setTextHeaders(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

// serveLeaks searches the running processes. With ?new or ?new=1, it omits the blocks that
// the last search reported.
func (s *supervisor) serveLeaks(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	onlyNew, err := strconv.ParseBool(cmp.Or(query.Get("new"), strconv.FormatBool(query.Has("new"))))
	switch {
	case err != nil:
		http.Error(w, "the parameter new must be 0 or 1", http.StatusBadRequest)
		return
	case s.SampleRate != 0:
		http.Error(w, "leaks are not searched for with --sample", http.StatusConflict)
		return
	}
	s.liveSearchMu.Lock()
	searches := s.searchRunningProcesses(onlyNew)
	s.liveSearchMu.Unlock()
	setTextHeaders(w)
	fmt.Fprint(w, searches)
}

func (s *supervisor) serveFaults(w http.ResponseWriter, _ *http.Request) {
	var faults []*report.Fault
	s.runTask(func() { faults = s.listFaults() })
	setTextHeaders(w)
	fmt.Fprintln(w, report.FormatCount(int64(len(faults)), "fault"))
	for _, f := range faults {
		fmt.Fprintf(w, "\n%v\n", f)
	}
}
