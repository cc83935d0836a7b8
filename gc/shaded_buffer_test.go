package gc_test

import (
	"runtime"
	"testing"

	"github.com/offheap/offheap/gc"
)

// newMarkingHeap returns a heap that has just started a cycle, and a slice of length references in it.
func newMarkingHeap(t *testing.T, length int) (*gc.Heap, *gc.Root[gc.Slice[gc.Ref[listNode]]]) {
	t.Helper()
	h := newHeap(t, gc.Options{})
	root, list := gc.NewRoot[gc.Slice[gc.Ref[listNode]]](h), gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		pushNodes(s, list, 100_000)
		root.Store(s, gc.MakeSlice[gc.Ref[listNode]](s, length))
		for i := range length {
			root.Load(s).Set(s, i, list.Load(s))
		}
		requireNoError(t, s.Collect(gc.Gen2))
		for !gc.InCycle(h) {
			pushNodes(s, list, 1)
		}
	})
	return h, root
}

func TestBulkEditsKeepShadedBufferSmall(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const sliceBytes = 2 * mib
	h, root := newMarkingHeap(t, sliceBytes/8)
	mustWrite(t, h, func(s *gc.Scope) {
		before := measureGoHeapBytes()
		for range 30 {
			root.Load(s).Edit(s)
		}
		requireInRange(t, "growth of Go's heap", measureGoHeapBytes()-before, -sliceBytes, 4*sliceBytes)
	})
}
