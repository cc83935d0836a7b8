// Package fence provides the memory barriers of a sequence lock.
//
// Go's atomic operations do not order the plain accesses that a sequence lock
// protects: on arm64, an earlier plain load may complete after an atomic load,
// and a later plain store may become visible before an atomic store. On amd64
// the hardware keeps both orders, and the compiler moves no memory access across
// an atomic operation, so the barriers are empty.
package fence
