// The malloc family, and dlclose. glibc builds its other allocating functions (strdup,
// reallocarray, getline and so on) on these.
#pragma once

#include "track.h"

EXPORT void *malloc(size_t size) { return allocate_block(MALLOC, size, 0); }

EXPORT void free(void *p) { free_block(p, MALLOC, UNSIZED); }

EXPORT void free_sized(void *p, size_t size) { free_block(p, MALLOC, size); }

EXPORT void free_aligned_sized(void *p, size_t align, size_t size) {
	(void)align; // entries do not record it
	free_block(p, MALLOC, size);
}

EXPORT void *calloc(size_t count, size_t size) {
	if (__builtin_mul_overflow(count, size, &size))
		size = SIZE_MAX;
	return allocate_block(CALLOC, size, 0);
}

EXPORT void *realloc(void *p, size_t size) {
	if (!p)
		return allocate_block(REALLOC, size, 0);
	if (size)
		return reallocate_block(p, size);
	free_block(p, MALLOC, UNSIZED);
	return NULL;
}

EXPORT void *memalign(size_t align, size_t size) { return allocate_block(MEMALIGN, size, align); }

EXPORT void *aligned_alloc(size_t align, size_t size) { return allocate_block(ALIGNED_ALLOC, size, align); }

EXPORT void *valloc(size_t size) { return allocate_block(VALLOC, size, PAGE_BYTES); }

EXPORT void *pvalloc(size_t size) {
	return allocate_block(PVALLOC, size >> MAX_SIZE_BITS ? size : round_up(size, PAGE_BYTES), PAGE_BYTES);
}

EXPORT int posix_memalign(void **result, size_t align, size_t size) {
	if (align < sizeof(void *) || !is_power_of_two(align))
		return EINVAL;
	void *p = allocate_block(POSIX_MEMALIGN, size, align);
	if (!p)
		return ENOMEM;
	*result = p;
	return 0;
}

// A program may write to every byte that this counts, so the fence is excluded.
EXPORT size_t malloc_usable_size(void *p) {
	struct entry *entry = ensure_started() ? find_block(p) : NULL;
	if (entry && get_state(*entry) == LIVE)
		return get_size(*entry);
	if (is_tracking())
		return get_unrecorded_size(p);
	return next.malloc_usable_size ? next.malloc_usable_size(p) : 0;
}

// Another thread can load a module at the same addresses before dlclose returns, so no rule
// is cached during the call. Incrementing unload_sequence afterwards invalidates the walks
// that the module's destructors cached.
EXPORT int dlclose(void *handle) {
	bool tracking = ensure_started();
	ADD(shim.active_dlclose_count, 1);
	if (tracking)
		clear_rule_cache();
	int result = next.dlclose ? next.dlclose(handle) : 0;
	ADD(shim.unload_sequence, 1);
	ADD(shim.active_dlclose_count, -1);
	if (is_tracking())
		mark_unloaded_modules();
	return result;
}
