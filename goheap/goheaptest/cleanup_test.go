//go:build !purego

package goheaptest_test

import (
	"runtime"
	"testing"

	"github.com/offheap/offheap/goheap/goheaptest"
)

// The purego build does not read the runtime's records of cleanups.
func TestAssertUnreachableFindsACleanupArgumentAfterTheHeapGrows(t *testing.T) {
	r := newRecorder(t)
	buffers := make([]*[8192]byte, 13000) // a span each, so the runtime's list of spans grows twice
	for i := range buffers {
		buffers[i] = new([8192]byte)
	}
	clear(buffers)

	owner := new([64]byte)
	cleanup := runtime.AddCleanup(owner, func(*session) {}, &session{name: "argument"})
	goheaptest.AssertUnreachable[session](r)
	cleanup.Stop()
	runtime.KeepAlive(owner)
	r.requireFailure("(cleanup argument)")
}
