// Package prefetch loads memory into the CPU cache ahead of its use.
//
// A prefetch does not wait for the memory and never faults, so an address may be
// zero or unmapped. Without assembly the functions do nothing.
package prefetch

import "unsafe"

// Line prefetches the cache line that contains address.
func Line[A ~uintptr](address A) { prefetchLine(uintptr(address)) }

// Batch prefetches offsets 0 and 40 of each address. That covers the first 48
// bytes of an object, even if they cross a cache line boundary.
func Batch[A ~uintptr](addresses []A) {
	// The cast is valid because A's underlying type is uintptr.
	prefetchBatch((*uintptr)(unsafe.Pointer(unsafe.SliceData(addresses))), len(addresses))
}

// LinesForWrite prefetches the cache line of each address in the exclusive state,
// which saves a second round trip if another core has a copy.
func LinesForWrite[A ~uintptr](addresses []A) {
	// The cast is valid because A's underlying type is uintptr.
	prefetchForWrite((*uintptr)(unsafe.Pointer(unsafe.SliceData(addresses))), len(addresses))
}
