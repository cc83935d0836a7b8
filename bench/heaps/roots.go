package main

import (
	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

func newRootTable() h.Table {
	return h.Table{
		Title: "Locals and roots",
		Note:  "The time is for one of n locals or roots.",
		Goals: []h.Goal{{Metric: h.NsPerOp}},
		Rows: []h.Row{
			withTarget(holdAndTake.newRow(100), h.AtMost(4.35)),
			holdAndTake.newRow(100_000),
			withTarget(loadAndStoreRoot.newRow(100), h.AtMost(3.3)),
			loadAndStoreRoot.newRow(100_000),
		},
	}
}

var holdAndTake = operation{"Hold and Take, against a stack of pointers", func(s *gc.Scope, _ *gc.Heap, n int) func() {
	nodes, locals := newHeapNodes(s, n), make([]gc.Local[gc.Ref[node]], n)
	return func() {
		for i, r := range nodes.Load(s).Peek(s) {
			locals[i] = gc.Hold(s, r)
		}
		for i := n - 1; i >= 0; i-- {
			sink += locals[i].Take(s).Peek(s).n
		}
	}
}, func(n int) func() {
	nodes, stack := newGoNodes(n), []*goNode(nil)
	return func() {
		for i := range nodes { //nolint:staticcheck // one at a time, as Hold is
			stack = append(stack, nodes[i])
		}
		for ; len(stack) > 0; stack = stack[:len(stack)-1] {
			sink += stack[len(stack)-1].n
		}
	}
}}

var loadAndStoreRoot = operation{"Root.Load and Store, against a variable", func(s *gc.Scope, heap *gc.Heap, n int) func() {
	roots := make([]*gc.Root[node], n)
	for i := range roots {
		roots[i] = gc.NewRoot[node](heap)
	}
	return func() {
		for _, root := range roots {
			root.Store(s, node{n: root.Load(s).n + 1})
		}
	}
}, func(n int) func() {
	nodes := newGoNodes(n)
	return func() {
		for _, p := range nodes {
			*p = goNode{n: p.n + 1}
		}
	}
}}
