package bad

import (
	"io"
	"sync"

	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/gc"
)

func doNothing(*gc.Scope) error { return nil }

func locksInsideWrite(h *gc.Heap, w io.Writer) error {
	return h.Write(func(*gc.Scope) error {
		_ = h.Write(doNothing)                           // want `Write called inside Write on the same heap, which panics or deadlocks; pass the outer scope down`
		_ = h.Read(doNothing)                            // want `Read called inside Write`
		_ = h.Collect(gc.Gen2)                           // want `Collect called inside Write.*use Scope.Collect`
		_, _ = h.CollectFor(1)                           // want `CollectFor called inside Write.*call it after Write returns`
		_ = h.Shrink()                                   // want `Shrink called inside Write`
		_ = h.Verify()                                   // want `Verify called inside Write`
		_ = h.WriteSnapshot(w)                           // want `WriteSnapshot called inside Write`
		_ = h.WriteSnapshotWith(w, gc.SnapshotOptions{}) // want `WriteSnapshotWith called inside Write`
		for range h.Walk() {                             // want `Walk called inside Write`
		}
		defer h.Close() // want `Close called inside Write`
		return nil
	})
}

func locksInsideRead(h, other *gc.Heap) error {
	return h.Read(func(*gc.Scope) error {
		_ = h.Verify() // want `Verify called inside Read`
		return other.Write(func(*gc.Scope) error {
			return h.Write(doNothing) // want `Write called inside Read`
		})
	})
}

func locksInsideWalk(h *gc.Heap) {
	for range h.Walk() {
		_ = h.Read(doNothing) // want `Read called inside Walk`
	}
}

func locksThroughAnotherPackage(st *lib.Store) {
	lib.UpdateHeap(st.Heap(), func(*gc.Scope) {
		_ = st.Get() // want `Read called inside Write`
	})
	for range st.All() {
		_ = st.Put() // want `Write called inside Read`
	}
}

type service struct{ heap *gc.Heap }

func (sv *service) compact() { _ = sv.heap.Shrink() }

func (sv *service) runBody(*gc.Scope) error {
	return sv.heap.Close() // want `Close called inside Write`
}

func (sv *service) locksThroughMethods(list gc.Slice[int]) {
	_ = sv.heap.Write(sv.runBody)
	_ = sv.heap.Write(func(s *gc.Scope) error {
		var c interface{ compact() } = sv
		c.compact() // want `Shrink called inside Write`
		for range list.All(s) {
			sv.compact() // want `Shrink called inside Write`
		}
		return nil
	})
}

func (sv *service) locksRecursively() error {
	return sv.heap.Write(func(*gc.Scope) error {
		return sv.locksRecursively() // want `Write called inside Write`
	})
}

var sharedHeap *gc.Heap

func collectShared() { _ = sharedHeap.Collect(gc.Gen0) }

func locksThroughPackageVariable() {
	lib.UpdateHeap(sharedHeap, func(*gc.Scope) {
		collectShared() // want `Collect called inside Write`
	})
}

func locksInsideCallbacks() {
	var h *gc.Heap
	h, _ = gc.NewHeap(gc.Options{OnEnd: func(gc.Event) {
		_ = h.Read(doNothing) // want `Read called inside Options.OnEnd`
	}})
	lib.UpdateHeap(h, func(s *gc.Scope) {
		gc.SetFinalizer(s, gc.New(s, 1), func(*gc.Scope, gc.Ref[int]) {
			_ = h.Write(doNothing) // want `Write called inside Write`
		})
	})
}

func locksThroughStandardLibrary(st *lib.Store, once *sync.Once) {
	lib.UpdateHeap(st.Heap(), func(*gc.Scope) {
		once.Do(func() {
			_ = st.Put() // want `Write called inside Write`
		})
		var wg sync.WaitGroup
		wg.Go(func() {
			_ = st.Get() // want `Read called inside Write`
		})
		wg.Wait()
	})
}

func locksThroughAliases(h *gc.Heap, shards []service, i int) {
	st, sv := lib.NewStore(h), &service{heap: h}
	lib.UpdateHeap(h, func(*gc.Scope) {
		_ = st.Put() // want `Write called inside Write`
		sv.compact() // want `Shrink called inside Write`
	})
	lib.UpdateHeap(shards[i].heap, func(*gc.Scope) {
		shards[i].compact() // want `Shrink called inside Write`
	})
}
