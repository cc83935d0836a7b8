package gc_test

import (
	"hash/maphash"
	"testing"

	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/internal/race"
)

func TestFastPathsDoNotAllocateOnGoHeap(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes sync.Pool discard items at random")
	}
	h := newHeap(t, gc.Options{})
	root := newObjectSet(t, h)
	key := []byte("a key that needs an object")
	operations := map[string]func(*gc.Scope, objectSet){
		"New":        func(s *gc.Scope, x objectSet) { x.ref.Edit(s).next = gc.New(s, listNode{}) },
		"strings":    func(s *gc.Scope, x objectSet) { gc.Concat(s, x.text, gc.StringFromBytes(s, key)).Equal(s, x.text) },
		"slices":     func(s *gc.Scope, _ objectSet) { gc.SliceOf(s, 1, 2).Append(s, 3).AppendAll(s, 4, 5).Set(s, 0, 6) },
		"Map":        func(s *gc.Scope, x objectSet) { x.ints.Set(s, 2, 2); x.ints.Delete(s, 2) },
		"struct key": func(s *gc.Scope, _ objectSet) { gc.NewMap[[3]int, int](s).Set(s, [3]int{}, 1) },
		"StringMap":  func(s *gc.Scope, x objectSet) { *x.names.EditBytes(s, key)++; x.names.DeleteBytes(s, key) },
		"RefMap":     func(s *gc.Scope, x objectSet) { x.refs.Set(s, x.ref, 2) },
		"Value": func(s *gc.Scope, x objectSet) {
			gc.NewArray(s, gc.FloatValue(1), gc.RefValue(x.ref)).Append(s, gc.Value{})
		},
		"Hold": func(s *gc.Scope, x objectSet) { gc.Hold(s, x).Release(s) },
		"Weak": func(s *gc.Scope, x objectSet) { gc.NewWeak(s, x.ref) },
		"Root": func(s *gc.Scope, x objectSet) { root.Store(s, x) },
		"loops": func(s *gc.Scope, x objectSet) {
			for i, n := range x.slice.All(s) {
				for key := range x.ints.All(s) {
					x.ref.Edit(s).n = i + n + key
				}
			}
			for value := range x.names.Values(s) {
				x.ref.Edit(s).n = value
			}
		},
	}
	if seed := maphash.MakeSeed(); testing.AllocsPerRun(1, func() { maphash.Comparable(seed, [3]int{}) }) > 0 {
		delete(operations, "struct key") // the standard library's own purego hash allocates
	}
	for name, operation := range operations {
		runStep := func(s *gc.Scope) error { operation(s, root.Load(s)); return nil }
		if n := testing.AllocsPerRun(5000, func() { _ = h.Write(runStep) }); n != 0 {
			t.Errorf("%s: %v Go allocations", name, n)
		}
	}
	for name, operation := range readOperations {
		runStep := func(s *gc.Scope) error { operation(s, root.Load(s)); return nil }
		if n := testing.AllocsPerRun(100, func() { _ = h.Read(runStep) }); n != 0 {
			t.Errorf("%s: %v Go allocations", name, n)
		}
	}
}

func TestScopeClosureDoesNotEscape(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes sync.Pool discard items at random")
	}
	h := newHeap(t, gc.Options{})
	root := gc.NewRoot[int](h)
	requireEqual(t, "Go allocations", testing.AllocsPerRun(100, func() {
		var n int
		_ = h.Read(func(s *gc.Scope) error { n = root.Load(s); return nil })
		_ = h.Write(func(s *gc.Scope) error { root.Store(s, n+1); return nil })
	}), 0)
}
