package memhttp_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/offheap/offheap/memhttp"
)

func ExampleHandler() {
	mux := http.NewServeMux()
	mux.Handle("/debug/offheap/", memhttp.Handler(memhttp.Options{}))
	log.Fatal(http.ListenAndServe("localhost:6060", mux))
}

// Snapshots show a heap's contents, so they are forbidden until they are enabled.
func ExampleOptions() {
	response := httptest.NewRecorder()
	memhttp.Handler(memhttp.Options{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/offheap/snapshot?heap=1", nil))
	fmt.Println(http.StatusText(response.Code))
	// Output: Forbidden
}
