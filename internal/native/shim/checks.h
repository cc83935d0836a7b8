// Fault detection: fences, mismatched calls, and the quarantine.
#pragma once

#include "blocks.h"
#include "guard_range.h"
#include "supervisor.h"

#define REPEAT_BYTE(byte) (0x0101010101010101ull * (byte))

enum { UNSIZED = -1, QUARANTINE_OVERHEAD = 32 };

// A free_call is one call of free, realloc or delete.
struct free_call {
	u8 *p;
	ref stack;
	enum function family;
	i64 size; // the argument of free_sized or a sized delete, or UNSIZED
};

// report_fault waits for the supervisor, unless the last fault at call.stack was the same one.
COLD void report_fault(enum event_kind kind, struct free_call call, struct entry block, i64 detail) {
	struct event event = {kind, 0, call.stack, call.family, (u64)call.p, detail, block};
	bool is_new = true;
	if (call.stack) {
		u64 fault = (u64)kind << 32 | block.stack;
		struct stack *stack = resolve_ref(call.stack);
		is_new = __atomic_exchange_n(&stack->last_fault, fault, __ATOMIC_RELAXED) != fault;
	}
	post_event(event, is_new);
	if (is_new && shim.options.break_fault)
		stop_for_debugger(event);
}

INLINE void write_fence(u8 *block_end) {
	if (shim.options.fences)
		*(unaligned_u64 *)block_end = REPEAT_BYTE(FENCE_BYTE);
}

// get_chunk_header returns glibc's size field, which is directly before the block at p.
INLINE u64 get_chunk_header(const u8 *p) { return ((const unaligned_u64 *)p)[-1]; }

// find_first_mismatch returns the offset of the first of size bytes that is not fill, or size.
static u64 find_first_mismatch(const u8 *p, u64 size, u8 fill) {
	u64 i = 0;
	while (i + 8 <= size && *(const unaligned_u64 *)(p + i) == REPEAT_BYTE(fill))
		i += 8;
	while (i < size && p[i] == fill)
		i++;
	return i;
}

// find_overrun returns the offset of the first changed byte in the fence of the block at p, or -1.
INLINE i64 find_overrun(const u8 *p, u64 size) {
	if (is_guarded(p)) {
		u64 fence_size = get_guarded_fence_size(p + size), offset = find_first_mismatch(p + size, fence_size, FENCE_BYTE);
		return offset < fence_size ? (i64)(size + offset) : -1;
	}
	u64 changed_bits = *(const unaligned_u64 *)(p + size) ^ REPEAT_BYTE(FENCE_BYTE);
	return UNLIKELY(changed_bits) ? (i64)size + __builtin_ctzll(changed_bits) / 8 : -1;
}

// check_fences reports whether the block can safely be passed to glibc. The front fence
// is the chunk header, which must exceed the padded size by less than 4 GiB.
INLINE bool check_fences(struct free_call call, struct entry block) {
	if (!shim.options.fences)
		return true;
	u64 size = get_size(block);
	i64 overrun_offset = find_overrun(call.p, size);
	if (UNLIKELY(overrun_offset >= 0)) {
		report_fault(OVERRUN, call, block, overrun_offset);
		return false;
	}
	if (UNLIKELY(get_chunk_header(call.p) - size - FENCE_SIZE > UINT32_MAX)) {
		report_fault(UNDERRUN, call, block, 0);
		return false;
	}
	return true;
}

INLINE void check_family_and_size(struct free_call call, struct entry block) {
	if (UNLIKELY(get_family(block) != call.family)) {
		if (get_family(block) != LIBRARY_NEW)
			report_fault(WRONG_FAMILY, call, block, 0);
	} else if (UNLIKELY(call.size != UNSIZED && (u64)call.size != get_size(block))) {
		report_fault(WRONG_SIZE, call, block, call.size);
	}
}

static u64 get_quarantine_slot_count(void) { return shim.options.quarantine_bytes / QUARANTINE_OVERHEAD + 1; }

// free_quarantined_block frees the block at p, unless it was written to after its free.
static void free_quarantined_block(u8 *p, ref current_stack) {
	struct entry *entry = find_entry(FINE, p);
	u64 offset = find_first_mismatch(p, get_size(*entry), FREED_BYTE);
	set_state(entry, FREED);
	if (offset < get_size(*entry))
		report_fault(WRITE_AFTER_FREE, (struct free_call){.p = p, .stack = current_stack}, *entry, offset);
	else
		next.free(p);
}

// quarantine_block poisons a freed block and queues it, evicting the oldest blocks until it fits.
static void quarantine_block(struct free_call call, struct entry *entry) {
	u64 bytes = get_size(*entry) + QUARANTINE_OVERHEAD;
	memset(call.p, FREED_BYTE, get_size(*entry));
	set_state(entry, QUARANTINED);

	__auto_type queue = &shim.quarantine;
	lock_queues();
	while (queue->bytes + bytes > shim.options.quarantine_bytes) {
		u8 *oldest = (u8 *)queue->ring[queue->first];
		queue->first = (queue->first + 1) % get_quarantine_slot_count();
		queue->count--;
		queue->bytes -= get_size(*find_entry(FINE, oldest)) + QUARANTINE_OVERHEAD;
		unlock_queues();
		free_quarantined_block(oldest, call.stack);
		lock_queues();
	}
	queue->ring[(queue->first + queue->count++) % get_quarantine_slot_count()] = (u64)call.p;
	queue->bytes += bytes;
	unlock_queues();
}
