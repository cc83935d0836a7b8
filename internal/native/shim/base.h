// The system headers, compiler attributes and arithmetic that every other header uses.
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "tables.h"

#ifdef OFFHEAP_PRELOAD
enum { PRELOADED = true };
#define EXPORT __attribute__((visibility("default")))
#else
enum { PRELOADED = false };
// Weak, so that a static link or a program with its own malloc still builds.
#define EXPORT __attribute__((visibility("default"), weak))
#endif

#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline))
#define COLD static __attribute__((noinline, cold))
#define UNUSED __attribute__((unused))
#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define LOAD(x) __atomic_load_n(&(x), __ATOMIC_ACQUIRE)
#define STORE(x, v) __atomic_store_n(&(x), (v), __ATOMIC_RELEASE)
#define ADD(x, n) __atomic_fetch_add(&(x), (n), __ATOMIC_RELAXED)
#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum { HUGE_PAGE_BYTES = 2 << 20 }; // what one page table covers

typedef u64 __attribute__((aligned(1), may_alias)) unaligned_u64;

// round_up requires unit to be a power of two.
INLINE u64 round_up(u64 n, u64 unit) { return (n + unit - 1) & -unit; }

INLINE bool is_power_of_two(u64 n) { return n != 0 && (n & (n - 1)) == 0; }

// hash_word is Fibonacci hashing: the high bits of the result are the best mixed.
INLINE u64 hash_word(u64 word) { return word * 0x9e3779b97f4a7c15; }

// set_protection is mprotect, without the shim's interception.
static int set_protection(void *p, size_t size, int protection) { return syscall(SYS_mprotect, p, size, (long)protection); }

// reserve_pages discards the contents of the pages at address, if that is not 0.
static void *reserve_pages(u64 address, u64 size) {
	long flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
	return (void *)syscall(SYS_mmap, address, size, (long)PROT_NONE, flags, -1L, 0L);
}

// reserve_aligned_pages returns 0 on failure.
static u64 reserve_aligned_pages(u64 size, u64 alignment) {
	void *reservation = reserve_pages(0, size + alignment);
	return reservation == MAP_FAILED ? 0 : round_up((u64)reservation, alignment);
}

// find_link_map returns the loaded module that contains address, or NULL.
static struct link_map *find_link_map(void *address) {
	struct dl_find_object object;
	return _dl_find_object(address, &object) == 0 ? object.dlfo_link_map : NULL;
}
