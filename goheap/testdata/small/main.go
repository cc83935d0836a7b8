// Small writes a dump of a small heap to the file in its argument.
package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
)

type session struct {
	buf   []byte
	value any
	queue chan *session
}

var (
	sessions map[string]*session
	index    sync.Map
	garbage  []byte
)

//go:noinline
func holdSession(s *session, started chan struct{}) {
	close(started)
	select {
	case s.queue <- s:
	case <-make(chan int):
	}
	runtime.KeepAlive(s)
}

func main() {
	debug.SetGCPercent(-1)
	sessions = map[string]*session{}
	for i := range 40 {
		s := &session{buf: make([]byte, 16)}
		s.value, s.queue = func() int { return len(s.buf) }, make(chan *session, 1)
		s.queue <- s
		sessions[strconv.Itoa(i)] = s
		index.Store(i, s)
	}
	started := make(chan struct{})
	go holdSession(sessions["0"], started)
	<-started
	runtime.SetFinalizer(sessions["1"], func(*session) {})
	if os.Getenv("CLEANUP") != "" {
		runtime.AddCleanup(sessions["2"], func([]byte) {}, make([]byte, 8<<20))
	}
	file, err := os.Create(os.Args[1])
	if err != nil {
		panic(err)
	}
	runtime.GC()
	if os.Getenv("GARBAGE") != "" {
		garbage = make([]byte, 8<<20)
		garbage = nil
	}
	debug.WriteHeapDump(file.Fd())
}
