// Package memhttp serves a live page about the memory of this process: every
// heap against its limit, the collector's pauses, how full the regions and size
// classes are, the allocation sites, and the resident size by owner.
//
// Importing it registers nothing, and nothing runs between requests. Mount
// a [Handler] on a path that ends in a slash:
//
//	mux.Handle("/debug/offheap/", memhttp.Handler(memhttp.Options{}))
//
// Like net/http/pprof it checks no credentials, and it shows the names of heaps,
// types, functions and files. Serve it on loopback or wrap it in your own authentication.
package memhttp

import (
	"crypto/rand"
	"embed"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/memstat"
)

// Options configure a [Handler]. The zero value exposes no heap's contents.
type Options struct {
	// Snapshots lets clients download snapshots of collected heaps and of Go's
	// heap. A snapshot shows the start of every string and map key. While it is
	// taken, a collected heap's writers wait; one of Go's heap stops the world.
	Snapshots bool
}

// Handler returns the page and its downloads. Below where it is mounted:
//
//	profile           a pprof profile of every heap that takes samples
//	profile?heap=ID   the same for one heap
//	snapshot?heap=ID  a .heapsnapshot file, if Options.Snapshots allows it
//	snapshot?heap=go  the same for Go's heap; see [goheap.WriteSnapshot]
//	heaps, heap?heap=ID and where: the JSON that the page renders
//
// A profile takes the parameters seconds and debug, as in net/http/pprof.
func Handler(o Options) http.Handler { return handler{o} }

type handler struct{ Options }

//go:embed page
var page embed.FS

// contentPolicy lets the page run only its own files, whatever a name contains.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'self'"

// getProcessID lets the page detect a restart, after which heap IDs are reused.
var getProcessID = sync.OnceValue(rand.Text)

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Offheap-Process", getProcessID())
	w.Header().Set("Cache-Control", "no-store")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "memhttp: this page is read-only; use GET", http.StatusMethodNotAllowed)
		return
	}

	// Only the last path element is matched, so any prefix works, stripped or not.
	switch name := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]; name {
	case "":
		index, _ := page.ReadFile("page/index.html") // embedded
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(index) // fails only if the client has disconnected
	case "heaps":
		h.serveHeapList(w, r)
	case "heap":
		if source, ok := findHeap(w, r); ok {
			serveJSON(w, h.describeHeap(source))
		}
	case "where":
		serveWhere(w)
	case "profile":
		serveProfile(w, r)
	case "snapshot":
		h.serveSnapshot(w, r)
	default:
		if _, err := fs.Stat(page, "page/"+name); err != nil {
			http.Error(w, "memhttp: not found; the page's address ends in a slash", http.StatusNotFound)
			return
		}
		http.ServeFileFS(w, r, page, "page/"+name)
	}
}

// findHeap returns the heap that r names, or else responds with an error.
func findHeap(w http.ResponseWriter, r *http.Request) (registry.Source, bool) {
	id, err := strconv.ParseUint(r.FormValue("heap"), 10, 64)
	if err != nil {
		http.Error(w, `memhttp: add ?heap=ID, with an id that "heaps" lists`, http.StatusBadRequest)
		return registry.Source{}, false
	}
	if process := r.FormValue("process"); process != "" && process != getProcessID() {
		http.Error(w, fmt.Sprintf("memhttp: the id %d is from another process; reload the page", id), http.StatusNotFound)
		return registry.Source{}, false
	}
	source, ok := registry.Find(registry.ID(id))
	if !ok {
		http.Error(w, fmt.Sprintf("memhttp: no open heap has the id %d", id), http.StatusNotFound)
	}
	return source, ok
}

func serveWhere(w http.ResponseWriter) {
	switch split, err := memstat.Where(); {
	case errors.Is(err, errors.ErrUnsupported):
		http.Error(w, err.Error(), http.StatusNotImplemented)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		serveJSON(w, split)
	}
}

func serveJSON[T any](w http.ResponseWriter, v T) {
	w.Header().Set("Content-Type", "application/json")
	// A name may be any bytes. Writing fails only if the client has disconnected.
	_ = json.MarshalWrite(w, v, jsontext.AllowInvalidUTF8(true), jsontext.EscapeForHTML(true))
}
