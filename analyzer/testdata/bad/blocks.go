package bad

import (
	"io"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/gc"
)

type session struct {
	id   int
	user struct{ name string }
}

type list[T any] struct{ items gc.Slice[T] }

func storesGoPointers(s *gc.Scope, h *gc.Heap, a offheap.Allocator) {
	gc.New(s, session{})              // want `cannot store bad.session off the Go heap: field user.name has type string, which holds a Go pointer; use a \[N\]byte`
	gc.NewRoot[[]int](h)              // want `it has type \[\]int`
	gc.NewMap[string, int](s)         // want `it has type string`
	gc.MakeSlice[[2]any](s, 1)        // want `field \[0\] has type any`
	_, _ = offheap.New[time.Time](a)  // want `field loc has type \*time.Location`
	_, _ = offheap.Make[func()](a, 1) // want `cannot store func\(\)`
	lib.NewBox(s, "text")             // want `cannot store string`
	_ = list[*int]{}                  // want `cannot store \*int`
}

func usesAfterFree(a offheap.Allocator, w io.Writer, b, c, d, e []byte) []byte {
	a.Free(b)
	b[0] = 1 // want `block used after it was freed at blocks.go:31`

	tail := c[4:]
	offheap.Free(c[:0])
	_, _ = w.Write(tail) // want `block used after`

	if len(d) > 8 {
		a.Free(d)
	}
	a.Free(d) // want `block used after`

	a.Free(e)
	return e // want `block used after`
}

func usesAfterDelete(h *offheap.Heap, p *struct{ n int }, numbers []int) {
	offheap.Delete(h, p)
	p.n++ // want `block used after`

	offheap.DeleteSlice(h, numbers)
	for _, n := range numbers {
		println(n) // want `block used after`
	}
}

func usesFreedBlockInLaterIteration(h *offheap.Heap, b []byte) {
	for range 2 {
		h.Free(b) // want `block used after`
	}
}

func freesAgainInDefer(h *offheap.Heap, b []byte) {
	defer h.Free(b) // want `block used after`
	h.Free(b)
}

func usesFreedField(h *offheap.Heap, x *struct{ buf []byte }) string {
	h.Free(x.buf)
	return string(x.buf) // want `block used after`
}

func usesFreedCapturedVariable(h *offheap.Heap, b []byte) {
	defer func() { println(len(b)) }()
	h.Free(b)
	println("freed")
	b[0] = 1 // want `block used after`
}

func usesAfterCallsThatReturn(tb interface{ Error(...any) }, scanner interface{ Skip() }, h *offheap.Heap, b []byte) {
	h.Free(b)
	tb.Error("failed")
	scanner.Skip()
	b[0] = 1 // want `block used after`
}
