package gc_test

import (
	"errors"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// The range of bytes that a root, pin, handle or finalizer counts against the
	// limit.
	minRecordSize = 20
	maxRecordSize = 128
)

var generations = []gc.Generation{gc.Gen0, gc.Gen1, gc.Gen2}

// A testingT is a *testing.T or a *rapid.T.
type testingT interface {
	Helper()
	Cleanup(func())
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

// newHeap returns a heap that is verified and closed when the test ends.
func newHeap(t testingT, o gc.Options) *gc.Heap {
	t.Helper()
	h, err := gc.NewHeap(o)
	requireNoError(t, err)
	t.Cleanup(func() {
		if err := h.Verify(); err != nil && !errors.Is(err, gc.ErrClosed) {
			t.Errorf("Verify: %v", err)
		}
		if err := h.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
	})
	return h
}

// newUnverifiedHeap is newHeap for a test that corrupts the heap on purpose.
func newUnverifiedHeap(t testingT, o gc.Options) *gc.Heap {
	t.Helper()
	h, err := gc.NewHeap(o)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, h.Close()) })
	return h
}

func newAllocator(t testingT, limit int64) *offheap.Heap {
	t.Helper()
	a, err := offheap.NewHeap(offheap.Options{Limit: limit})
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, a.Close()) })
	return a
}

// runInBothModes runs test on a default heap, and on one in stress mode.
func runInBothModes(t *testing.T, test func(*testing.T, *gc.Heap)) {
	t.Run("default", func(t *testing.T) { test(t, newHeap(t, gc.Options{})) })
	t.Run("stress", func(t *testing.T) { test(t, newHeap(t, gc.Options{Stress: true})) })
}

func tryWrite(h *gc.Heap, fn func(*gc.Scope)) error {
	return h.Write(func(s *gc.Scope) error { fn(s); return nil })
}

func mustWrite(t testingT, h *gc.Heap, fn func(*gc.Scope)) {
	t.Helper()
	requireNoError(t, tryWrite(h, fn))
}

func mustRead(t testingT, h *gc.Heap, fn func(*gc.Scope)) {
	t.Helper()
	requireNoError(t, h.Read(func(s *gc.Scope) error { fn(s); return nil }))
}

var scopeOpeners = map[string]func(testingT, *gc.Heap, func(*gc.Scope)){"Read": mustRead, "Write": mustWrite}

func requireNoError(t testingT, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func requireErrorIs(t testingT, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) {
		t.Fatalf("got error %v, expected %v", err, expected)
	}
}

func requireEqual[T comparable](t testingT, label string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Fatalf("%s: got %v, expected %v", label, got, expected)
	}
}

func requireInRange[N ~int | ~int64 | ~float64](t testingT, label string, got, minimum, maximum N) {
	t.Helper()
	if got < minimum || got > maximum {
		t.Fatalf("%s: got %v, expected from %v to %v", label, got, minimum, maximum)
	}
}

// recoverPanic returns the value that fn panics with, or nil.
func recoverPanic(fn func()) (v any) {
	defer func() { v = recover() }()
	fn()
	return nil
}

// requirePanic returns the value that fn must panic with.
func requirePanic[E any](t testingT, fn func()) E {
	t.Helper()
	v := recoverPanic(fn)
	e, ok := v.(E)
	if !ok {
		t.Fatalf("got panic %v (%T), expected a %T", v, v, e)
	}
	return e
}

func requireUsagePanic(t testingT, cause error, fn func()) {
	t.Helper()
	requireErrorIs(t, requirePanic[gc.UsageError](t, fn), cause)
}

func requireContains(t testingT, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Fatalf("%q does not contain %q", text, substring)
		}
	}
}

// testTimeout bounds the wait for an event that should take about a second at most.
const testTimeout = 30 * time.Second

// waitUntil polls condition until it is true, and fails after testTimeout.
func waitUntil(t testingT, label string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v waiting until %s", testTimeout, label)
		}
	}
}

// abortOnDeadlock ends the process with every goroutine's stack if t runs for
// testTimeout. A failed test could not clean up, since its heap stays locked.
func abortOnDeadlock(t *testing.T) {
	timer := time.AfterFunc(testTimeout, func() {
		debug.SetTraceback("all")
		panic(t.Name() + " is deadlocked")
	})
	t.Cleanup(func() { timer.Stop() })
}

// A listNode is an element of a singly linked list.
type listNode struct {
	next gc.Ref[listNode]
	n    int
}

const listNodeSize = 24 // with its header

// pushNodes prepends n nodes to list, one per step. Each stores the number of nodes after it.
func pushNodes(s *gc.Scope, list *gc.Root[gc.Ref[listNode]], n int) {
	for range n {
		head := listNode{next: list.Load(s)}
		if !head.next.IsNil() {
			head.n = head.next.Load(s).n + 1
		}
		list.Store(s, gc.New(s, head))
		s.Safepoint()
	}
}

// checkListLength checks every node of a list built by pushNodes, and returns its length.
func checkListLength(t testingT, s *gc.Scope, list gc.Ref[listNode]) int {
	t.Helper()
	if list.IsNil() {
		return 0
	}
	length := list.Load(s).n + 1
	for expected := length - 1; expected >= 0; expected-- {
		l := list.Load(s)
		if l.n != expected || l.next.IsNil() != (expected == 0) {
			t.Fatalf("node %d is %+v", expected, l)
		}
		list = l.next
	}
	return length
}

// allocateGarbage allocates about byteCount bytes of garbage, in small steps.
func allocateGarbage(s *gc.Scope, byteCount int) {
	for range byteCount / 256 {
		gc.New(s, [31]int{})
		s.Safepoint()
	}
}

// measureLiveBytes returns Stats.Used after a full collection.
func measureLiveBytes(t testingT, h *gc.Heap) int64 {
	t.Helper()
	requireNoError(t, h.Collect(gc.Gen2))
	return h.Stats().Used
}

func countCollections(h *gc.Heap) (n int64) {
	for _, space := range h.Stats().Generations {
		n += space.Collections
	}
	return n
}

func countFullCollections(h *gc.Heap) int64 { return h.Stats().Generations[gc.Gen2].Collections }
