package prefetch_test

import (
	"testing"

	"github.com/offheap/offheap/internal/prefetch"
)

type address uintptr

// A fault on one of the unmapped addresses would crash the test binary.
func TestPrefetchDoesNotFaultOrAllocate(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() {
		unmapped := [...]address{0, 8, 1 << 46, ^address(0)}
		for count := range len(unmapped) + 1 {
			prefetch.Batch(unmapped[:count])
			prefetch.LinesForWrite(unmapped[:count])
		}
		prefetch.Batch[address](nil)
		prefetch.Line(unmapped[1])
	})
	if allocations != 0 {
		t.Errorf("got %v allocations, expected 0", allocations)
	}
}
