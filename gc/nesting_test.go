package gc_test

import (
	"errors"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/gc"
)

// exclusiveOperations may not be nested in any scope on the same heap.
var exclusiveOperations = map[string]func(*gc.Heap){
	"Write":         func(h *gc.Heap) { _ = tryWrite(h, func(*gc.Scope) {}) },
	"Collect":       func(h *gc.Heap) { _ = h.Collect(gc.Gen0) },
	"CollectFor":    func(h *gc.Heap) { _, _ = h.CollectFor(time.Millisecond) },
	"Shrink":        func(h *gc.Heap) { _ = h.Shrink() },
	"Close":         func(h *gc.Heap) { _ = h.Close() },
	"Verify":        func(h *gc.Heap) { _ = h.Verify() },
	"WriteSnapshot": func(h *gc.Heap) { _ = h.WriteSnapshot(io.Discard) },
	"Walk": func(h *gc.Heap) {
		for _, err := range h.Walk() {
			if err != nil {
				return
			}
		}
	},
}

// waitForGoroutineToBlock sleeps so that a new goroutine can reach a lock. If that
// takes longer, the test covers less but still passes.
func waitForGoroutineToBlock() { time.Sleep(20 * time.Millisecond) }

//offheap:ignore it nests scopes on purpose
func TestNestedOperationsPanic(t *testing.T) {
	abortOnDeadlock(t)
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		other, list := newHeap(t, gc.Options{}), gc.NewRoot[gc.Ref[listNode]](h)
		mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, 3) })
		for outerName, runOuter := range map[string]func(inner func()){
			"Write":     func(inner func()) { mustWrite(t, h, func(*gc.Scope) { inner() }) },
			"Read":      func(inner func()) { mustRead(t, h, func(*gc.Scope) { inner() }) },
			"two Reads": func(inner func()) { mustRead(t, h, func(*gc.Scope) { mustRead(t, h, func(*gc.Scope) {}); inner() }) },
			"other heap": func(inner func()) {
				mustWrite(t, h, func(*gc.Scope) { mustRead(t, other, func(*gc.Scope) { inner() }) })
			},
			"finalizer": func(inner func()) {
				mustWrite(t, h, func(s *gc.Scope) { cleanupKinds["finalizer"](s, func(*gc.Scope) { inner() }) })
				requireNoError(t, h.Collect(gc.Gen2))
			},
			"Walk": func(inner func()) {
				for _, err := range h.Walk() {
					requireNoError(t, err)
					inner()
					break
				}
			},
		} {
			for name, operation := range exclusiveOperations {
				var v any
				runOuter(func() { v = recoverPanic(func() { operation(h) }) })
				if err, ok := v.(gc.UsageError); !ok || !errors.Is(err, gc.ErrNested) {
					t.Errorf("%s inside %s: got panic %v, expected ErrNested", name, outerName, v)
				}
			}
		}
		mustWrite(t, h, func(s *gc.Scope) {
			requireUsagePanic(t, gc.ErrNested, func() { mustRead(t, h, func(*gc.Scope) {}) })
			pushNodes(s, list, 1) // the outer scope is still usable
			requireEqual(t, "length", checkListLength(t, s, list.Load(s)), 4)
		})
	})
}

//offheap:ignore it nests scopes on purpose
func TestReadInsideReadWorksWhileWriterWaits(t *testing.T) {
	abortOnDeadlock(t)
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		root := gc.NewRoot[int](h)
		var (
			writer     sync.WaitGroup
			readNested func(depth int)
		)
		readNested = func(depth int) {
			mustRead(t, h, func(s *gc.Scope) {
				if depth == 0 {
					writer.Go(func() { mustWrite(t, h, func(s *gc.Scope) { root.Store(s, 1) }) })
					waitForGoroutineToBlock()
					requireUsagePanic(t, gc.ErrNested, func() { _ = h.Collect(gc.Gen0) })
				}
				local := gc.Hold(s, depth)
				if depth < 100 {
					readNested(depth + 1)
				}
				requireEqual(t, "local", local.Take(s), depth)
				requireEqual(t, "root before the Write", root.Load(s), 0)
			})
		}
		readNested(0)
		writer.Wait()
		mustRead(t, h, func(s *gc.Scope) { requireEqual(t, "root after the Write", root.Load(s), 1) })
	})
}

func TestOperationsOnOtherGoroutinesWaitWithoutPanicking(t *testing.T) {
	abortOnDeadlock(t)
	for name, openScope := range scopeOpeners {
		t.Run(name, func(t *testing.T) {
			h := newHeap(t, gc.Options{})
			var waiters sync.WaitGroup
			openScope(t, h, func(*gc.Scope) {
				for name, operation := range exclusiveOperations {
					waiters.Go(func() {
						if v := recoverPanic(func() { operation(h) }); v != nil {
							t.Errorf("%s panicked: %v", name, v)
						}
					})
				}
				waitForGoroutineToBlock()
			})
			waiters.Wait()
		})
	}
}

func TestReadersOnOtherGoroutinesRunConcurrently(t *testing.T) {
	abortOnDeadlock(t)
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		var entered, readers sync.WaitGroup
		entered.Add(2)
		for range 2 {
			readers.Go(func() { mustRead(t, h, func(*gc.Scope) { entered.Done(); entered.Wait() }) })
		}
		readers.Wait()
	})
}
