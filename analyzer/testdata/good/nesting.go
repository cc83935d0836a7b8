package good

import (
	"time"

	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/gc"
)

func doNothing(*gc.Scope) error { return nil }

func readsInsideRead(st *lib.Store) error {
	for range st.All() {
		_ = st.Get()
	}
	return st.Heap().Read(func(*gc.Scope) error { return st.Get() })
}

func locksOtherHeaps(a, b *lib.Store, pair *struct{ from, to *gc.Heap }) {
	lib.UpdateHeap(a.Heap(), func(*gc.Scope) { _ = b.Put() })
	lib.UpdateHeap(pair.from, func(*gc.Scope) { _ = pair.to.Write(doNothing) })
}

func createsHeapPerLevel(depth int) {
	h, _ := gc.NewHeap(gc.Options{})
	defer h.Close()
	lib.UpdateHeap(h, func(*gc.Scope) {
		if depth > 0 {
			createsHeapPerLevel(depth - 1)
		}
	})
}

func locksOutsideScope(h *gc.Heap) (later func() error) {
	lib.UpdateHeap(h, func(*gc.Scope) {
		h.SetLimit(h.Stats().Used)
		go h.Collect(gc.Gen2)
		time.AfterFunc(time.Second, func() { _ = h.Shrink() })
		later = h.Close
	})
	_ = h.Verify()
	return later
}

func locksOtherElements(h *gc.Heap, heaps []*gc.Heap, i, j int) {
	lib.UpdateHeap(heaps[i], func(*gc.Scope) { _ = heaps[j].Verify() })
	lib.UpdateHeap(heaps[0], func(*gc.Scope) { _ = heaps[1].Verify() })
	lib.UpdateHeap(h, func(*gc.Scope) { _ = lib.NewStore(heaps[0]).Put() })
}
