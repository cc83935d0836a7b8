package vmem

import "unsafe"

// An Addr is the address of memory that Go's collector neither moves nor frees.
type Addr uintptr

// AddrOf returns the address of b's first byte, even if its length is 0.
func AddrOf(b []byte) Addr { return Addr(unsafe.Pointer(unsafe.SliceData(b))) }

// Add returns the address n bytes after a.
func (a Addr) Add(n int) Addr { return a + Addr(n) }

// Pointer returns a as a pointer. The conversion, which vet would reject, is valid
// only if a is not in Go's heap or on a stack.
func (a Addr) Pointer() unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&a)) }

// Bytes returns the n bytes at a, which must be mapped.
func (a Addr) Bytes(n int) []byte {
	// This is unsafe.Slice without its checks, which are measurable on a fast path.
	header := struct {
		data     unsafe.Pointer
		len, cap int
	}{a.Pointer(), n, n}
	return *(*[]byte)(unsafe.Pointer(&header))
}

// MaxSize is the largest size of a mapping: 64 TiB, half of the user address
// space.
const MaxSize = 1 << 46

// AlignUp rounds n up to a multiple of align, a power of two.
func AlignUp[N ~int | ~uintptr](n N, align int) N { return (n + N(align) - 1) &^ (N(align) - 1) }

// AlignDown rounds n down to a multiple of align, a power of two.
func AlignDown[N ~int | ~uintptr](n N, align int) N { return n &^ (N(align) - 1) }
