package gc_test

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/offheap/offheap/gc"
)

//offheap:ignore it keeps references across a safepoint on purpose
func TestStressMakesEveryStaleReferenceFail(t *testing.T) {
	h := newHeap(t, gc.Options{Stress: true})
	root := newObjectSet(t, h)
	for name, op := range readOperations {
		t.Run(name, func(t *testing.T) {
			mustWrite(t, h, func(s *gc.Scope) {
				x := root.Load(s) // still reachable, but the safepoint moves it
				s.Safepoint()
				requireUsagePanic(t, gc.ErrDeadRef, func() { op(s, x) })
			})
		})
	}
}

//offheap:ignore it keeps pointers across a safepoint on purpose
func TestStressMakesStalePointerFault(t *testing.T) {
	type fault interface {
		runtime.Error
		Addr() uintptr
	}
	h := newHeap(t, gc.Options{Stress: true})
	root := newObjectSet(t, h)
	mustWrite(t, h, func(s *gc.Scope) {
		x := root.Load(s)
		peeked, edited, text := x.ref.Peek(s), x.slice.EditAt(s, 0), x.text.Peek(s)
		s.Safepoint()
		_ = requirePanic[fault](t, func() { t.Log(peeked.n) })
		_ = requirePanic[fault](t, func() { t.Log(text[0]) })
		_ = requirePanic[fault](t, func() { *edited = 7 })
		requireEqual(t, "element", root.Load(s).slice.At(s, 0), 1)
	})
}

//offheap:ignore it writes through Peek on purpose
func TestStressReportsReferenceStoredThroughPeek(t *testing.T) {
	type parents struct {
		node  gc.Ref[listNode]
		small gc.Slice[gc.Ref[listNode]]
		large gc.Slice[gc.Ref[listNode]]
		fixed gc.Ref[listNode]
	}
	type ref = gc.Ref[listNode]
	for name, store := range map[string]func(*gc.Scope, parents, ref){
		"Ref.Peek":     func(s *gc.Scope, x parents, r ref) { x.node.Peek(s).next = r },
		"Slice.Peek":   func(s *gc.Scope, x parents, r ref) { x.small.Peek(s)[1] = r },
		"Slice.PeekAt": func(s *gc.Scope, x parents, r ref) { *x.small.PeekAt(s, 1) = r },
		"large slice":  func(s *gc.Scope, x parents, r ref) { x.large.Peek(s)[19_999] = r },
		"fixed object": func(s *gc.Scope, x parents, r ref) { x.fixed.Peek(s).next = r },
	} {
		for targetName, getTarget := range map[string]func(*gc.Scope, parents) ref{
			"new target": func(s *gc.Scope, _ parents) ref { return gc.New(s, listNode{}) },
			"old target": func(_ *gc.Scope, x parents) ref { return x.node },
		} {
			t.Run(name+"/"+targetName, func(t *testing.T) {
				h := newUnverifiedHeap(t, gc.Options{Stress: true})
				root := gc.NewRoot[parents](h)
				mustWrite(t, h, func(s *gc.Scope) {
					root.Store(s, parents{gc.New(s, listNode{}), gc.MakeSlice[ref](s, 2), gc.MakeSlice[ref](s, 20_000), gc.NewFixed(s, listNode{})})
				})
				_ = requirePanic[gc.UsageError](t, func() {
					_ = tryWrite(h, func(s *gc.Scope) {
						x := root.Load(s)
						store(s, x, getTarget(s, x))
						s.Safepoint()
						t.Error("the first safepoint did not panic")
					})
				})
			})
		}
	}
}

func TestStressAllowsAtomicUpdateThroughPeek(t *testing.T) {
	type counter struct {
		hits atomic.Int64
		next gc.Ref[int]
	}
	h := newHeap(t, gc.Options{Stress: true})
	mustWrite(t, h, func(s *gc.Scope) {
		local := gc.Hold(s, gc.New(s, counter{next: gc.New(s, 0)}))
		for range 3 {
			s.Safepoint()
			local.Load(s).Peek(s).hits.Add(1)
		}
		requireEqual(t, "hits", local.Take(s).Peek(s).hits.Load(), 3)
	})
}

//offheap:ignore it writes through invalidated Edit pointers on purpose
func TestStressReportsWriteThroughInvalidatedMapPointer(t *testing.T) {
	for name, getStalePointer := range map[string]func(*gc.Scope, objectSet) *int{
		"Map.Set":          func(s *gc.Scope, x objectSet) *int { defer x.ints.Set(s, 3, 3); return x.ints.Edit(s, 2) },
		"Map.Edit":         func(s *gc.Scope, x objectSet) *int { defer x.ints.Edit(s, 3); return x.ints.Edit(s, 2) },
		"Map.Delete":       func(s *gc.Scope, x objectSet) *int { defer x.ints.Delete(s, 1); return x.ints.Edit(s, 2) },
		"StringMap.Set":    func(s *gc.Scope, x objectSet) *int { defer x.names.Set(s, "c", 3); return x.names.Edit(s, "b") },
		"StringMap.Delete": func(s *gc.Scope, x objectSet) *int { defer x.names.Delete(s, "a"); return x.names.Edit(s, "b") },
	} {
		t.Run(name, func(t *testing.T) {
			h := newUnverifiedHeap(t, gc.Options{Stress: true})
			root := newObjectSet(t, h)
			_ = requirePanic[gc.UsageError](t, func() {
				_ = tryWrite(h, func(s *gc.Scope) {
					*getStalePointer(s, root.Load(s)) = 7
					s.Safepoint()
					t.Error("the first safepoint did not panic")
				})
			})
		})
	}
}

//offheap:ignore a Set of a key that is present does not invalidate the pointer
func TestStressAllowsValidMapPointerWrites(t *testing.T) {
	h := newHeap(t, gc.Options{Stress: true})
	root := newObjectSet(t, h)
	mustWrite(t, h, func(s *gc.Scope) {
		m := root.Load(s).ints
		value := m.Edit(s, 2)
		m.Set(s, 1, 5)
		m.Delete(s, 99) // absent
		*value = 7
		m.Set(s, 3, 3)
		*m.Edit(s, 2)++
		s.Safepoint()
		got, _ := root.Load(s).ints.Get(s, 2)
		requireEqual(t, "value", got, 8)
	})
}

//offheap:ignore it keeps a pointer across a safepoint on purpose
func TestStressNamesPeekWhenStalePointerFaults(t *testing.T) {
	for name, openScope := range scopeOpeners {
		t.Run(name, func(t *testing.T) {
			h := newHeap(t, gc.Options{Stress: true})
			root := newObjectSet(t, h)
			var peeked *listNode
			mustWrite(t, h, func(s *gc.Scope) { peeked = root.Load(s).ref.Peek(s) })
			err := requirePanic[gc.UsageError](t, func() { openScope(t, h, func(*gc.Scope) { t.Log(peeked.n) }) })
			requireContains(t, err.Error(), "Peek")

			peeked = nil // a fault that is unrelated to the heap must not be converted
			_ = requirePanic[runtime.Error](t, func() { openScope(t, h, func(*gc.Scope) { t.Log(peeked.n) }) })
		})
	}
}
