package memhttp

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/offheap/offheap/goheap"
	"github.com/offheap/offheap/internal/heapprofile"
	"github.com/offheap/offheap/internal/profilehttp"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/tempfile"
	"github.com/offheap/offheap/profile"
)

func serveProfile(w http.ResponseWriter, r *http.Request) {
	collectSamples := func() []profile.Sample { return profile.Collect() }
	if r.URL.Query().Has("heap") {
		source, ok := findHeap(w, r)
		if !ok {
			return
		}
		collectSamples = func() []profile.Sample {
			if source.Sites == nil {
				return nil
			}
			return profile.Symbolize(source.Stats(registry.Totals).Name, source.Sites())
		}
	}
	profilehttp.Serve(w, r, func() (samples []heapprofile.Sample, _ error) {
		for _, s := range collectSamples() {
			samples = append(samples, heapprofile.Sample(s))
		}
		return samples, nil
	})
}

func (h handler) serveSnapshot(w http.ResponseWriter, r *http.Request) {
	if !h.Snapshots {
		http.Error(w, "memhttp: a snapshot shows a heap's contents, so it is off; set Options.Snapshots to allow it", http.StatusForbidden)
		return
	}
	name, write := "go", writeGoSnapshot
	if r.FormValue("heap") != "go" {
		source, ok := findHeap(w, r)
		if !ok {
			return
		}
		if source.Snapshot == nil {
			http.Error(w, "memhttp: only a collected heap and Go's heap have snapshots", http.StatusNotFound)
			return
		}
		name, write = fmt.Sprint("heap", source.ID), source.Snapshot
	}
	err := spoolSnapshot(write, func(file io.ReadSeeker) {
		filename := fmt.Sprintf("%s-%s.heapsnapshot", name, time.Now().UTC().Format("20060102T150405Z"))
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", filename))
		r = r.Clone(r.Context())
		r.Header.Del("Range") // each request takes a new snapshot, so ranges cannot be combined
		http.ServeContent(w, r, "", time.Time{}, file)
	})
	if err != nil {
		http.Error(w, "memhttp: taking the snapshot: "+err.Error(), http.StatusInternalServerError)
	}
}

// goSnapshotMu keeps concurrent requests from multiplying the memory of an analysis.
var goSnapshotMu sync.Mutex

func writeGoSnapshot(w io.Writer) error {
	goSnapshotMu.Lock()
	defer goSnapshotMu.Unlock()
	return goheap.WriteSnapshot(w)
}

// spoolSnapshot passes a snapshot through a temporary file. The heap is locked while it is
// written, and must not wait for a slow download.
func spoolSnapshot(write func(io.Writer) error, send func(io.ReadSeeker)) error {
	file, err := tempfile.Create()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := write(file); err != nil {
		return err
	}
	send(file)
	return nil
}
