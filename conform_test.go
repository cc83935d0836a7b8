package offheap_test

import (
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/alloctest"
)

func TestAllocatorsConform(t *testing.T) {
	for name, newAllocator := range map[string]func(*testing.T) offheap.Allocator{
		"Heap":         func(t *testing.T) offheap.Allocator { return newLeakCheckedHeap(t, 0) },
		"limited Heap": func(t *testing.T) offheap.Allocator { return newLeakCheckedHeap(t, 16<<20) },
		"GoHeap":       func(*testing.T) offheap.Allocator { return offheap.GoHeap{} },
		"Arena": func(t *testing.T) offheap.Allocator {
			a := offheap.NewArena(newLeakCheckedHeap(t, 0))
			t.Cleanup(func() { requireNoError(t, a.Close()) })
			return a
		},
	} {
		t.Run(name, func(t *testing.T) { requireNoError(t, alloctest.TestAllocator(newAllocator(t))) })
	}
}
