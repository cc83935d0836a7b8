// The malloc shim intercepts a program's calls to glibc's allocator, and records them in
// tables that Go reads. It never calls Go and never prints.
//
// It is one translation unit, built in two ways. With OFFHEAP_PRELOAD it is the
// library that "offheap run" preloads; without, it is linked in by ctrack.
//
// An allocation takes these steps:
//
//  1. An entry point (entry_*.h) takes its own frame address. When sampling, it
//     nearly always calls glibc directly.
//  2. track.h requests the block from glibc, padded for a fence, and clear.h zeroes
//     its old contents. The program gets glibc's own pointer, so a block that has no
//     entry can always be passed to glibc unchanged.
//  3. stacks.h interns the caller's stack. It first checks the cached walks that
//     started from the same frame. On a miss, unwind.h walks the stack, using rules
//     that cfi.h decodes once for each return address.
//  4. blocks.h writes the block's entry, which is located by address arithmetic, and
//     counters.h counts it. Neither takes a lock, and both nearly always write only
//     to cache lines that no other thread uses.
//
// A free locates the entry the same way, checks.h validates the call, and supervisor.h
// reports any fault.
//
// Blocks come from glibc even in a program that links jemalloc, tcmalloc or mimalloc: see allocators.h.
// With --guard, guard.h allocates some or all of them instead.
//
// Each header includes the headers that it uses, and the includes form no cycle.

#define _GNU_SOURCE
#include <features.h>

#if defined(__x86_64__) && defined(__GLIBC__) && __GLIBC_MINOR__ >= 35

#include "entry_lsan.h"
#include "entry_malloc.h"
#include "entry_mmap.h"
#include "redirect.h"
#ifdef OFFHEAP_PRELOAD
#include "entry_jemalloc.h"
#include "entry_mimalloc.h"
#include "entry_new.h"
#include "entry_rlimit.h"
#include "entry_tcmalloc.h"
#include "guard_handlers.h"
#else
#include "entry_ctrack.h"
#endif

#elif defined(OFFHEAP_PRELOAD)
#error "offheap run needs x86-64 and glibc 2.35 or later"
#else
void *offheap_get_tables(void) { return 0; }
void offheap_walk_stack(void) {}
void offheap_set_sample_rate(unsigned long rate) { (void)rate; }
#endif
