package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

type (
	node struct {
		_ gc.Ref[node] // so that it must be traced
		n int
	}
	goNode struct {
		_ *goNode
		n int
	}
)

func newHeapNodes(s *gc.Scope, n int) gc.Local[gc.Slice[gc.Ref[node]]] {
	nodes := gc.MakeSlice[gc.Ref[node]](s, n)
	for i := range n {
		nodes.Set(s, i, gc.New(s, node{n: i}))
	}
	return gc.Hold(s, nodes)
}

func newGoNodes(n int) []*goNode {
	nodes := make([]*goNode, n)
	for i := range nodes {
		nodes[i] = &goNode{n: i}
	}
	return nodes
}

// newReplaceOperation returns an operation that creates a value, and retains the last n.
func newReplaceOperation[T, G any](name string, createInHeap func(*gc.Scope) T, createInGo func() G) operation {
	return operation{name, func(s *gc.Scope, _ *gc.Heap, n int) func() {
		retained := gc.Hold(s, gc.MakeSlice[T](s, n))
		return func() {
			for i := range n {
				v := createInHeap(s)
				retained.Load(s).Set(s, i, v)
				s.Safepoint()
			}
		}
	}, func(n int) func() {
		retained := make([]G, n)
		return func() {
			for i := range n {
				retained[i] = createInGo()
			}
		}
	}}
}

var finalizedCount atomic.Int64

// On Go's heap the nearest equivalent is a map of weak pointers, whose entries cleanups delete.
var setWeakMapEntry = operation{"WeakMap.Set of a new key", func(s *gc.Scope, _ *gc.Heap, n int) func() {
	entries, keys := gc.Hold(s, gc.NewWeakMap[gc.Ref[node], int](s)), newHeapNodes(s, n)
	return func() {
		for i := range n {
			key := gc.New(s, node{})
			keys.Load(s).Set(s, i, key)
			entries.Load(s).Set(s, key, 1)
			s.Safepoint()
		}
	}
}, func(n int) func() {
	var mu sync.Mutex
	entries, keys := map[weak.Pointer[goNode]]int{}, make([]*goNode, n)
	deleteEntry := func(key weak.Pointer[goNode]) {
		mu.Lock()
		defer mu.Unlock()
		delete(entries, key)
	}
	return func() {
		for i := range keys {
			keys[i] = new(goNode)
			key := weak.Make(keys[i])
			mu.Lock()
			entries[key] = 1
			mu.Unlock()
			runtime.AddCleanup(keys[i], deleteEntry, key)
		}
	}
}}

func newObjectTable() h.Table {
	const note = "There are n live objects, and a new one replaces the oldest. " +
		"Go runs its finalizers and cleanups on another core, which its time excludes."
	return newOperationTable("Objects", note, []int{100, 100_000}, []operation{
		newReplaceOperation("New", func(s *gc.Scope) gc.Ref[node] { return gc.New(s, node{}) }, func() *goNode { return new(goNode) }),
		newReplaceOperation("StringFromBytes",
			func(s *gc.Scope) gc.String { return gc.StringFromBytes(s, sampleBytes) },
			func() string { return string(sampleBytes) }),
		newReplaceOperation("Concat of two new strings",
			func(s *gc.Scope) gc.String {
				return gc.Concat(s, gc.StringFromBytes(s, sampleBytes), gc.NewString(s, "!"))
			},
			func() string { return string(sampleBytes) + "!" }),
		newReplaceOperation("MakeSlice of 1 KiB",
			func(s *gc.Scope) gc.Slice[byte] { return gc.MakeSlice[byte](s, 1024) },
			func() []byte { return make([]byte, 1024) }),
		newReplaceOperation("NewWeak", func(s *gc.Scope) gc.Weak[node] { return gc.NewWeak(s, gc.New(s, node{})) },
			func() weak.Pointer[goNode] { return weak.Make(new(goNode)) }),
		newReplaceOperation("SetFinalizer", func(s *gc.Scope) gc.Ref[node] {
			r := gc.New(s, node{})
			gc.SetFinalizer(s, r, func(*gc.Scope, gc.Ref[node]) { finalizedCount.Add(1) })
			return r
		}, func() *goNode {
			p := new(goNode)
			runtime.SetFinalizer(p, func(*goNode) { finalizedCount.Add(1) })
			return p
		}),
		newReplaceOperation("NewHandle, against AddCleanup", func(s *gc.Scope) gc.Handle[int64] {
			return gc.NewHandle(s, 1, func(_ *gc.Scope, n int64) { finalizedCount.Add(n) })
		}, func() *goNode {
			p := new(goNode)
			runtime.AddCleanup(p, func(n int64) { finalizedCount.Add(n) }, 1)
			return p
		}),
		{"Weak.Load", func(s *gc.Scope, _ *gc.Heap, n int) func() {
			weakRefs := gc.MakeSlice[gc.Weak[node]](s, n)
			for i, r := range newHeapNodes(s, n).Load(s).Peek(s) {
				weakRefs.Set(s, i, gc.NewWeak(s, r))
			}
			local := gc.Hold(s, weakRefs)
			return func() {
				for _, w := range local.Load(s).Peek(s) {
					sink += w.Load(s).Peek(s).n
				}
			}
		}, func(n int) func() {
			nodes, weakRefs := newGoNodes(n), make([]weak.Pointer[goNode], n)
			for i, p := range nodes {
				weakRefs[i] = weak.Make(p)
			}
			return func() {
				for _, w := range weakRefs {
					sink += w.Value().n
				}
				runtime.KeepAlive(nodes)
			}
		}},
		setWeakMapEntry,
		{"Pin and Unpin", func(s *gc.Scope, _ *gc.Heap, n int) func() {
			nodes, pins := newHeapNodes(s, n), make([]*gc.Pin, n)
			return func() {
				for i, r := range nodes.Load(s).Peek(s) {
					pins[i] = r.Pin(s)
				}
				for _, pin := range pins {
					pin.Unpin(s)
				}
			}
		}, func(n int) func() {
			nodes, pins := newGoNodes(n), make([]runtime.Pinner, n)
			return func() {
				for i, p := range nodes {
					pins[i].Pin(p)
				}
				for i := range pins {
					pins[i].Unpin()
				}
			}
		}},
		{"NewRoot, Store and Release, against new", func(s *gc.Scope, heap *gc.Heap, n int) func() {
			roots := make([]*gc.Root[node], n)
			return func() {
				for i, old := range roots {
					if old != nil {
						old.Release()
					}
					roots[i] = gc.NewRoot[node](heap)
					roots[i].Store(s, node{n: i})
					s.Safepoint()
				}
			}
		}, func(n int) func() {
			nodes := make([]*goNode, n)
			return func() {
				for i := range nodes {
					nodes[i] = &goNode{n: i}
				}
			}
		}},
	})
}
