package main

import (
	"runtime"
	"sync/atomic"
)

// A bulkRecord is copied under the write barrier of a call that has no stack map.
type bulkRecord struct {
	count    int
	sessions [1 << 16]*session
}

type listNode struct{ next *listNode }

var (
	copySource, copyDestination = new(bulkRecord), new(bulkRecord)
	longList                    *listNode // keeps the collector marking
	isStopped                   atomic.Bool
)

func holdWhileCopying() {
	conn := openOnGoroutine(func() *connection { return openConnection(305) })
	for !isStopped.Load() {
		*copyDestination = *copySource
	}
	conn.close()
}

//go:noinline
func callAtDepth(depth int, f func()) {
	if depth == 0 {
		f()
		return
	}
	callAtDepth(depth-1, f)
}

// holdWhileShrinking holds a block through a stack object, on a deep stack that each collection shrinks.
func holdWhileShrinking() {
	holders := [2]session{{openOnGoroutine(func() *connection { return openConnection(306) })}}
	collectAtDepth(&holders[0])
}

//go:noinline
func collectAtDepth(s *session) {
	for !isStopped.Load() {
		callAtDepth(5_000, func() {
			callAtDepth(25_000, func() {})
			runtime.GC()
		})
	}
	s.conn.close()
}

// collectContinuously keeps goroutines in the states that only a collection causes.
func collectContinuously() {
	for range 20_000 {
		longList = &listNode{longList}
	}
	go holdWhileCopying()
	go holdWhileShrinking()
}
