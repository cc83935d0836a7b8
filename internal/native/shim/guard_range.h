// The address range of guarded blocks, and the layout of one. guard.h allocates them.
//
// A guarded block ends as near to the end of a page as its alignment allows, and the next
// page is inaccessible. Its fence is the rest of its last page. The word before it has the
// form of glibc's chunk header, so one check finds an underrun of either kind of block.
#pragma once

#include "base.h"

// The child of a fork inherits the range. Its size is 0 without --guard.
static struct { u64 start, size; } guard_range;

INLINE bool is_guarded(const void *p) { return PRELOADED && UNLIKELY((u64)p - guard_range.start < guard_range.size); }

INLINE u64 get_guarded_fence_size(const u8 *block_end) { return -(u64)block_end % PAGE_BYTES; }

INLINE void write_guarded_fences(u8 *p, size_t size) {
	((u64 *)p)[-1] = size + FENCE_SIZE;
	memset(p + size, FENCE_BYTE, get_guarded_fence_size(p + size));
}
