package bad

import (
	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/gc"
)

func readsOtherStaleKeys(s *gc.Scope, names *lib.Names) {
	local := struct{ byKey map[string]gc.String }{map[string]gc.String{}}
	local.byKey["a"] = gc.NewString(s, "a")
	names.Put(s, "a")
	s.Safepoint()
	local.byKey["b"] = gc.NewString(s, "b")
	names.Put(s, "b")
	local.byKey["a"].Load(s) // want `reference used after the safepoint`
	names.Get(s, "a")        // want `reference used after the safepoint`
}

func readsMapAcrossScopes(h *gc.Heap, names *lib.Names) {
	lib.UpdateHeap(h, func(s *gc.Scope) { names.Put(s, "a") })
	lib.UpdateHeap(h, func(s *gc.Scope) {
		names.Get(s, "a") // want `reference used after the end of the scope`
	})
}

type interner struct {
	heap    *gc.Heap
	strings map[string]gc.String
	list    []gc.String
}

func (in *interner) intern(s *gc.Scope, text string) gc.String {
	t, ok := in.strings[text]
	if !ok {
		t = gc.NewString(s, text)
		in.strings[text] = t
	}
	return t
}

func internsInEachStep(s *gc.Scope, words []string) {
	in := &interner{strings: map[string]gc.String{}}
	for _, word := range words {
		in.intern(s, word) // want `reference used after the safepoint`
		s.Safepoint()
	}
}

func (in *interner) add(s *gc.Scope) { in.list = append(in.list, gc.NewString(s, "x")) }

func readsOtherStaleElements(s *gc.Scope, in *interner) {
	in.add(s)
	s.Safepoint()
	in.add(s)
	in.list[0].Load(s) // want `reference used after the safepoint`
}

// A Registry's methods have no common caller in this package.
type Registry struct {
	heap           *gc.Heap
	names, symbols map[string]gc.String
}

func (r *Registry) AddName(s *gc.Scope, key string) {
	r.names[key] = gc.NewString(s, key)
	s.Safepoint()
}

func (r *Registry) GetName(s *gc.Scope, key string) string {
	return r.names[key].Load(s) // want `reference used after the safepoint`
}

func (r *Registry) GetSymbol(key string) (length int) {
	lib.UpdateHeap(r.heap, func(s *gc.Scope) {
		if _, ok := r.symbols[key]; !ok {
			r.symbols[key] = gc.NewString(s, key)
		}
		length = r.symbols[key].Len(s) // want `reference used after the end of the scope`
	})
	return length
}

type lazyNames struct{ byKey map[string]gc.String }

func (n *lazyNames) put(s *gc.Scope, key string) {
	if n.byKey == nil {
		n.byKey = map[string]gc.String{}
	}
	n.byKey[key] = gc.NewString(s, key)
}

func (n *lazyNames) GetAfterSafepoint(s *gc.Scope, key string) string {
	s.Safepoint()
	return n.byKey[key].Load(s) // want `reference used after the safepoint`
}

func initializesLazily(s *gc.Scope, n *lazyNames) {
	n.put(s, "a")
	s.Safepoint()
	n.put(s, "b")
	n.byKey["a"].Load(s) // want `reference used after the safepoint`
}
