package column_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/godump/column"
)

func TestCompactMatchesASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		numbers := rapid.OneOf(rapid.Just[uint64](0), rapid.Uint64Range(254, 256), rapid.Uint64())
		length := rapid.IntRange(0, 200).Draw(t, "length")
		expected := rapid.SliceOfN(numbers, length, length).Draw(t, "expected")
		c := column.MakeCompact[uint8, uint64](nil, length)
		for i, value := range expected {
			if value != 0 {
				c.Set(uint32(i), value)
			}
		}
		for i, value := range expected {
			if actual := c.At(uint32(i)); actual != value {
				t.Fatalf("At(%d) = %d; expected %d", i, actual, value)
			}
		}
	})
}
