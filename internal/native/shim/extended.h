// The operations that the interfaces of jemalloc, tcmalloc and mimalloc add to malloc's.
#pragma once

#include "redirect.h"

// allocate_extended requires align to be 0 or a power of two.
INLINE void *allocate_extended(size_t size, size_t align, bool zero) {
	bool is_over_aligned = align > MALLOC_ALIGNMENT;
	void *p = allocate_block(is_over_aligned ? MEMALIGN : zero ? CALLOC : MALLOC, size, is_over_aligned ? align : 0);
	if (p && zero && is_over_aligned)
		clear_nonzero_pages(p, shim_malloc_usable_size(p));
	return p;
}

// reallocate_extended is realloc with an alignment, and with the added bytes zeroed if zero is
// set. For a size of 0 it returns a block.
INLINE void *reallocate_extended(void *old, size_t size, size_t align, bool zero) {
	if (!old)
		return allocate_extended(size, align, zero);
	size_t old_size = shim_malloc_usable_size(old);
	if (size > 0 && align <= MALLOC_ALIGNMENT) {
		u8 *p = reallocate_block(old, size);
		if (p && zero && size > old_size)
			clear_nonzero_pages(p + old_size, shim_malloc_usable_size(p) - old_size);
		return p;
	}
	void *p = allocate_extended(size, align, zero);
	if (p) {
		memcpy(p, old, MIN(size, old_size));
		free_block(old, MALLOC, UNSIZED);
	}
	return p;
}

// may_be_live_block is exact only if every block has an entry.
static bool may_be_live_block(const void *p) {
	struct entry *entry = ensure_started() ? find_block(p) : NULL;
	return entry ? get_state(*entry) == LIVE : p && !shim.all_blocks_recorded;
}

// get_rounded_size replaces the functions that round a size up to its size class. A block has
// exactly the requested size, so that the fence is directly after it.
static size_t get_rounded_size(size_t size) { return size; }

// tcmalloc and mimalloc define these aliases.
REPLACE_AS(__libc_malloc, shim_malloc)
REPLACE_AS(__libc_calloc, shim_calloc)
REPLACE_AS(__libc_realloc, shim_realloc)
REPLACE_AS(__libc_memalign, shim_memalign)
REPLACE_AS(__libc_valloc, shim_valloc)
REPLACE_AS(__libc_pvalloc, shim_pvalloc)
REPLACE_AS(__posix_memalign, shim_posix_memalign)
REPLACE_AS(__libc_free, shim_free)
REPLACE_AS(__libc_cfree, shim_free)
REPLACE_AS(cfree, shim_free)
REPLACE_AS(malloc_size, shim_malloc_usable_size)
