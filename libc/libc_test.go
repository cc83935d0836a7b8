//go:build cgo && unix

package libc_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/alloctest"
	"github.com/offheap/offheap/libc"
)

func TestConforms(t *testing.T) {
	if err := alloctest.TestAllocator(libc.Allocator{}); err != nil {
		t.Error(err)
	}
}

func TestFailedMallocIsAnError(t *testing.T) {
	var c libc.Allocator
	b, err := c.AllocUninit(1<<46, 0)
	if err == nil {
		c.Free(b)
		t.Skip("this system overcommits without bound")
	}
	if !errors.Is(err, offheap.ErrOutOfMemory) {
		t.Errorf("got %v, expected ErrOutOfMemory", err)
	}
}

func Example() {
	var c libc.Allocator
	samples, err := offheap.Make[float32](c, 4)
	if err != nil {
		panic(err)
	}
	defer offheap.DeleteSlice(c, samples) // alternatively, C code may call free
	fmt.Println(samples)
	// Output: [0 0 0 0]
}
