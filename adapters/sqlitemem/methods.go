package sqlitemem

import (
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/offheap/offheap"
)

// A header precedes each block, because SQLite queries a block's size by its
// address.
type header struct {
	size       uint32 // including the header
	isOverflow bool   // the block is from the overflow heap
}

const (
	headerSize = 8
	alignment  = 8 // the alignment that SQLite requires
)

// source is set once, before SQLite first calls the methods below.
var source allocator

type allocator struct {
	offheap.Allocator
	allocUninit func(size, align int) ([]byte, error)
}

func newSource(a offheap.Allocator) allocator {
	if u, ok := a.(offheap.UninitAllocator); ok {
		return allocator{a, u.AllocUninit}
	}
	return allocator{a, a.Alloc}
}

// methods is a global so that its address never changes.
var methods = sqlite3.Tsqlite3_mem_methods{
	FxMalloc:   getFuncAddress(malloc),
	FxFree:     getFuncAddress(free),
	FxRealloc:  getFuncAddress(realloc),
	FxSize:     getFuncAddress(func(_ *libc.TLS, p uintptr) int32 { return int32(len(getBlock(p)) - headerSize) }),
	FxRoundup:  getFuncAddress(func(_ *libc.TLS, n int32) int32 { return (n + alignment - 1) &^ (alignment - 1) }),
	FxInit:     getFuncAddress(func(*libc.TLS, uintptr) int32 { return sqlite3.SQLITE_OK }),
	FxShutdown: getFuncAddress(func(*libc.TLS, uintptr) {}),
}

func configureAllocator(tls *libc.TLS) (code int32) {
	const argsSize = 8
	args := tls.Alloc(argsSize)
	defer tls.Free(argsSize)
	return sqlite3.Xsqlite3_config(tls, sqlite3.SQLITE_CONFIG_MALLOC, libc.VaList(args, uintptr(unsafe.Pointer(&methods))))
}

func malloc(_ *libc.TLS, n int32) uintptr {
	size := int(n) + headerSize
	b, err := source.allocUninit(size, alignment)
	if err == nil {
		return writeHeader(b, false)
	}
	b = allocOverflow(size)
	if b == nil {
		return 0
	}
	return writeHeader(b, true)
}

func realloc(tls *libc.TLS, p uintptr, n int32) uintptr {
	old := getBlock(p)
	if !getHeader(p).isOverflow {
		b, err := source.Realloc(old, int(n)+headerSize, alignment)
		if err == nil {
			return writeHeader(b, false)
		}
	}
	moved := malloc(tls, n)
	if moved != 0 {
		copy(getBlock(moved)[headerSize:], old[headerSize:])
		free(tls, p)
	}
	return moved
}

func free(_ *libc.TLS, p uintptr) {
	if getHeader(p).isOverflow {
		getOverflowHeap().Free(getBlock(p))
	} else {
		source.Free(getBlock(p))
	}
}

// writeHeader initializes the header of b, and returns the address for SQLite.
func writeHeader(b []byte, isOverflow bool) uintptr {
	start := unsafe.Pointer(unsafe.SliceData(b))
	*(*header)(start) = header{uint32(len(b)), isOverflow}
	return uintptr(start) + headerSize
}

// getHeader returns the header of the block whose SQLite address is p. A block
// does not move until it is freed, so its address is a valid pointer.
func getHeader(p uintptr) *header {
	p -= headerSize
	return *(**header)(unsafe.Pointer(&p))
}

// getBlock returns the whole block whose SQLite address is p, including its header.
func getBlock(p uintptr) []byte {
	h := getHeader(p)
	return unsafe.Slice((*byte)(unsafe.Pointer(h)), h.size)
}

// getFuncAddress returns f as translated C code represents it: the word in a func
// value. f must capture nothing, so that the word points to static data.
func getFuncAddress[F any](f F) uintptr { return *(*uintptr)(unsafe.Pointer(&f)) }
