package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/offheap/offheap/cache"
)

func newHandler(c *cache.Cache, maxBodySize int64) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /keys/{key...}", func(w http.ResponseWriter, r *http.Request) {
		// Get copies the value. View would let a slow client pin the cache's memory.
		value, ok := c.Get(nil, r.PathValue("key"))
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_, _ = w.Write(value) // fails only if the client has disconnected
	})
	mux.HandleFunc("PUT /keys/{key...}", func(w http.ResponseWriter, r *http.Request) {
		if status, err := storeBody(c, r); err != nil {
			http.Error(w, err.Error(), status)
		} else {
			w.WriteHeader(status)
		}
	})
	mux.HandleFunc("DELETE /keys/{key...}", func(w http.ResponseWriter, r *http.Request) {
		if c.Delete(r.PathValue("key")) {
			w.WriteHeader(http.StatusNoContent)
		} else {
			http.NotFound(w, r)
		}
	})
	mux.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(c.Stats())
	})
	return http.MaxBytesHandler(mux, maxBodySize)
}

// storeBody sets the request's key to its body, and returns the HTTP status.
func storeBody(c *cache.Cache, r *http.Request) (status int, err error) {
	ttl, err := time.ParseDuration(cmp.Or(r.URL.Query().Get("ttl"), "0"))
	if err != nil {
		return http.StatusBadRequest, err
	}
	value, err := io.ReadAll(r.Body)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return http.StatusRequestEntityTooLarge, err
	} else if err != nil {
		return http.StatusBadRequest, err
	}
	err = c.SetWithTTL(r.PathValue("key"), value, ttl)
	if _, isTooLarge := errors.AsType[*cache.TooLargeError](err); isTooLarge {
		return http.StatusRequestEntityTooLarge, err
	} else if err != nil {
		return http.StatusServiceUnavailable, err
	}
	return http.StatusNoContent, nil
}
