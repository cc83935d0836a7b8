// mimalloc's interface.
//
// Two kinds of block stay in mimalloc, and are tracked only as part of its mappings: those of a heap
// from mi_heap_new, which the program can enumerate and destroy as a whole, and those that are
// aligned at an offset, which glibc cannot provide.
#pragma once

#include "extended.h"

typedef struct mi_heap mi_heap;

extern mi_heap *mi_heap_get_default(void), *mi_heap_get_backing(void);
IMPORT(mi_heap_get_default)
IMPORT(mi_heap_get_backing)

#define DEFAULT_HEAP ORIGINAL(mi_heap_get_default)()

static bool is_tracked_heap(mi_heap *heap) { return heap == ORIGINAL(mi_heap_get_backing)(); }

// multiply_sizes saturates, so that the allocation fails if the product overflows.
INLINE size_t multiply_sizes(size_t count, size_t size) { return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size; }

static void *allocate_in_library(mi_heap *heap, void *old, size_t size, size_t align, size_t offset, bool zero);

// allocate_in_heap reallocates old, unless that is NULL. It aligns the byte at offset.
INLINE void *allocate_in_heap(mi_heap *heap, void *old, size_t size, size_t align, size_t offset, bool zero) {
	if (is_tracked_heap(heap) && is_power_of_two(align) && offset % align == 0)
		return reallocate_extended(old, size, align, zero);
	if (!old || is_library_block(old))
		return allocate_in_library(heap, old, size, align, offset, zero);
	void *p = allocate_in_library(heap, NULL, size, align, offset, zero);
	if (p) {
		memcpy(p, old, MIN(size, shim_malloc_usable_size(old)));
		free_block(old, MALLOC, UNSIZED);
	}
	return p;
}

// The entry points tail-call this copy, so their frames are not in the stack.
NOINLINE void *call_allocate_in_heap(mi_heap *heap, void *old, size_t size, size_t align, size_t offset, bool zero) {
	return allocate_in_heap(heap, old, size, align, offset, zero);
}

#define UNWRAP(...) __VA_ARGS__

