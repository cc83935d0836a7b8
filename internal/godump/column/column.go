// Package column allocates large arrays outside Go's heap. They take memory only where
// they are written, return it as soon as they are freed, and do not grow the heap of a
// process that analyses itself.
package column

import (
	"fmt"
	"unsafe"

	"github.com/offheap/offheap/internal/prefetch"
	"github.com/offheap/offheap/internal/vmem"
)

// A Pool owns arrays until it is closed. The zero Pool is ready for use. A nil *Pool
// allocates on Go's heap.
type Pool struct{ mappings map[vmem.Addr]vmem.Mapping }

// An AllocationError is the panic of an allocation that the OS rejects. See [Recover].
type AllocationError struct{ error }

func (e AllocationError) Unwrap() error { return e.error }

// Recover turns an [AllocationError] into *err. It must be deferred.
func Recover(err *error) {
	switch value := recover().(type) {
	case nil:
	case AllocationError:
		*err = value
	default:
		panic(value)
	}
}

// Make returns length zero elements. T must hold no pointers. A large array gets huge
// pages, since a graph is accessed at random.
func Make[T any](p *Pool, length int) []T {
	size := length * int(unsafe.Sizeof(*new(T)))
	if p == nil || size < vmem.PageSize() {
		array := make([]T, length)
		base := vmem.Addr(unsafe.Pointer(unsafe.SliceData(array))) // only advised, never dereferenced
		if start, end := vmem.AlignUp(base, vmem.HugePageSize), vmem.AlignDown(base.Add(size), vmem.HugePageSize); start < end {
			vmem.AdviseHuge(start, int(end-start), true)
		}
		return array
	}
	m, err := vmem.Reserve(vmem.AlignUp(size, vmem.PageSize()), 0)
	if err == nil {
		if p.mappings == nil {
			p.mappings = map[vmem.Addr]vmem.Mapping{}
		}
		p.mappings[m.Base] = m
		err = vmem.Commit(m.Base, m.Size)
	}
	if err != nil {
		panic(AllocationError{fmt.Errorf("mapping %d bytes: %w", size, err)})
	}
	vmem.AdviseHuge(m.Base, m.Size, true)
	return unsafe.Slice((*T)(m.Base.Pointer()), length)
}

// Prefetch loads array[index] into the CPU cache. An index out of range is ignored.
func Prefetch[T any](array []T, index uint32) {
	prefetch.Line(vmem.Addr(unsafe.Pointer(unsafe.SliceData(array))).Add(int(index) * int(unsafe.Sizeof(*new(T)))))
}

// Append is like the built-in function for an array of p. It may free array.
func Append[T any](p *Pool, array []T, element T) []T {
	if len(array) == cap(array) {
		grown := Make[T](p, 2*len(array)+1)[:len(array)]
		copy(grown, array)
		Free(p, &array)
		array = grown
	}
	return append(array, element)
}

// Free releases *array, which must start where [Make] or [Append] returned it, and sets it to nil.
func Free[T any](p *Pool, array *[]T) {
	base := vmem.Addr(unsafe.Pointer(unsafe.SliceData(*array)))
	*array = nil
	if p == nil {
		return
	}
	if m, isMapped := p.mappings[base]; isMapped {
		delete(p.mappings, base)
		_ = m.Unmap() // a failure only leaves the memory mapped
	}
}

// ReleasePrefix returns the memory of prefix, the start of an array of p, to the OS. Its elements
// must not be used again.
func ReleasePrefix[T any](p *Pool, prefix []T) {
	base, size := vmem.Addr(unsafe.Pointer(unsafe.SliceData(prefix))), len(prefix)*int(unsafe.Sizeof(*new(T)))
	if _, isMapped := p.mappings[base]; isMapped && size >= vmem.HugePageSize {
		_ = vmem.Release(base, vmem.AlignDown(size, vmem.HugePageSize)) // as in Free
	}
}

// Close releases every array of p.
func (p *Pool) Close() {
	if p == nil {
		return
	}
	for _, m := range p.mappings {
		_ = m.Unmap() // as in Free
	}
	p.mappings = nil
}
