// Zeroing stale pointers. The leak search is conservative, so a pointer that remains in the
// uninitialized part of a live block or of a stack frame would make a lost block reachable.
#pragma once

#include "checks.h"

enum { CHUNK_IS_MMAPPED = 2 }; // a flag in glibc's chunk header

// clear_nonzero_pages does not write to a page that is already zero, so it commits no memory.
NOINLINE void clear_nonzero_pages(u8 *p, u64 size) {
	static u8 zero_page[PAGE_BYTES];
	while (size > 0) {
		u64 length = PAGE_BYTES - (u64)p % PAGE_BYTES;
		if (length > size)
			length = size;
		if (memcmp(p, zero_page, length) != 0)
			memset(p, 0, length);
		p += length;
		size -= length;
	}
}

// clear_block zeroes the bytes from initialized_bytes to size of the block at p.
INLINE void clear_block(u8 *p, u64 initialized_bytes, u64 size) {
	if (initialized_bytes >= size)
		return;
	u64 length = size - initialized_bytes;
	if (LIKELY(length <= 2 * PAGE_BYTES))
		memset(p + initialized_bytes, 0, length);
	else if (!(get_chunk_header(p) & CHUNK_IS_MMAPPED))
		clear_nonzero_pages(p + initialized_bytes, length);
	else if (initialized_bytes > 0) // realloc keeps the old chunk's padding; the rest is new pages
		clear_nonzero_pages(p + initialized_bytes, 2 * PAGE_BYTES);
}

// clear_callee_state zeroes the scratch registers, and the 256 bytes below the stack pointer in
// which the last call may have spilled a block's address. It also prevents a tail call. The
// function that uses it is not a leaf, so the compiler keeps nothing below the stack pointer.
INLINE void clear_callee_state(void) {
	__asm__ volatile(
		"xorps %%xmm0, %%xmm0\n"
		".irp offset, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256\n"
		"movups %%xmm0, -\\offset(%%rsp)\n"
		".endr\n"
		".irp reg, ecx, edx, esi, edi, r8d, r9d, r10d, r11d\n"
		"xor %%\\reg, %%\\reg\n"
		".endr"
		::: "xmm0", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc", "memory");
}
