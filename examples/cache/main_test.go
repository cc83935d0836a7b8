package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offheap/offheap/cache"
)

type exchange struct {
	method, path, body string
	expectedStatus     int
	expectedText       string
}

// runExchanges starts the service, sends the requests, and stops the service.
func runExchanges(t *testing.T, path string, exchanges []exchange) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	serviceError := make(chan error, 1)
	go func() { serviceError <- runService(ctx, listener, path, cache.Options{Limit: 1 << 20}) }()

	for _, e := range exchanges {
		request, err := http.NewRequestWithContext(ctx, e.method, "http://"+listener.Addr().String()+e.path, strings.NewReader(e.body))
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		text, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if err != nil || response.StatusCode != e.expectedStatus || !strings.Contains(string(text), e.expectedText) {
			t.Errorf("%s %s: got %d %q, %v; expected %d with %q", e.method, e.path, response.StatusCode, text, err, e.expectedStatus, e.expectedText)
		}
	}
	stop()
	if err := <-serviceError; err != nil {
		t.Fatal(err)
	}
}

func TestEntriesPersistAcrossRestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache")
	runExchanges(t, path, []exchange{
		{"PUT", "/keys/a/b?ttl=1h", "hello", http.StatusNoContent, ""},
		{"PUT", "/keys/deleted", "value", http.StatusNoContent, ""},
		{"DELETE", "/keys/deleted", "", http.StatusNoContent, ""},
		{"PUT", "/keys/invalid?ttl=soon", "", http.StatusBadRequest, "soon"},
		{"PUT", "/keys/large", strings.Repeat("x", 1<<18), http.StatusRequestEntityTooLarge, "262144 bytes"},
	})
	runExchanges(t, path, []exchange{
		{"GET", "/keys/a/b", "", http.StatusOK, "hello"},
		{"GET", "/keys/deleted", "", http.StatusNotFound, ""},
		{"GET", "/stats", "", http.StatusOK, `"Hits":1,"Misses":1`},
	})
}
