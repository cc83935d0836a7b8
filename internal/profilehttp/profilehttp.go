// Package profilehttp serves a heap profile with the query parameters of
// net/http/pprof. It is separate from package heapprofile so that a program that
// only writes profiles does not link net/http.
package profilehttp

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/offheap/offheap/internal/heapprofile"
)

// A Collector returns the current samples.
type Collector func() ([]heapprofile.Sample, error)

// Serve responds to r with a gzipped profile of what collect returns. With
// ?seconds=N it sends the change over the next N seconds, and with ?debug=1 it
// sends text.
func Serve(w http.ResponseWriter, r *http.Request, collect Collector) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	debugLevel, _ := strconv.Atoi(r.FormValue("debug")) // as in net/http/pprof, a malformed value is 0
	var duration time.Duration
	if text := r.FormValue("seconds"); text != "" {
		seconds, err := strconv.ParseInt(text, 10, 32)
		if err != nil || seconds <= 0 {
			serveError(w, http.StatusBadRequest, fmt.Sprintf("seconds must be a positive 32-bit integer, not %q", text))
			return
		}
		if debugLevel != 0 {
			serveError(w, http.StatusBadRequest, "the parameters seconds and debug cannot be combined")
			return
		}
		duration = time.Duration(seconds) * time.Second
	}

	samples, err := collect()
	switch {
	case err != nil:
		serveError(w, http.StatusInternalServerError, err.Error())
	case duration > 0:
		serveDelta(w, r, samples, duration, collect)
	case debugLevel != 0:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		writeText(w, samples)
	default:
		setAttachment(w, "offheap.pb.gz")
		_ = heapprofile.Write(w, samples) // fails only if the client has disconnected
	}
}

func serveDelta(w http.ResponseWriter, r *http.Request, before []heapprofile.Sample, duration time.Duration, collect Collector) {
	start := time.Now()
	if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok && server.WriteTimeout > 0 {
		// If w does not support deadlines, the server's timeout applies.
		_ = http.NewResponseController(w).SetWriteDeadline(start.Add(duration).Add(server.WriteTimeout))
	}
	select {
	case <-r.Context().Done():
		serveError(w, http.StatusRequestTimeout, r.Context().Err().Error())
		return
	case <-time.After(duration):
	}

	after, err := collect()
	var delta *pprof.Profile
	if err == nil {
		delta, err = computeDelta(before, after)
	}
	if err != nil {
		serveError(w, http.StatusInternalServerError, err.Error())
		return
	}
	delta.DurationNanos = time.Since(start).Nanoseconds()
	setAttachment(w, "offheap-delta.pb.gz")
	_ = delta.Write(w) // fails only if the client has disconnected
}

// computeDelta returns after minus before, without the samples that did not change.
func computeDelta(before, after []heapprofile.Sample) (*pprof.Profile, error) {
	for _, s := range before {
		s.LiveBlocks, s.LiveBytes, s.TotalBlocks, s.TotalBytes = -s.LiveBlocks, -s.LiveBytes, -s.TotalBlocks, -s.TotalBytes
		after = append(after, s)
	}
	var encoded bytes.Buffer
	if err := heapprofile.Write(&encoded, after); err != nil {
		return nil, err
	}
	combined, err := pprof.Parse(&encoded)
	if err != nil {
		return nil, err
	}
	delta := combined.Compact()
	for _, s := range delta.Sample {
		// alloc_objects and alloc_space decrease only when a heap closes.
		s.Value[0], s.Value[1] = max(s.Value[0], 0), max(s.Value[1], 0)
	}
	return delta, nil
}

func setAttachment(w http.ResponseWriter, filename string) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", filename))
}

func serveError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("X-Go-Pprof", "1") // makes go tool pprof print the message
	http.Error(w, message, status)
}
