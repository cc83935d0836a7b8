package rc_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/rc"
)

func TestSlicesShareTheBlock(t *testing.T) {
	runUntracedAndTraced(t, func(t *testing.T) {
		heap, err := offheap.NewHeap(offheap.Options{Limit: 1 << 20})
		if err != nil {
			t.Fatal(err)
		}
		defer heap.Close()
		if _, err := rc.NewBuffer(heap, 2<<20); !errors.Is(err, offheap.ErrOutOfMemory) {
			t.Errorf("NewBuffer beyond the limit = %v, expected ErrOutOfMemory", err)
		}

		whole, err := rc.NewBuffer(heap, 10)
		if err != nil {
			t.Fatal(err)
		}
		copy(whole.Bytes(), "0123456789")
		middle := whole.Slice(2, 8)
		inner, empty := middle.Slice(1, 3), middle.Slice(6, 6)
		if capturePanic(func() { middle.Slice(0, 7) }) == nil || whole.Count() != 4 {
			t.Errorf("slicing out of range did not panic, or left the count at %d", whole.Count())
		}
		_ = append(inner.Bytes(), 'x')
		whole.Release()
		if got := string(inner.Bytes()) + " " + string(middle.Bytes()); got != "34 234567" {
			t.Errorf("parts = %q", got)
		}
		middle.Release()
		inner.Release()
		if heap.Used() == 0 {
			t.Error("the block was freed while an empty slice still refers to it")
		}
		empty.Release()
		if heap.Used() != 0 {
			t.Errorf("%d bytes are still in use", heap.Used())
		}
		requireUseError(t, func() { inner.Bytes() })
		requireUseError(t, func() { inner.Slice(0, 1) })
	})
}

func TestScopeReleasesAllInReverseDespitePanics(t *testing.T) {
	var s rc.Scope
	for _, n := range []int{0, 3, 20, 3} { // the scope is reused
		var got, expected []int
		for i := range n {
			expected = slices.Insert(expected, 0, i)
			s.Add(rc.New(i, func(i int) {
				got = append(got, i)
				if i%7 == 1 {
					panic(i)
				}
			}))
		}
		if p := capturePanic(s.Release); (p != nil) != (n > 1) || !slices.Equal(got, expected) {
			t.Errorf("released %v with panic %v, expected %v", got, p, expected)
		}
	}
}
