// jemalloc's non-standard interface. A thread cache is ignored, and an arena only groups blocks
// for its reset or destruction.
#pragma once

#include "extended.h"

enum { MALLOCX_LG_ALIGN_MASK = 0x3f, MALLOCX_ZERO = 0x40, MALLOCX_ARENA_SHIFT = 20, MAX_MIB_LENGTH = 8 };

// reallocate_with_flags allocates if old is NULL.
INLINE void *reallocate_with_flags(void *old, size_t size, int flags) {
	u32 thread_arena_index = local.arena_index, arena_number = (u32)flags >> MALLOCX_ARENA_SHIFT;
	if (arena_number)
		local.arena_index = arena_number - 1;
	void *p = reallocate_extended(old, size, 1ull << (flags & MALLOCX_LG_ALIGN_MASK), flags & MALLOCX_ZERO);
	local.arena_index = thread_arena_index;
	return p;
}

static void *mallocx(size_t size, int flags) { return reallocate_with_flags(NULL, size, flags); }
static void *rallocx(void *p, size_t size, int flags) { return reallocate_with_flags(p, size, flags); }

// nallocx returns 0 for a size that cannot be allocated.
static size_t nallocx(size_t size) { return size >> MAX_SIZE_BITS ? 0 : size; }

static int mallctl(const char *name, void *old_value, size_t *old_size, void *new_value, size_t new_size);
static int mallctlbymib(const size_t *mib, size_t length, void *old_value, size_t *old_size, void *new_value, size_t new_size);
extern int mallctlnametomib(const char *name, size_t *mib, size_t *length);
REPLACE(mallctl)
REPLACE(mallctlbymib)
IMPORT(mallctlnametomib)

// is_control reports whether mib is that of name, whose second component is "0" if it is any index.
static bool is_control(const size_t *mib, size_t length, const char *name) {
	size_t expected[MAX_MIB_LENGTH], expected_length = MAX_MIB_LENGTH;
	if (ORIGINAL(mallctlnametomib)(name, expected, &expected_length) != 0 || expected_length != length)
		return false;
	if (strstr(name, ".0."))
		expected[1] = mib[1];
	return memcmp(mib, expected, length * sizeof *mib) == 0;
}

// apply_control does to the shim's blocks what a successful call of mallctl has done to jemalloc's.
INLINE void apply_control(const size_t *mib, size_t length, const void *new_value) {
	if (new_value && is_control(mib, length, "thread.arena"))
		local.arena_index = *(const unsigned *)new_value;
	if (length == 3 && (is_control(mib, length, "arena.0.reset") || is_control(mib, length, "arena.0.destroy")))
		for (void *p; (p = pop_arena_block(mib[1]));)
			free_block(p, get_family(*find_block(p)), UNSIZED);
}

static int mallctl(const char *name, void *old_value, size_t *old_size, void *new_value, size_t new_size) {
	// The name of an arena has no MIB once the arena is destroyed.
	size_t mib[MAX_MIB_LENGTH], length = MAX_MIB_LENGTH;
	bool has_mib = ORIGINAL(mallctlnametomib)(name, mib, &length) == 0;
	int error = ORIGINAL(mallctl)(name, old_value, old_size, new_value, new_size);
	if (has_mib && !error)
		apply_control(mib, length, new_value);
	return error;
}

static int mallctlbymib(const size_t *mib, size_t length, void *old_value, size_t *old_size, void *new_value, size_t new_size) {
	int error = ORIGINAL(mallctlbymib)(mib, length, old_value, old_size, new_value, new_size);
	if (!error)
		apply_control(mib, length, new_value);
	return error;
}

REPLACE(mallocx)
REPLACE(rallocx)
REPLACE(nallocx)
REPLACE_AS(dallocx, shim_free)
REPLACE_AS(sdallocx, shim_free_sized)
REPLACE_AS(sallocx, shim_malloc_usable_size)
REPLACE_AS(xallocx, shim_malloc_usable_size) // the unchanged size means that the block could not be resized in place
