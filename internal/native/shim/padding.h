// Recovering the size of a block from before a fork, which has no entry.
//
// rallocx and mi_rezalloc zero a block from its old size, so that size must exclude the fence. In
// a program that links such a library, the padding after each fence is zeroed. The fence is then
// the last non-zero bytes of its chunk, whatever the block contains.
#pragma once

#include "allocators.h"
#include "clear.h"

// clear_padding zeroes glibc's chunk at p from offset size to its end. It precedes write_fence.
INLINE void clear_padding(u8 *p, size_t size) {
	if (LIKELY(!PRELOADED || !replaced.library))
		return;
	u64 header = get_chunk_header(p), chunk_size = header & -MALLOC_ALIGNMENT;
	if (header & CHUNK_IS_MMAPPED) // its padding can be as large as its alignment
		clear_nonzero_pages(p + size, chunk_size - 2 * sizeof header - size);
	else
		memset(p + size, 0, chunk_size - sizeof header - size);
}

// get_unrecorded_size returns the usable size of a block that has no entry. The shim must be tracking.
static size_t get_unrecorded_size(u8 *p) {
	size_t usable_size = next.malloc_usable_size(p), end = usable_size;
	if (!replaced.library || !shim.tables->forked || !shim.options.fences || is_guarded(p) || is_library_block(p))
		return usable_size;
	while (end > FENCE_SIZE && p[end - 1] == 0)
		end--;
	bool has_fence = end >= FENCE_SIZE && find_first_mismatch(p + end - FENCE_SIZE, FENCE_SIZE, FENCE_BYTE) == FENCE_SIZE;
	return has_fence ? end - FENCE_SIZE : usable_size;
}