// DEFINE_FOR_HEAPS defines mi_heap_name, and mi_name for the default heap.
#define DEFINE_FOR_HEAPS(name, parameters, ...) \
	static void *mi_heap_##name(mi_heap *heap, UNWRAP parameters) { return call_allocate_in_heap(heap, __VA_ARGS__); } \
	static void *mi_##name parameters { return call_allocate_in_heap(DEFAULT_HEAP, __VA_ARGS__); } \
	REPLACE(mi_heap_##name) \
	REPLACE(mi_##name)

// DEFINE_FOR_ALIGNMENTS also defines name_aligned and name_aligned_at.
#define DEFINE_FOR_ALIGNMENTS(name, parameters, old, bytes, zero) \
	DEFINE_FOR_HEAPS(name, parameters, old, bytes, 1, 0, zero) \
	DEFINE_FOR_HEAPS(name##_aligned, (UNWRAP parameters, size_t align), old, bytes, align, 0, zero) \
	DEFINE_FOR_HEAPS(name##_aligned_at, (UNWRAP parameters, size_t align, size_t offset), old, bytes, align, offset, zero)

DEFINE_FOR_ALIGNMENTS(malloc, (size_t size), NULL, size, false)
DEFINE_FOR_ALIGNMENTS(zalloc, (size_t size), NULL, size, true)
DEFINE_FOR_ALIGNMENTS(calloc, (size_t count, size_t size), NULL, multiply_sizes(count, size), true)
DEFINE_FOR_ALIGNMENTS(realloc, (void *p, size_t size), p, size, false)
DEFINE_FOR_ALIGNMENTS(rezalloc, (void *p, size_t size), p, size, true)
DEFINE_FOR_ALIGNMENTS(recalloc, (void *p, size_t count, size_t size), p, multiply_sizes(count, size), true)
DEFINE_FOR_HEAPS(mallocn, (size_t count, size_t size), NULL, multiply_sizes(count, size), 1, 0, false)
DEFINE_FOR_HEAPS(reallocn, (void *p, size_t count, size_t size), p, multiply_sizes(count, size), 1, 0, false)

static void *allocate_in_library(mi_heap *heap, void *old, size_t size, size_t align, size_t offset, bool zero) {
	if (!old)
		return add_library_block((zero ? ORIGINAL(mi_heap_zalloc_aligned_at) : ORIGINAL(mi_heap_malloc_aligned_at))(heap, size, align, offset));
	remove_library_block(old);
	void *p = (zero ? ORIGINAL(mi_heap_rezalloc_aligned_at) : ORIGINAL(mi_heap_realloc_aligned_at))(heap, old, size, align, offset);
	add_library_block(p ?: old);
	return p;
}

INLINE void *reallocate_or_free(mi_heap *heap, void *old, size_t size) {
	void *p = allocate_in_heap(heap, old, size, 1, 0, false);
	if (!p)
		free_block(old, MALLOC, UNSIZED);
	return p;
}

static void *mi_heap_reallocf(mi_heap *heap, void *p, size_t size) { return reallocate_or_free(heap, p, size); }
static void *mi_reallocf(void *p, size_t size) { return reallocate_or_free(DEFAULT_HEAP, p, size); }

static int mi_reallocarr(void **block, size_t count, size_t size) {
	if (!block)
		return errno = EINVAL;
	void *p = allocate_in_heap(DEFAULT_HEAP, *block, multiply_sizes(count, size), 1, 0, false);
	if (!p)
		return errno;
	*block = p;
	return 0;
}

// DEFINE_STRDUP and DEFINE_MI_NEW call the original if the heap is not tracked, and on failure.
#define DEFINE_STRDUP(name, parameters, arguments, heap, max_length) \
	static char *name parameters; \
	REPLACE(name) \
	static char *name parameters { \
		size_t length = text ? strnlen(text, max_length) : 0; \
		char *p = text && is_tracked_heap(heap) ? allocate_block(CALLOC, length + 1, 0) : NULL; \
		return p ? memcpy(p, text, length) : ORIGINAL(name) arguments; \
	}

DEFINE_STRDUP(mi_strdup, (const char *text), (text), DEFAULT_HEAP, PTRDIFF_MAX)
DEFINE_STRDUP(mi_strndup, (const char *text, size_t n), (text, n), DEFAULT_HEAP, n)
DEFINE_STRDUP(mi_heap_strdup, (mi_heap *heap, const char *text), (heap, text), heap, PTRDIFF_MAX)
DEFINE_STRDUP(mi_heap_strndup, (mi_heap *heap, const char *text, size_t n), (heap, text, n), heap, n)

// Programs free these blocks with mi_free or with delete, and LIBRARY_NEW matches both.
#define DEFINE_MI_NEW(name, parameters, arguments, heap, bytes, align) \
	static void *name parameters; \
	REPLACE(name) \
	static void *name parameters { \
		void *p = is_tracked_heap(heap) && is_power_of_two(align) ? allocate_block(LIBRARY_NEW, bytes, align) : NULL; \
		return p ?: add_library_block(ORIGINAL(name) arguments); \
	}

DEFINE_MI_NEW(mi_new, (size_t size), (size), DEFAULT_HEAP, size, 1)
DEFINE_MI_NEW(mi_new_nothrow, (size_t size), (size), DEFAULT_HEAP, size, 1)
DEFINE_MI_NEW(mi_new_aligned, (size_t size, size_t align), (size, align), DEFAULT_HEAP, size, align)
DEFINE_MI_NEW(mi_new_aligned_nothrow, (size_t size, size_t align), (size, align), DEFAULT_HEAP, size, align)
DEFINE_MI_NEW(mi_new_n, (size_t count, size_t size), (count, size), DEFAULT_HEAP, multiply_sizes(count, size), 1)
DEFINE_MI_NEW(mi_heap_alloc_new, (mi_heap *heap, size_t size), (heap, size), heap, size, 1)
DEFINE_MI_NEW(mi_heap_alloc_new_n, (mi_heap *heap, size_t count, size_t size), (heap, count, size), heap, multiply_sizes(count, size), 1)

// On failure, reallocate_or_throw lets the original mi_new call the new handler or throw.
INLINE void *reallocate_or_throw(void *old, size_t size) {
	void *p;
	while (!(p = allocate_in_heap(DEFAULT_HEAP, old, size, 1, 0, false)))
		replaced.free(ORIGINAL(mi_new)(size));
	return p;
}

static void *mi_new_realloc(void *p, size_t size) { return reallocate_or_throw(p, size); }
static void *mi_new_reallocn(void *p, size_t count, size_t size) { return reallocate_or_throw(p, multiply_sizes(count, size)); }

static void *mi_expand(void *p, size_t size) { return size <= shim_malloc_usable_size(p) ? p : NULL; }

// mimalloc accepts a smaller size, such as one that was passed to mi_expand.
static void mi_free_size(void *p, size_t size) { free_block(p, MALLOC, size > shim_malloc_usable_size(p) ? (i64)size : UNSIZED); }

static bool mi_is_in_heap_region(const void *p) { return is_library_block(p) || may_be_live_block(p); }

static void mi_cfree(void *p) {
	if (mi_is_in_heap_region(p))
		free_block(p, MALLOC, UNSIZED);
}

#define DEFINE_OWNERSHIP_TEST(name, parameters, arguments, heap) \
	static bool name parameters; \
	REPLACE(name) \
	static bool name parameters { return is_library_block(p) ? ORIGINAL(name) arguments : is_tracked_heap(heap) && may_be_live_block(p); }

DEFINE_OWNERSHIP_TEST(mi_check_owned, (const void *p), (p), DEFAULT_HEAP)
DEFINE_OWNERSHIP_TEST(mi_heap_check_owned, (mi_heap *heap, const void *p), (heap, p), heap)
DEFINE_OWNERSHIP_TEST(mi_heap_contains_block, (mi_heap *heap, const void *p), (heap, p), heap)

REPLACE(mi_heap_reallocf)
REPLACE(mi_reallocf)
REPLACE(mi_reallocarr)
REPLACE(mi_new_realloc)
REPLACE(mi_new_reallocn)
REPLACE(mi_expand)
REPLACE(mi_free_size)
REPLACE(mi_is_in_heap_region)
REPLACE(mi_cfree)

REPLACE_AS(mi_malloc_small, mi_malloc)
REPLACE_AS(mi_heap_malloc_small, mi_heap_malloc)
REPLACE_AS(mi_zalloc_small, mi_zalloc)
REPLACE_AS(mi_mbsdup, mi_strdup)
REPLACE_AS(mi_realpath, realpath)
REPLACE_AS(mi_memalign, shim_memalign)
REPLACE_AS(mi_aligned_alloc, shim_aligned_alloc)
REPLACE_AS(mi_posix_memalign, shim_posix_memalign)
REPLACE_AS(mi_valloc, shim_valloc)
REPLACE_AS(mi_pvalloc, shim_pvalloc)
REPLACE_AS(_aligned_malloc, shim_memalign)
REPLACE_AS(reallocf, mi_reallocf)
REPLACE_AS(reallocarr, mi_reallocarr)
REPLACE_AS(reallocarray, mi_reallocn)
REPLACE_AS(mi_reallocarray, mi_reallocn)
REPLACE_AS(mi_aligned_recalloc, mi_recalloc_aligned)
REPLACE_AS(mi_aligned_offset_recalloc, mi_recalloc_aligned_at)
REPLACE_AS(mi__expand, mi_expand)
REPLACE_AS(mi_free, shim_free)
REPLACE_AS(mi_free_aligned, shim_free)
REPLACE_AS(vfree, shim_free)
REPLACE_AS(mi_free_size_aligned, mi_free_size)
REPLACE_AS(mi_usable_size, shim_malloc_usable_size)
REPLACE_AS(mi_malloc_size, shim_malloc_usable_size)
REPLACE_AS(mi_malloc_usable_size, shim_malloc_usable_size)
REPLACE_AS(mi_good_size, get_rounded_size)
REPLACE_AS(mi_malloc_good_size, get_rounded_size)
REPLACE_AS(malloc_good_size, get_rounded_size)
