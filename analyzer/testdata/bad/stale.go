package bad

import (
	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/gc"
)

type (
	node = lib.Node
	ref  = lib.Ref
)

func usesAfterEachSafepoint(s *gc.Scope, root *gc.Root[ref]) {
	r := root.Load(s)
	s.Safepoint()
	r.Load(s) // want `reference used after the safepoint at stale.go:15`

	r = root.Load(s)
	_ = s.Reserve(64)
	root.Store(s, r) // want `reference used after`

	p := root.Load(s).Peek(s)
	_ = s.Collect(gc.Gen0)
	println(p.N) // want `pointer from Peek used after`
}

func comparesStaleReference(s *gc.Scope, root *gc.Root[ref]) bool {
	r := root.Load(s)
	lib.RunSafepoint(s)
	return r == root.Load(s) // want `reference compared after`
}

func returnsStaleReference(s *gc.Scope) ref {
	r := gc.New(s, node{})
	s.Safepoint()
	return r // want `reference used after`
}

func usesInOneStatement(s *gc.Scope, root *gc.Root[ref]) {
	root.Load(s).Edit(s).Next = lib.NewNodeAfterSafepoint(s) // want `pointer from Edit used after`

	root.Load(s).Store(s, node{Next: lib.NewNodeAfterSafepoint(s)}) // want `reference used after`

	gc.New(s, [2]ref{lib.NewNodeAfterSafepoint(s), lib.NewNodeAfterSafepoint(s)}) // want `reference used after`

	gc.SliceOf(s, lib.NewNodeAfterSafepoint(s), lib.NewNodeAfterSafepoint(s)) // want `reference used after`
}

func usesInNextIteration(s *gc.Scope, root *gc.Root[ref]) {
	for r := root.Load(s); !r.IsNil(); {
		r = r.Load(s).Next // want `reference used after`
		s.Safepoint()
	}
}

func collectsOnOneBranch(s *gc.Scope, r ref, collect bool) {
	if collect {
		s.Safepoint()
	}
	r.Load(s) // want `reference used after`
}

func usesStaleCopy(s *gc.Scope, r ref) {
	n := r.Load(s)
	next := r.Peek(s).Next
	s.Safepoint()
	n.Name.Load(s)        // want `reference used after`
	lib.PeekNode(s, next) // want `reference used after`
}

func storesInGoContainers(s *gc.Scope) {
	var list []ref
	byName, slots := map[string]ref{}, make([]ref, 3)
	for range 3 {
		list = append(list, lib.NewNodeAfterSafepoint(s))
	}
	list[0].Load(s) // want `reference used after`

	for i := range slots {
		slots[i] = lib.NewNodeAfterSafepoint(s)
	}
	gc.SliceOf(s, slots...) // want `reference used after`

	byName["a"] = lib.NewNodeAfterSafepoint(s)
	s.Safepoint()
	for _, r := range byName {
		r.Load(s) // want `reference used after`
	}
}

func usesStaleHeapPointers(s *gc.Scope, text gc.String, numbers gc.Slice[int], r ref) (string, int) {
	b, n, field := text.Peek(s), numbers.Edit(s)[1:], &lib.PeekNode(s, r).N
	_, fill := gc.MakeString(s, 2)
	s.Safepoint()
	n[0]++              // want `pointer from Edit used after`
	copy(fill, "ok")    // want `pointer from Edit used after`
	word := string(b)   // want `pointer from Peek used after`
	return word, *field // want `pointer from Peek used after`
}

func usesInCallee(s *gc.Scope, r ref) {
	lib.ReadAfterSafepoint(s, r.Peek(s)) // want `pointer from Peek used after`
}

func usesWrappedReference(s *gc.Scope, r ref, a gc.Array) {
	v := gc.RefValue(r)
	s.Safepoint()
	again, _ := gc.AsRef[node](v)
	again.Load(s) // want `reference used after`
}

func usesInDeferredCall(s *gc.Scope, r ref) {
	defer r.Store(s, node{}) // want `reference used after`
	s.Safepoint()
}

func usesInRangeBody(s *gc.Scope, list gc.Slice[int], r ref) {
	for _, n := range list.All(s) {
		r.Edit(s).N += n // want `reference used after`
		s.Safepoint()
	}
}

func usesAcrossScopes(h *gc.Heap) {
	var r ref
	_ = h.Write(func(s *gc.Scope) error { r = gc.New(s, node{}); return nil })
	_ = h.Read(func(s *gc.Scope) error {
		r.Load(s) // want `reference used after the end of the scope opened at`
		return nil
	})
}

func usesAcrossWrappedScopes(h *gc.Heap) {
	var kept struct{ r ref }
	lib.UpdateHeap(h, func(s *gc.Scope) { kept.r = gc.New(s, node{}) })
	lib.UpdateHeap(h, func(s *gc.Scope) {
		kept.r.Load(s) // want `reference used after the end`
	})
}

var last ref

func usesStalePackageVariable(h *gc.Heap) {
	lib.UpdateHeap(h, func(s *gc.Scope) { last = gc.New(s, node{}) })
	lib.UpdateHeap(h, func(s *gc.Scope) {
		last.Load(s) // want `reference used after the end`
	})
}

func capturesInScope(h *gc.Heap, root *gc.Root[ref]) error {
	return h.Write(func(s *gc.Scope) error {
		r := root.Load(s)
		printNode := func() {
			r.Load(s) // want `reference used after the safepoint`
		}
		s.Safepoint()
		printNode()
		return nil
	})
}

type store struct {
	heap *gc.Heap
	head ref
}

func (st *store) Put() error {
	return st.heap.Write(func(s *gc.Scope) error { st.head = gc.New(s, node{}); return nil })
}

func (st *store) Get() (n int) {
	lib.UpdateHeap(st.heap, func(s *gc.Scope) {
		n = st.head.Load(s).N // want `reference used after the end of the scope opened at`
	})
	return n
}

func usesStaleInterface(s *gc.Scope) {
	var v any = gc.New(s, node{})
	s.Safepoint()
	v.(ref).Load(s) // want `reference used after`
}

type evaluator struct{ s *gc.Scope }

func (e evaluator) box[T any](v T) gc.Ref[T] {
	e.s.Safepoint()
	return gc.New(e.s, v)
}

func usesAcrossGenericMethod(s *gc.Scope) {
	e := evaluator{s}
	first := e.box(1)
	second := e.box(2.5)
	println(second.Load(s))
	println(first.Load(s)) // want `reference used after`
}
