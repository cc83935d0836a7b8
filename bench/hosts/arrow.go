package main

import (
	"bytes"
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/offheap/offheap/adapters/arrowmem"
	h "github.com/offheap/offheap/bench/harness"
)

type arrowAllocator struct {
	name string
	new  func() memory.Allocator
}

var arrowAllocators = []arrowAllocator{
	{"offheap", func() memory.Allocator { return arrowmem.New(newHeap()) }},
	{"Go allocator", func() memory.Allocator { return memory.NewGoAllocator() }},
}

// An arrowJob prepares its input, and returns a function that makes one result.
type arrowJob func(mem memory.Allocator, rowCount int) func() releaser

type releaser interface{ Release() }

func newArrowTable() h.Table {
	const windowSize, warmUpCount = 32, 96
	newRow := func(name string, job arrowJob, rowCount, resultCount int, minSpeedup float64) h.Row {
		r := h.Row{Name: name, Targets: map[h.Metric]h.Target{h.Wall: h.AtLeast(minSpeedup)}}
		for _, a := range arrowAllocators {
			r.Contenders = append(r.Contenders, h.Child(a.name, func(run *h.Run) {
				makeResult := job(a.new(), rowCount)
				var recentResults [windowSize]releaser
				for i := range warmUpCount + resultCount {
					if i == warmUpCount {
						run.ResetTimer()
					}
					if old := recentResults[i%windowSize]; old != nil {
						old.Release()
					}
					recentResults[i%windowSize] = makeResult()
				}
			}))
		}
		return r
	}
	return h.Table{
		Title: "Arrow",
		Note: "Each job keeps its latest 32 results, as a pipeline would, and is timed after the first 96. " +
			"Allocation dominates the rows whose target is 2x; in the others Arrow's own work does.",
		Goals: []h.Goal{{Metric: h.Wall}, {Metric: h.CPU}, {Metric: h.PeakRSS, Each: h.AtLeast(1)}},
		Rows: []h.Row{
			newRow("builder, 64 rows at once", buildInBulk, 64, 200_000, 2),
			newRow("builder, 8k rows in chunks", buildInBulk, 8<<10, 8000, 2),
			newRow("builder, 256k rows in chunks", buildInBulk, 256<<10, 200, 2),
			newRow("string builder, 8k rows one by one", buildStrings, 8<<10, 600, 1),
			newRow("IPC read, 256 rows", readIPC, 256, 30_000, 1),
			newRow("IPC read, 64k rows", readIPC, 64<<10, 600, 2),
			newRow("add kernel, 1k rows", addColumns, 1<<10, 20_000, 1),
			newRow("add kernel, 128k rows", addColumns, 128<<10, 1000, 2),
		},
	}
}

func buildInBulk(mem memory.Allocator, rowCount int) func() releaser {
	chunk := make([]int64, min(rowCount, 1024))
	for i := range chunk {
		chunk[i] = int64(i)
	}
	b := array.NewInt64Builder(mem)
	return func() releaser {
		for b.Len() < rowCount {
			b.AppendValues(chunk, nil)
		}
		return b.NewArray()
	}
}

func buildStrings(mem memory.Allocator, rowCount int) func() releaser {
	const text = "the quick brown fox jumps over the lazy dog"
	b := array.NewStringBuilder(mem)
	return func() releaser {
		for i := range rowCount {
			b.Append(text[i%len(text):])
		}
		return b.NewArray()
	}
}

func readIPC(mem memory.Allocator, rowCount int) func() releaser {
	column := buildInBulk(mem, rowCount)().(arrow.Array)
	defer column.Release()
	schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: column.DataType()}, {Name: "b", Type: column.DataType()}}, nil)
	batch := array.NewRecordBatch(schema, []arrow.Array{column, column}, int64(rowCount))
	defer batch.Release()
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(schema), ipc.WithAllocator(mem))
	for range 8 {
		h.Check(w.Write(batch))
	}
	h.Check(w.Close())

	openReader := func() *ipc.Reader {
		return h.Must(ipc.NewReader(bytes.NewReader(stream.Bytes()), ipc.WithAllocator(mem)))
	}
	r := openReader()
	return func() releaser {
		for !r.Next() {
			h.Check(r.Err())
			r.Release()
			r = openReader()
		}
		r.RecordBatch().Retain()
		return r.RecordBatch()
	}
}

func addColumns(mem memory.Allocator, rowCount int) func() releaser {
	ctx := compute.WithAllocator(context.Background(), mem)
	column := compute.NewDatum(buildInBulk(mem, rowCount)())
	return func() releaser {
		return h.Must(compute.Add(ctx, compute.ArithmeticOptions{NoCheckOverflow: true}, column, column))
	}
}
