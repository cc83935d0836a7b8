// Package fragments compiles the manual's Go code blocks that are not in a
// runnable example. Each appears here verbatim, with the declarations that the
// page omits. None is run.
//
//nolint:errcheck,ineffassign,revive,staticcheck // the pages omit irrelevant code
package fragments

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/compute"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/adapters/arrowmem"
	"github.com/offheap/offheap/ctrack/ctracktest"
	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/memdebug"
	"github.com/offheap/offheap/memstat"
	"github.com/offheap/offheap/profile"
	"github.com/offheap/offheap/rc"
)

// README.md
func _() {
	type node struct {
		value int
		next  gc.Ref[node]
	}

	heap, _ := gc.NewHeap(gc.Options{Limit: 64 << 20}) // Go's collector never scans it
	defer heap.Close()
	list := gc.NewRoot[gc.Ref[node]](heap)

	err := heap.Write(func(s *gc.Scope) error {
		for i := 0; ; i++ {
			list.Store(s, gc.New(s, node{i, list.Load(s)}))
			s.Safepoint() // objects move and are freed only here
		}
	})
	fmt.Println(errors.Is(err, gc.ErrOutOfMemory)) // true, and the process continues
}

// adapters.md
func _(ctx context.Context, cancel context.CancelCauseFunc, heap *offheap.Heap, options compute.ArithmeticOptions, a, b compute.Datum) (compute.Datum, error) {
	mem := arrowmem.NewCancelling(heap, cancel)                             // from context.WithCancelCause
	sum, err := compute.Add(compute.WithAllocator(ctx, mem), options, a, b) // err wraps ErrOutOfMemory
	return sum, err
}

// allocator.md
func _() error {
	h, err := offheap.NewHeap(offheap.Options{Name: "cache", Limit: 1 << 30})
	if err != nil {
		return err
	}
	defer h.Close()

	b, err := h.Alloc(4096, 0) // zeroed; align 0 means 16
	if err != nil {
		return err // errors.Is(err, offheap.ErrOutOfMemory) at the limit
	}
	defer h.Free(b)
	return nil
}

// allocator.md
func _(h *offheap.Heap, value []byte, evictOne func() bool) {
	for h.Used()+h.SizeFor(len(value), 0) > h.Limit() && evictOne() {
	}
}

// budget.md
func _() error {
	budget, err := memstat.SetBudget(2 << 30)
	if err != nil {
		return err
	}
	defer budget.Stop() // restores the earlier limit
	return nil
}

// counts.md
func _(f *os.File, upload func(rc.Ptr[*os.File])) {
	file := rc.New(f, func(f *os.File) { f.Close() })
	defer file.Release()
	go upload(file.Retain()) // upload releases its own reference
}

// counts.md
func _(heap *offheap.Heap, send func([]byte)) error {
	packet, err := rc.NewBuffer(heap, 1500)
	body := packet.Slice(20, 1500)
	packet.Release()
	send(body.Bytes())
	body.Release() // frees the block
	return err
}

// counts.md
func _(packet rc.Buffer) {
	var s rc.Scope
	defer s.Release()
	header := rc.Hold(&s, packet.Slice(0, 20))
	_ = header
}

type (
	Codec interface{ Close() }
	Zstd  struct{}
)

func (*Zstd) Close() {}

// counts.md
func _(newZstd func() (*Zstd, error)) (rc.Ptr[Codec], error) {
	var f rc.Factory
	err := rc.Register(&f, "codec/zstd", newZstd, (*Zstd).Close)
	codec, err := rc.Create[Codec](&f, "codec/zstd") // an rc.Ptr[Codec]
	return codec, err
}

var lookup func(offheap.Allocator)

// debugging.md
func TestLookup(t *testing.T) {
	o := memdebug.AllChecks()
	o.Guard = 1
	a := memdebug.NewForTest(t, nil, o)

	if err := memdebug.Catch(func() { lookup(a) }); err != nil {
		t.Fatal(err)
	}
}

// native.md
func _() {
	split, err := memstat.Where()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(split)
}

// native.md
func TestDecode(t *testing.T) {
	ctracktest.Check(t)
}

// snapshots.md
func _(heap *gc.Heap) error {
	file, err := os.Create("app.heapsnapshot")
	if err != nil {
		return err
	}
	return errors.Join(heap.WriteSnapshot(file), file.Close())
}

// snapshots.md
func _(file io.Writer) error {
	err := profile.Write(file, profile.Collect("rules")) // the heap's name
	return err
}
