// Package libc is an offheap.Allocator on the C library's malloc, for blocks
// whose ownership passes to or from C code.
//
// It needs cgo and a Unix system, and is empty otherwise. For blocks that C does
// not free, an offheap.Heap is several times as fast.
package libc
