// Data measures how fast data enters and leaves a collected heap: Save and Load against
// encoding/gob, ParseJSON against encoding/json/v2, Import and Export against hand-written
// converters, and Copy against Import.
//
//	go run ./bench data [harness flags]
package main

import (
	"testing"

	"github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

func main() {
	harness.Main(newFileTable(), newJSONTable(), newConversionTable(), newCopyTable())
}

func newHeap() *gc.Heap { return harness.Must(gc.NewHeap(gc.Options{})) }

// storeResult runs one Write, which replaces the value of root by the result of create.
func storeResult[T any](h *gc.Heap, root *gc.Root[T], create func(*gc.Scope) T) {
	harness.Check(h.Write(func(s *gc.Scope) error {
		root.Store(s, create(s))
		return nil
	}))
}

// measureReplacement times storeResult on one heap, including its collections.
func measureReplacement[T any](b *testing.B, create func(*gc.Scope) T) {
	h := newHeap()
	defer h.Close()
	root := gc.NewRoot[T](h)
	for b.Loop() {
		storeResult(h, root, create)
	}
}

// measureNewHeap times storeResult on a new heap, including its creation and Close.
func measureNewHeap[T any](b *testing.B, create func(*gc.Scope) T) {
	for b.Loop() {
		h := newHeap()
		storeResult(h, gc.NewRoot[T](h), create)
		harness.Check(h.Close())
	}
}

// withSource calls use in a Read scope of a heap that has the result of create, after a full collection.
func withSource[T any](create func(*gc.Scope) T, use func(*gc.Scope, T)) {
	h := newHeap()
	defer h.Close()
	root := gc.NewRoot[T](h)
	storeResult(h, root, create)
	harness.Check(h.Collect(gc.Gen2))
	harness.Check(h.Read(func(s *gc.Scope) error {
		use(s, root.Load(s))
		return nil
	}))
}

// newImporter returns a function that imports src as a T.
func newImporter[T any](src any) func(*gc.Scope) T {
	return func(s *gc.Scope) T { return harness.Must(gc.Import[T](s, src)) }
}
