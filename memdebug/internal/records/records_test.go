package records_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/stacks"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// newFakeBlock returns a slice that is never accessed, at an address outside Go's heap.
func newFakeBlock(index, size int) []byte { return vmem.Addr(1<<32 + 16*index).Bytes(size) }

func TestFieldsAreIndependent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := newFakeBlock(rapid.IntRange(0, 1<<30).Draw(t, "index"), rapid.IntRange(1, records.MaxSize).Draw(t, "size"))
		layout := rapid.SampledFrom([]records.Layout{records.Plain, records.Reserved, records.Fenced(16), records.Fenced(1 << 30)}).Draw(t, "layout")
		id := rapid.Uint64Range(0, 1<<44-1).Draw(t, "id")
		call := records.Call{Stack: stacks.ID(rapid.IntRange(0, stacks.MaxStacks-1).Draw(t, "stack")), Goroutine: rapid.Uint32().Draw(t, "goroutine")}
		r, size, permanent := records.New(b, layout, id, call), len(b), rapid.Bool().Draw(t, "permanent")
		if permanent {
			r.MarkPermanent()
		}
		if rapid.Bool().Draw(t, "resize") {
			size = rapid.IntRange(1, records.MaxSize).Draw(t, "new size")
			r.SetSize(size)
		}
		if r.Address() != vmem.AddrOf(b) || r.Size() != size || r.Layout() != layout || r.ID() != id || r.AllocatedBy() != call || r.IsPermanent() != permanent {
			t.Fatalf("the record is %#v", r)
		}
	})
}

func TestTableMatchesMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table records.Table
		model := map[vmem.Addr]uint64{}
		for id := range rapid.Uint64Range(0, 500).Draw(t, "calls") {
			r := records.New(newFakeBlock(rapid.IntRange(0, 100).Draw(t, "index"), 16), records.Plain, id, records.Call{})
			found := table.Find(r.Address())
			expectedID, exists := model[r.Address()]
			switch {
			case (found != nil) != exists || exists && found.ID() != expectedID:
				t.Fatalf("Find(%#x) = %v; the model has %d, %v", r.Address(), found, expectedID, exists)
			case table.Insert(r) == exists:
				t.Fatalf("Insert(%#x) returned %v", r.Address(), exists)
			case exists:
				_, index := table.Search(r.Address()) // a failed Insert may have resized the table
				table.Remove(index)
				delete(model, r.Address())
			default:
				model[r.Address()] = id
			}
		}
		count := 0
		for range table.All() {
			count++
		}
		if count != len(model) {
			t.Fatalf("All yields %d records, expected %d", count, len(model))
		}
	})
}
