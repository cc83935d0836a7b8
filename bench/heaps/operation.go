package main

import (
	"fmt"
	"testing"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

// An operation is written twice. Each version prepares an input of size n, and
// returns a function that performs the operation n times.
type operation struct {
	name          string
	prepareInHeap func(s *gc.Scope, heap *gc.Heap, n int) (runBatch func())
	prepareInGo   func(n int) (runBatch func())
}

// sink accumulates results, so that the compiler cannot eliminate their computation.
var sink int //nolint:unused // it is only written

// newOperationTable returns a table with a row for each operation at each of sizes.
func newOperationTable(title, note string, sizes []int, operations []operation) h.Table {
	table := h.Table{Title: title, Note: note, Goals: []h.Goal{{Metric: h.NsPerOp, Each: h.AtLeast(1)}}}
	for _, op := range operations {
		for _, n := range sizes {
			table.Rows = append(table.Rows, op.newRow(n))
		}
	}
	return table
}

func (op operation) newRow(n int) h.Row { return op.newRowWithPeer(goHeapName, n) }

func (op operation) newRowWithPeer(peerName string, n int) h.Row {
	return h.Row{Name: fmt.Sprintf("%s, n = %d", op.name, n), Contenders: []h.Contender{
		h.Loop(offheapName, func(b *testing.B) {
			heap := newHeap(0)
			defer heap.Close()
			mustWrite(heap, func(s *gc.Scope) {
				runBatch := op.prepareInHeap(s, heap, n)
				timeBatches(b, n, func() { runBatch(); s.Safepoint() })
			})
		}),
		h.Loop(peerName, func(b *testing.B) { timeBatches(b, n, op.prepareInGo(n)) }),
	}}
}

func timeBatches(b *testing.B, n int, runBatch func()) {
	runBatch() // warm up, to exclude the initial page faults
	for b.Loop() {
		runBatch()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), string(h.NsPerOp))
}

// withTarget returns row with its own target for the time of one operation.
func withTarget(row h.Row, target h.Target) h.Row {
	row.Targets = map[h.Metric]h.Target{h.NsPerOp: target}
	return row
}
