//go:build !race && !purego && !go1.28

package fastsync

import "unsafe"

// StoreRelease stores v. A goroutine that loads v sees the caller's earlier writes,
// but the caller's later loads may be reordered before the store.
//
// It is a plain store, which neither amd64 nor the compiler reorders with earlier
// accesses. An Int64 has the memory layout of an int64.
func (n *Int64) StoreRelease(v int64) { *(*int64)(unsafe.Pointer(n)) = v }
