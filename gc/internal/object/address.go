package object

import "unsafe"

// WordSize is the size of a header and of a Ref, and the alignment of an object.
const WordSize = 8

// An Address is the address of a word in a region or in a root table.
//
// That memory never moves, and any of it that is on Go's heap is kept alive by a
// Go pointer while an Address into it is in use. This invariant makes the
// conversions below valid, and keeps work lists out of Go's garbage collection.
type Address uintptr

// AddressOf returns the address of *p.
func AddressOf[T any](p *T) Address { return Address(unsafe.Pointer(p)) }

// Pointer converts a to a pointer. checkptr cannot verify the invariant of Address.
//
//go:nocheckptr
func (a Address) Pointer() unsafe.Pointer { return unsafe.Add(nil, a) }

// Header returns the header at a.
//
//go:nocheckptr
func (a Address) Header() *Header { return (*Header)(unsafe.Add(nil, a)) }

// Slot returns the reference field at a.
//
//go:nocheckptr
func (a Address) Slot() *Ref { return (*Ref)(unsafe.Add(nil, a)) }

// Bytes returns length bytes from a.
func (a Address) Bytes(length int) []byte { return unsafe.Slice((*byte)(a.Pointer()), length) }

// LoadRacy reads a word that another goroutine may be writing. An aligned word is
// never torn, and the caller must accept either the old or the new value.
//
//go:norace
//go:nocheckptr
func (a Address) LoadRacy() uint64 { return *(*uint64)(unsafe.Add(nil, a)) }

// StoreRacy writes a word that other goroutines may be reading, or setting to the
// same value.
//
//go:norace
//go:nocheckptr
func (a Address) StoreRacy(value uint64) { *(*uint64)(unsafe.Add(nil, a)) = value }

// RoundUpToWord rounds size up to a multiple of WordSize.
func RoundUpToWord(size int) int { return (size + WordSize - 1) &^ (WordSize - 1) }
