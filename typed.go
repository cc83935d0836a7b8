package offheap

import (
	"fmt"
	"math/bits"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/offheap/offheap/internal/layout"
	"github.com/offheap/offheap/internal/request"
)

// A PointerError reports a type that contains a Go pointer. It names the field.
type PointerError = layout.PointerError

// New returns a zero T in memory from a. It fails with a [*PointerError] if T
// holds a Go pointer: a pointer, string, slice, map, channel, func or interface.
func New[T any](a Allocator) (*T, error) {
	if err := checkPointerFree((*T)(nil)); err != nil {
		return nil, err
	}
	if getTypeSize[T]() == 0 {
		return new(T), nil
	}
	b, err := a.Alloc(getTypeSize[T](), 0) // no Go type needs more than DefaultAlign
	if err != nil {
		return nil, err
	}
	return (*T)(unsafe.Pointer(unsafe.SliceData(b))), nil
}

// Delete frees a value that [New] allocated from a. A nil p is ignored.
func Delete[T any](a Allocator, p *T) {
	if p != nil {
		DeleteSlice(a, unsafe.Slice(p, 1))
	}
}

// Make returns n zero elements in memory from a. It rejects the same types as
// [New]. The slice's capacity is n, so append copies it to Go's heap.
func Make[T any](a Allocator, n int) ([]T, error) { return MakeAligned[T](a, n, 0) }

// MakeAligned is like [Make], with the first element at a multiple of align, and
// of T's own alignment.
func MakeAligned[T any](a Allocator, n, align int) ([]T, error) {
	if err := checkPointerFree((*T)(nil)); err != nil {
		return nil, err
	}
	overflow, size := bits.Mul(uint(n), uint(getTypeSize[T]()))
	switch {
	case n < 0:
		return nil, fmt.Errorf("offheap: %w: the length, %d, is negative", ErrInvalid, n)
	case overflow != 0 || size > request.MaxSize:
		return nil, fmt.Errorf("offheap: %w: %d elements of %d bytes exceed the maximum block size, 64 TiB",
			ErrOutOfMemory, n, getTypeSize[T]())
	}
	if align == 1 || align == 2 || align == 4 { // an allocator need not exceed the requested alignment
		align = max(align, reflect.TypeFor[T]().Align())
	}
	b, err := a.Alloc(int(size), align)
	switch {
	case err != nil:
		return nil, err
	case size == 0:
		return make([]T, n), nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n), nil
}

// DeleteSlice frees a slice that [Make] or [MakeAligned] allocated from a. s may have
// been shortened, but must start at the first element.
func DeleteSlice[T any](a Allocator, s []T) {
	a.Free(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), cap(s)*getTypeSize[T]()))
}

func getTypeSize[T any]() int {
	var p *T
	return int(unsafe.Sizeof(*p))
}

// pointerFreeTypes is a direct-mapped cache of the keys of types that passed
// checkPointerFree. A key is never reused: the descriptor of a *T is static.
var pointerFreeTypes [512]atomic.Uintptr

func checkPointerFree(t layout.PointerType) error {
	key := layout.Key(t)
	slot := &pointerFreeTypes[key>>layout.KeyShift%uintptr(len(pointerFreeTypes))]
	if slot.Load() == key {
		return nil
	}
	if _, err := layout.Of(reflect.TypeOf(t).Elem()); err != nil {
		return err
	}
	slot.Store(key)
	return nil
}
