//go:build !(amd64 || arm64) || purego || go1.28

package stacks

import (
	"bytes"
	"runtime"
	"strconv"
	"sync"
)

// walk fills pcs with the return address of its caller and those of the outer
// frames.
func walk(pcs []uintptr) int { return runtime.Callers(3, pcs) }

// hashStack hashes the addresses that walk would return, up to depth of them.
func hashStack(depth int) (hash uint64) {
	var pcs [MaxDepth]uintptr
	for _, pc := range pcs[:runtime.Callers(3, pcs[:depth])] {
		hash = (hash ^ uint64(pc)) * hashMultiplier
	}
	return hash
}

// headerBuffers avoids a Go allocation per call: the argument of runtime.Stack escapes.
var headerBuffers = sync.Pool{New: func() any { return new([32]byte) }}

// GoroutineID returns the id of the calling goroutine, as a traceback shows it.
// It takes microseconds, and returns 0 if the traceback has an unknown form.
func GoroutineID() uint64 {
	buf := headerBuffers.Get().(*[32]byte)
	defer headerBuffers.Put(buf)
	header := bytes.TrimPrefix(buf[:runtime.Stack(buf[:], false)], []byte("goroutine "))
	digits, _, _ := bytes.Cut(header, []byte(" "))
	id, _ := strconv.ParseUint(string(digits), 10, 64)
	return id
}
