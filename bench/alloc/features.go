package main

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/internal/vmem"
)

type record [6]int64

// Assigning to these makes plain Go's allocations escape to the heap.
var (
	sinkBytes   []byte
	sinkRecord  *record
	sinkRecords []record
	sinkBatch   [][]byte
)

func newFeatureTable() harness.Table {
	t := harness.Table{
		Title: "Other operations",
		Note:  "Each is compared with the plain Go equivalent. Large blocks have each page written.",
		Goals: []harness.Goal{{Metric: harness.NsPerOp, Each: harness.AtLeast(1)}},
	}
	t.Rows = slices.Concat(
		[]harness.Row{
			newBlockRow("3 MiB block", 3<<20, 0),
			newBlockRow("100 MiB block", 100<<20, 0),
			newBlockRow("200 B aligned to 64", 200, 64),
			newBlockRow("5000 B aligned to 4 KiB", 5000, 4096),
			newBlockRow("5000 B aligned to 64 KiB", 5000, 64<<10),
			newBlockRow("1 MiB aligned to 2 MiB", 1<<20, 2<<20),
			newGrowthRow("Realloc by 24 B to 3 KiB", 24, 3<<10),
			newGrowthRow("Realloc by 1000 B to 5 MiB", 1000, 5<<20),
			newGrowthRow("Realloc by 300 kB to 200 MiB", 300_000, 200<<20),
			newArenaRow(100),
			newArenaRow(200_000),
			newBufferRow("Buffer, 2 KiB in 20 B writes", 20, 2<<10),
			newBufferRow("Buffer, 1 MiB in 20 B writes", 20, 1<<20),
			newBufferRow("Buffer, 100 MiB in 3 kB writes", 3000, 100<<20),
		},
		newTypedRows(), []harness.Row{newEvictionRow()},
	)
	return t
}

// newComparisonRow returns a row that times one operation on a new Heap, and its
// equivalent in plain Go.
func newComparisonRow(name string, newOperation func(*offheap.Heap) func(), plainGo func()) harness.Row {
	return harness.Row{Name: name, Contenders: []harness.Contender{
		harness.Loop("offheap", func(b *testing.B) {
			h := newHeap(0)
			op := newOperation(h)
			op() // warm up, so that neither contender's first page faults are timed
			for b.Loop() {
				op()
			}
			harness.Check(h.Close())
		}),
		harness.Loop("plain Go", func(b *testing.B) {
			plainGo()
			for b.Loop() {
				plainGo()
			}
			runtime.KeepAlive([]any{sinkRecord, sinkRecords})
			sinkBytes, sinkBatch = nil, nil
		}),
	}}
}

func touchPages(b []byte) []byte {
	for i := 0; i < len(b); i += 4096 {
		b[i] = 1
	}
	return b
}

func newBlockRow(name string, size, align int) harness.Row {
	return newComparisonRow(name,
		func(h *offheap.Heap) func() { return func() { h.Free(touchPages(harness.Must(h.Alloc(size, align)))) } },
		func() {
			b := make([]byte, size+align)
			sinkBytes = touchPages(b[-vmem.AddrOf(b)&vmem.Addr(max(align, 1)-1):][:size])
		})
}

// newGrowthRow calls Realloc for every step, whereas append grows geometrically.
func newGrowthRow(name string, increment, finalSize int) harness.Row {
	data := make([]byte, increment)
	return newComparisonRow(name,
		func(h *offheap.Heap) func() {
			return func() {
				var b []byte
				for len(b) < finalSize {
					b = harness.Must(h.Realloc(b, len(b)+increment, 0))
					copy(b[len(b)-increment:], data)
				}
				h.Free(b)
			}
		},
		func() {
			for sinkBytes = nil; len(sinkBytes) < finalSize; {
				sinkBytes = append(sinkBytes, data...)
			}
		})
}

func newArenaRow(n int) harness.Row {
	getSize := func(i int) int { return 16 + i*37%200 }
	return newComparisonRow(fmt.Sprintf("Arena, %d blocks and a Reset", n),
		func(h *offheap.Heap) func() {
			arena := offheap.NewArena(h)
			sinkBatch = make([][]byte, n)
			return func() {
				for i := range n {
					sinkBatch[i] = harness.Must(arena.Alloc(getSize(i), 0))
				}
				arena.Reset()
			}
		},
		func() {
			if len(sinkBatch) != n {
				sinkBatch = make([][]byte, n)
			}
			for i := range n {
				sinkBatch[i] = make([]byte, getSize(i))
			}
		})
}

func newBufferRow(name string, increment, finalSize int) harness.Row {
	data := make([]byte, increment)
	return newComparisonRow(name,
		func(h *offheap.Heap) func() {
			return func() {
				b := offheap.NewBuffer(h)
				for b.Len() < finalSize {
					harness.Must(b.Write(data))
				}
				b.Free()
			}
		},
		func() {
			var b bytes.Buffer
			for b.Len() < finalSize {
				harness.Must(b.Write(data))
			}
			sinkBytes = b.Bytes()
		})
}

func newTypedRows() []harness.Row {
	return []harness.Row{
		newComparisonRow("New and Delete, 48 B",
			func(h *offheap.Heap) func() {
				return func() { offheap.Delete(h, harness.Must(offheap.New[record](h))) }
			},
			func() { sinkRecord = new(record) }),
		newComparisonRow("Make and DeleteSlice, 30 × 48 B",
			func(h *offheap.Heap) func() {
				return func() { offheap.DeleteSlice(h, harness.Must(offheap.Make[record](h, 30))) }
			},
			func() { sinkRecords = make([]record, 30) }),
		newComparisonRow("default allocator, 100 B",
			func(*offheap.Heap) func() { return func() { offheap.Free(harness.Must(offheap.Alloc(100, 0))) } },
			func() { sinkBytes = make([]byte, 100) }),
	}
}

// newEvictionRow measures a first-in, first-out cache that is always at its limit.
func newEvictionRow() harness.Row {
	const limit, slotCount = 32 << 20, 1 << 17
	type fifo struct {
		blocks     [slotCount][]byte
		head, tail int
	}
	getSize := func(i int) int { return 100 + i*379%900 }
	var used atomic.Int64
	plainGo := new(fifo)
	return newComparisonRow("insertion in a full 32 MiB cache",
		func(h *offheap.Heap) func() {
			h.SetLimit(limit)
			q := new(fifo)
			return func() {
				for required := h.SizeFor(getSize(q.tail), 0); h.Used()+required > limit; q.head++ {
					h.Free(q.blocks[q.head%slotCount])
				}
				q.blocks[q.tail%slotCount] = harness.Must(h.Alloc(getSize(q.tail), 0))
				q.tail++
			}
		},
		func() {
			q := plainGo
			for required := int64(getSize(q.tail)); used.Load()+required > limit; q.head++ {
				used.Add(-int64(len(q.blocks[q.head%slotCount])))
				q.blocks[q.head%slotCount] = nil
			}
			q.blocks[q.tail%slotCount] = make([]byte, getSize(q.tail))
			used.Add(int64(getSize(q.tail)))
			q.tail++
		})
}
