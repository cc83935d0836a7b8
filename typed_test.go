package offheap_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/offheap/offheap"
)

// nested contains a T at a nesting depth of three, inside an array.
type nested[T any] struct {
	ID   int
	Rows [2]struct{ Cell struct{ Value T } }
}

func requirePointerError[T any](t *testing.T) {
	h := newLeakCheckedHeap(t, 0)
	for range 2 { // the second result is cached
		_, newErr := offheap.New[nested[T]](h)
		_, makeErr := offheap.Make[nested[T]](h, 0)
		for _, err := range []error{newErr, makeErr} {
			var e *offheap.PointerError
			if !errors.As(err, &e) || !strings.Contains(err.Error(), "Rows") || !strings.Contains(err.Error(), ".Cell.Value") {
				t.Errorf("%T returned %v", nested[T]{}, err)
			}
		}
	}
}

func TestPointerErrorNamesTheField(t *testing.T) {
	requirePointerError[map[int]int](t)    //offheap:ignore the test expects the error
	requirePointerError[string](t)         //offheap:ignore the test expects the error
	requirePointerError[[]byte](t)         //offheap:ignore the test expects the error
	requirePointerError[func()](t)         //offheap:ignore the test expects the error
	requirePointerError[chan int](t)       //offheap:ignore the test expects the error
	requirePointerError[any](t)            //offheap:ignore the test expects the error
	requirePointerError[*int](t)           //offheap:ignore the test expects the error
	requirePointerError[unsafe.Pointer](t) //offheap:ignore the test expects the error
	requirePointerError[time.Time](t)      //offheap:ignore the test expects the error
}

func TestTypedValuesAreAllocatedAndFreed(t *testing.T) {
	h := newLeakCheckedHeap(t, 0)
	p := must(offheap.New[nested[complex128]](h))
	s := must(offheap.MakeAligned[float32](h, 1000, 4096))
	if *p != (nested[complex128]{}) || len(s) != 1000 || cap(s) != 1000 || uintptr(unsafe.Pointer(&s[0]))%4096 != 0 {
		t.Errorf("got %v, and %d elements at %p", *p, len(s), s)
	}
	offheap.Delete(h, p)
	offheap.DeleteSlice(h, s[:0])
	if catchFreeError(func() { offheap.Delete(h, p) }) == nil {
		t.Error("a second Delete did not panic")
	}

	offheap.Delete[int](h, nil)
	offheap.DeleteSlice[int](h, nil)
	offheap.Delete(h, must(offheap.New[struct{}](h)))
	offheap.DeleteSlice(h, must(offheap.Make[int](h, 0)))
	if s := must(offheap.Make[struct{}](h, math.MaxInt)); len(s) != math.MaxInt {
		t.Errorf("got %d empty elements", len(s))
	}
}

func TestMakeRejectsInvalidLengths(t *testing.T) {
	for n, expected := range map[int]error{-1: offheap.ErrInvalid, 1 << 61: offheap.ErrOutOfMemory, 1<<61 + 1: offheap.ErrOutOfMemory} {
		if _, err := offheap.Make[int64](offheap.GoHeap{}, n); !errors.Is(err, expected) {
			t.Errorf("%d elements returned %v, expected %v", n, err, expected)
		}
	}
}

// minimallyAligned aligns each block to align, but never to twice that.
type minimallyAligned struct{ offheap.GoHeap }

func (e minimallyAligned) Alloc(size, align int) ([]byte, error) {
	b, err := e.GoHeap.Alloc(size+align, 2*align)
	return b[align:], err
}

func TestElementsKeepTheirOwnAlignment(t *testing.T) {
	for _, align := range []int{1, 2, 4, 8} {
		if s := must(offheap.MakeAligned[int64](minimallyAligned{}, 3, align)); uintptr(unsafe.Pointer(&s[0]))%8 != 0 {
			t.Errorf("with alignment %d, an int64 is misaligned at %p", align, s)
		}
	}
	if _, err := offheap.MakeAligned[int64](offheap.GoHeap{}, 3, 3); !errors.Is(err, offheap.ErrInvalid) {
		t.Errorf("alignment 3 returned %v", err)
	}
}
