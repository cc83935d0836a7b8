package goheaptest_test

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/offheap/offheap/goheap/goheaptest"
	"github.com/offheap/offheap/internal/testenv"
)

// A recorder keeps the failures of an assertion.
type recorder struct {
	testing.TB
	output string
}

func (r *recorder) Error(args ...any) { r.output += fmt.Sprint(args...) }

func (r *recorder) Errorf(format string, args ...any) { r.output += fmt.Sprintf(format, args...) }

func (r *recorder) requireFailure(expected ...string) {
	r.Helper()
	for _, text := range expected {
		if !strings.Contains(r.output+"\n", text) {
			r.Fatalf("the failure is %q; expected it to contain %q", r.output, text)
		}
	}
}

func newRecorder(t *testing.T) *recorder {
	testenv.SkipUnderQEMU(t)
	testenv.Tool(t, "go")
	return &recorder{TB: t}
}

type (
	session struct {
		name string
		buf  []byte
	}
	sample struct {
		time  int64
		label *string
	}
	series struct {
		id   int
		last sample
	}
)

var (
	sessions  = map[string]*session{}
	allSeries []series
	samples   = map[int]sample{}
	pool      sync.Pool
	global    session
)

const packagePath = "github.com/offheap/offheap/goheap/goheaptest_test"

func TestAssertUnreachable(t *testing.T) {
	r := newRecorder(t)
	sessions["k"] = &session{name: "k", buf: make([]byte, 100)}
	goheaptest.AssertUnreachable[*session](r)
	r.requireFailure("a value of goheaptest_test.session is still reachable through\n\t" + packagePath + `.sessions["k"]` + "\n")

	// A pool and a finalizer each delay the collection.
	runtime.SetFinalizer(sessions["k"], func(*session) {})
	pool.Put(sessions["k"])
	delete(sessions, "k")
	goheaptest.AssertUnreachable[session](t)
}

func TestAssertUnreachableFindsFieldsAndElements(t *testing.T) {
	r := newRecorder(t)
	allSeries = make([]series, 3, 8)
	allSeries[0].id, allSeries[1].last.time, allSeries[2].last.time = 1, 1, 2
	samples[7] = sample{time: 3, label: new("seven")}
	goheaptest.AssertUnreachable[sample](r)
	r.requireFailure("3 values", ".allSeries[1].last\n", ".samples[7]\n")

	clear(allSeries)
	delete(samples, 7)
	goheaptest.AssertUnreachable[sample](t)
}

func TestAssertUnreachableRejectsAnInterface(t *testing.T) {
	r := &recorder{TB: t}
	goheaptest.AssertUnreachable[io.Reader](r)
	r.requireFailure("give a concrete type")
}

func TestAssertCollected(t *testing.T) {
	r := newRecorder(t)
	leaked, done := &session{name: "leaked"}, make(chan struct{})
	go serveSession(leaked, done)
	goheaptest.AssertCollected(r, leaked)
	r.requireFailure("the goheaptest_test.session at 0x", ", chan receive] "+packagePath+".serveSession: s\n")
	close(done)

	released := &session{name: "released"}
	go serveSession(released, done)
	goheaptest.AssertCollected(t, released)
}

func TestAssertCollectedRejectsAGlobal(t *testing.T) {
	r := newRecorder(t)
	goheaptest.AssertCollected(r, &global)
	r.requireFailure("not in Go's heap")
}

//go:noinline
func serveSession(s *session, done chan struct{}) {
	<-done
	runtime.KeepAlive(s)
}
