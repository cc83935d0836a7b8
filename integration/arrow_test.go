package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/adapters/arrowmem"
	"github.com/offheap/offheap/memdebug"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func Example_arrow() {
	heap := must(offheap.NewHeap(offheap.Options{Name: "columns"}))
	defer heap.Close()

	builder := array.NewInt64Builder(arrowmem.New(heap))
	builder.AppendValues([]int64{1, 2, 3}, nil)
	column := builder.NewArray()
	builder.Release()
	fmt.Println(column, heap.Used() > 0)

	column.Release()
	fmt.Println(heap.Used())
	// Output:
	// [1 2 3] true
	// 0
}

// runOnEachAllocator runs test, and checks that it leaks and corrupts no block.
func runOnEachAllocator(t *testing.T, test func(*testing.T, memory.Allocator)) {
	t.Run("Heap", func(t *testing.T) {
		heap := must(offheap.NewHeap(offheap.Options{}))
		defer heap.Close()
		test(t, arrowmem.New(heap))
		if err := heap.Check(); err != nil || heap.Used() != 0 {
			t.Errorf("Check = %v, with %d bytes in use", err, heap.Used())
		}
	})
	t.Run("Debugger", func(t *testing.T) {
		test(t, arrowmem.New(memdebug.NewForTest(t, offheap.Default(), memdebug.AllChecks())))
	})
	t.Run("over its limit", func(t *testing.T) {
		heap := must(offheap.NewHeap(offheap.Options{Limit: 50_000}))
		defer heap.Close()
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		test(t, arrowmem.NewCancelling(heap, cancel))
		if err := context.Cause(ctx); !errors.Is(err, offheap.ErrOutOfMemory) || heap.Used() != 0 {
			t.Errorf("cause = %v, with %d bytes in use", err, heap.Used())
		}
	})
}

func TestArrowAllocatorContract(t *testing.T) {
	runOnEachAllocator(t, func(t *testing.T, mem memory.Allocator) {
		mem.Free(nil)
		mem.Free(mem.Allocate(0))
		b := mem.Allocate(1)
		b[0] = 0xff
		for _, size := range []int{63, 64, 1000, 960, 1000, 70_000, 5, 3 << 20, 0, 100} {
			preserved := min(len(b), size)
			b = mem.Reallocate(size, b)
			if len(b) != size || size > 0 && uintptr(unsafe.Pointer(&b[0]))%64 != 0 {
				t.Fatalf("requested %d bytes, got %d at %p", size, len(b), b)
			}
			if !bytes.Equal(b, slices.Concat(bytes.Repeat([]byte{0xff}, preserved), make([]byte, size-preserved))) {
				t.Fatalf("at %d bytes, the preserved bytes changed or the added bytes are not zero", size)
			}
			copy(b, bytes.Repeat([]byte{0xff}, size))
		}
		mem.Free(b)
	})
}

var schema = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	{Name: "name", Type: arrow.BinaryTypes.String},
	{Name: "scores", Type: arrow.ListOf(arrow.PrimitiveTypes.Float64)},
}, nil)

func buildBatch(mem memory.Allocator, rowCount int) arrow.RecordBatch {
	b := array.NewRecordBuilder(mem, schema)
	defer b.Release()
	for i := range rowCount {
		b.Field(0).(*array.Int64Builder).AppendValues([]int64{int64(i)}, []bool{i%5 != 0})
		b.Field(1).(*array.StringBuilder).Append(strings.Repeat("x", i%40))
		scores := b.Field(2).(*array.ListBuilder)
		scores.Append(true)
		scores.ValueBuilder().(*array.Float64Builder).AppendValues([]float64{0.5, float64(i)}[:i%3], nil)
	}
	return b.NewRecordBatch()
}

func TestArrowBatchesRoundTripThroughIPC(t *testing.T) {
	sizes := []int{0, 1, 1000, 20_000}
	runOnEachAllocator(t, func(t *testing.T, mem memory.Allocator) {
		var stream bytes.Buffer
		w := ipc.NewWriter(&stream, ipc.WithSchema(schema), ipc.WithAllocator(mem), ipc.WithLZ4())
		for _, rowCount := range sizes {
			batch := buildBatch(mem, rowCount)
			if err := w.Write(batch); err != nil {
				t.Fatal(err)
			}
			batch.Release()
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}

		r := must(ipc.NewReader(&stream, ipc.WithAllocator(mem)))
		defer r.Release()
		for _, rowCount := range sizes {
			if !r.Next() || !array.RecordEqual(r.RecordBatch(), buildBatch(memory.NewGoAllocator(), rowCount)) {
				t.Fatalf("the batch of %d rows differs: %v", rowCount, r.Err())
			}
		}
	})
}

func TestArrowBuilderExceedsLimit(t *testing.T) {
	heap := must(offheap.NewHeap(offheap.Options{Limit: 1 << 20}))
	defer heap.Close()
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, offheap.ErrOutOfMemory) || heap.Used() != 0 {
			t.Errorf("panic = %v, with %d bytes in use", err, heap.Used())
		}
	}()
	buildBatch(arrowmem.New(heap), 1<<20)
}
