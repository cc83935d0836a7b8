//go:build cpeers

package main

/*
#cgo CFLAGS: -O2
#cgo LDFLAGS: -lmimalloc -ljemalloc
#include <stdint.h>
#include <jemalloc/jemalloc.h>
#include <mimalloc.h>

// Both libraries replace malloc, so each is called through its library-specific
// functions.
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), __libc_free(void *);
static void *glibc_alloc(size_t n, int zero) { return zero ? __libc_calloc(1, n) : __libc_malloc(n); }
static void *jemalloc_alloc(size_t n, int zero) { return mallocx(n, zero ? MALLOCX_ZERO : 0); }
static void *mimalloc_alloc(size_t n, int zero) { return zero ? mi_zalloc(n) : mi_malloc(n); }
static void glibc_free(uintptr_t p) { __libc_free((void *)p); }
static void jemalloc_free(uintptr_t p) { dallocx((void *)p, 0); }
static void mimalloc_free(uintptr_t p) { mi_free((void *)p); }

#cgo nocallback glibc_alloc
#cgo nocallback jemalloc_alloc
#cgo nocallback mimalloc_alloc
#cgo nocallback glibc_free
#cgo nocallback jemalloc_free
#cgo nocallback mimalloc_free

static void run_pairs(long n, size_t size) {
	while (n--) {
		volatile char *p = mi_malloc(size);
		*p = 1;
		mi_free((void *)p);
	}
}

typedef struct { uint32_t slot, size; } step;

static void run_replace(void **live, const step *steps, long mask, long n) {
	for (long i = 0; i < n; i++) {
		step s = steps[i & mask];
		mi_free(live[s.slot]);
		char *p = live[s.slot] = mi_malloc(s.size);
		*p = 1;
	}
}
*/
import "C"

import (
	"testing"
	"unsafe"

	"github.com/offheap/offheap/internal/vmem"
)

func init() {
	peers = append(peers,
		peer{"glibc", func() allocator { return glibc{} }},
		peer{"jemalloc", func() allocator { return jemalloc{} }},
		peer{"mimalloc", func() allocator { return mimalloc{} }},
	)
	runPairsInC = func(b *testing.B) { C.run_pairs(C.long(b.N), pairSize) }
	runReplaceInC = func(b *testing.B, w workload) {
		live := make([]unsafe.Pointer, w.liveCount)
		runSteps := func(steps []step, mask, n int) {
			C.run_replace(&live[0], (*C.step)(unsafe.Pointer(&steps[0])), C.long(mask), C.long(n))
		}
		first, steps := w.generateSteps(1)
		runSteps(first, -1, len(first))
		runSteps(steps, len(steps)-1, w.countWarmUpSteps())
		b.ResetTimer()
		runSteps(steps, len(steps)-1, b.N)
		b.StopTimer()
		for _, p := range live {
			C.mi_free(p)
		}
	}
}

func wrapBlock(p unsafe.Pointer, n int) ([]byte, error) { return unsafe.Slice((*byte)(p), n), nil }
func getAddress(b []byte) C.uintptr_t                   { return C.uintptr_t(vmem.AddrOf(b)) }

type glibc struct{}

func (glibc) Alloc(n, _ int) ([]byte, error) { return wrapBlock(C.glibc_alloc(C.size_t(n), 1), n) }
func (glibc) AllocUninit(n, _ int) ([]byte, error) {
	return wrapBlock(C.glibc_alloc(C.size_t(n), 0), n)
}
func (glibc) Free(b []byte) { C.glibc_free(getAddress(b)) }

type jemalloc struct{}

func (jemalloc) Alloc(n, _ int) ([]byte, error) {
	return wrapBlock(C.jemalloc_alloc(C.size_t(n), 1), n)
}
func (jemalloc) AllocUninit(n, _ int) ([]byte, error) {
	return wrapBlock(C.jemalloc_alloc(C.size_t(n), 0), n)
}
func (jemalloc) Free(b []byte) { C.jemalloc_free(getAddress(b)) }

type mimalloc struct{}

func (mimalloc) Alloc(n, _ int) ([]byte, error) {
	return wrapBlock(C.mimalloc_alloc(C.size_t(n), 1), n)
}
func (mimalloc) AllocUninit(n, _ int) ([]byte, error) {
	return wrapBlock(C.mimalloc_alloc(C.size_t(n), 0), n)
}
func (mimalloc) Free(b []byte) { C.mimalloc_free(getAddress(b)) }
