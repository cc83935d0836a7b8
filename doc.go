// Package offheap allocates memory outside Go's heap, in pure Go.
//
// An [Allocator] allocates blocks that the collector neither scans nor counts,
// and that stay valid until they are freed. There are four:
//
//   - [Heap] is general-purpose: fast on many goroutines, with an exact limit,
//     statistics, and a panic for a double, interior or foreign free.
//   - [Arena] frees all of its blocks together.
//   - [GoHeap] uses Go's own heap.
//   - Package libc uses C's malloc.
//
// [New] and [Make] allocate typed values from any of them, and [Buffer] is a
// growable [io.Writer]. [Alloc], [Realloc] and [Free] use the [Default]
// allocator.
//
// A block must not contain a Go pointer, because the collector does not scan
// blocks. New and Make reject such types.
package offheap
