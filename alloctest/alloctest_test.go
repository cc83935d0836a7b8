package alloctest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/alloctest"
)

func Example() {
	fmt.Println(alloctest.TestAllocator(offheap.GoHeap{}))
	// Output: <nil>
}

// faultyAllocator is GoHeap with a fault in Alloc or in Realloc.
type faultyAllocator struct {
	offheap.GoHeap
	alloc, realloc func(b []byte, err error) ([]byte, error)
}

func (f faultyAllocator) Alloc(size, align int) ([]byte, error) {
	if f.alloc == nil {
		return f.GoHeap.Alloc(size, align)
	}
	return f.alloc(f.GoHeap.Alloc(size, align))
}

func (f faultyAllocator) Realloc(b []byte, size, align int) ([]byte, error) {
	if f.realloc == nil {
		return f.GoHeap.Realloc(b, size, align)
	}
	return f.realloc(f.GoHeap.Realloc(b, size, align))
}

// injectFault applies fault to blocks of 100 bytes.
func injectFault(fault func([]byte) []byte) func([]byte, error) ([]byte, error) {
	return func(b []byte, err error) ([]byte, error) {
		if len(b) == 100 {
			b = fault(b)
		}
		return b, err
	}
}

func TestEachViolationIsReported(t *testing.T) {
	setNonzeroByte := injectFault(func(b []byte) []byte { b[99] = 1; return b })
	for expected, a := range map[string]faultyAllocator{
		"Alloc(100, 0) returned a block whose byte 99 is not zero": {alloc: setNonzeroByte},
		"100, 0) returned a block whose byte 99 is not zero":       {realloc: setNonzeroByte},
		"changed byte 0 of a live block":                           {realloc: injectFault(func(b []byte) []byte { clear(b); return b })},
		"capacity 112":                                             {alloc: injectFault(func([]byte) []byte { return make([]byte, 100, 112) })},
		"not aligned to 16":                                        {alloc: injectFault(func([]byte) []byte { return make([]byte, 128)[1:101:101] })},
		"panic: injected":                                          {alloc: injectFault(func([]byte) []byte { panic("injected") })},
		"returned no error":                                        {alloc: func(b []byte, _ error) ([]byte, error) { return b, nil }},
		"does not wrap ErrOutOfMemory": {alloc: func(b []byte, err error) ([]byte, error) {
			if err != nil {
				err = errors.New("unwrapped error")
			}
			return b, err
		}},
	} {
		if err := alloctest.TestAllocator(a); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected it to contain %q", err, expected)
		}
	}
}
