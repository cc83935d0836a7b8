// Leak is a service with the leak that docs/go-heap.md diagnoses. It sends requests to itself,
// and writes before.heapsnapshot and after.heapsnapshot to the current directory.
package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/offheap/offheap/goheap"
)

type report struct{ body []byte }

func renderReport() *report {
	time.Sleep(time.Millisecond)
	return &report{make([]byte, 64<<10)}
}

func serveReport(w http.ResponseWriter, r *http.Request) {
	results := make(chan *report)
	go func() { results <- renderReport() }()
	select {
	case result := <-results:
		_, _ = w.Write(result.body)
	case <-r.Context().Done():
	}
}

func writeSnapshot(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(goheap.WriteSnapshot(file), file.Close())
}

// sendRequests sends count requests. The client of every second one has disconnected.
func sendRequests(count int) {
	canceled, cancel := context.WithCancel(context.Background())
	cancel()
	for i := range count {
		request := httptest.NewRequest(http.MethodGet, "/report", nil)
		if i%2 == 0 {
			request = request.WithContext(canceled)
		}
		serveReport(httptest.NewRecorder(), request)
	}
}

func main() {
	sendRequests(100)
	beforeErr := writeSnapshot("before.heapsnapshot")
	sendRequests(1000)
	if err := errors.Join(beforeErr, writeSnapshot("after.heapsnapshot")); err != nil {
		log.Fatal(err)
	}
}
