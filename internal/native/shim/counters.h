// The statistics: the live bytes, their peak, and the counts of each stack.
//
// What each stack had live at the peak is kept without copying anything at a peak. Each
// new peak starts an epoch, and each count has its net change in the epoch in which it was
// last updated. So its value at the peak is its live value, less that change if the epoch
// is still the current one.
#pragma once

#include "threads.h"

enum {
	MAX_PENDING_BYTES = 64 << 10, // the peak's maximum error for each other thread
	SHORT_LIVED_WINDOW = 4,       // a block is short-lived while it is one of this many latest of its thread

	// With several threads, a peak starts an epoch only if it exceeds the last one by this
	// fraction, since every thread reads the epoch in every call.
	PEAK_MARGIN_DIVISOR = 1024,
};

// merge_since_peak adds change to *total with a compare-and-swap. It cannot use a lock,
// because a signal handler that interrupts it may call mmap.
__attribute__((target("cx16"))) static void merge_since_peak(struct since_peak *total, struct since_peak change) {
	union { struct since_peak value; __int128 bits; } expected = {*total}, desired;
	while (change.epoch == LOAD(shim.tables->peak_epoch)) {
		desired.value = change;
		if (expected.value.epoch == change.epoch) {
			desired.value.blocks += expected.value.blocks;
			desired.value.bytes += expected.value.bytes;
		}
		__int128 found = __sync_val_compare_and_swap((__int128 *)total, expected.bits, desired.bits);
		if (found == expected.bits)
			return;
		expected.bits = found;
	}
}

INLINE struct amount negate_amount(struct amount amount) { return (struct amount){-amount.blocks, -amount.bytes}; }

INLINE void merge_amount(struct amount *total, struct amount change) {
	if (change.blocks)
		ADD(total->blocks, change.blocks);
	if (change.bytes)
		ADD(total->bytes, change.bytes);
}

// reassign_counter moves the counts of counter to the record of its stack, and assigns it to stack.
NOINLINE void reassign_counter(struct stack_counter *counter, ref stack) {
	struct stack_counter evicted = *counter;
	*counter = (struct stack_counter){.stack = stack};
	if (!evicted.stack)
		return;
	struct counts *total = &((struct stack *)resolve_ref(evicted.stack))->counts;
	merge_amount(&total->allocated, evicted.counts.allocated);
	merge_amount(&total->live, evicted.counts.live);
	if (evicted.counts.short_lived_blocks)
		ADD(total->short_lived_blocks, evicted.counts.short_lived_blocks);
	if (evicted.counts.since_peak.blocks || evicted.counts.since_peak.bytes)
		merge_since_peak(&total->since_peak, evicted.counts.since_peak);
}

// get_counter returns the counter for stack in the thread's direct-mapped cache.
INLINE struct stack_counter *get_counter(struct thread *thread, ref stack) {
	struct stack_counter *counter = &thread->counters[(hash_word(stack) >> 32) % STACK_COUNTERS];
	if (UNLIKELY(counter->stack != stack))
		reassign_counter(counter, stack);
	return counter;
}

INLINE void add_allocated(struct stack_counter *counter, struct amount amount) {
	counter->counts.allocated.blocks += amount.blocks;
	counter->counts.allocated.bytes += amount.bytes;
}

// add_stack_live adds change, which may be negative, to what the counter's stack has live.
INLINE void add_stack_live(struct stack_counter *counter, struct amount change) {
	struct counts *counts = &counter->counts;
	u32 epoch = LOAD(shim.tables->peak_epoch);
	if (counts->since_peak.epoch != epoch)
		counts->since_peak = (struct since_peak){.epoch = epoch};
	counts->since_peak.blocks += change.blocks;
	counts->since_peak.bytes += change.bytes;
	counts->live.blocks += change.blocks;
	counts->live.bytes += change.bytes;
}

INLINE void record_peak(struct thread *thread, i64 live_bytes) {
	struct header *header = shim.tables;
	thread->peak_bytes = live_bytes;
	if (!shim.has_several_threads) {
		STORE(header->next_epoch_bytes, live_bytes);
		STORE(header->peak_epoch, header->peak_epoch + 1);
	} else if (live_bytes > LOAD(header->next_epoch_bytes)) {
		STORE(header->next_epoch_bytes, live_bytes + live_bytes / PEAK_MARGIN_DIVISOR);
		ADD(header->peak_epoch, 1);
	}
}

// add_process_live adds change, which may be negative, to what the process has live. It
// must follow add_stack_live, so that a new peak includes the change.
INLINE void add_process_live(struct thread *thread, struct amount change) {
	thread->live_blocks += change.blocks;
	thread->pending_bytes += change.bytes;
	if (UNLIKELY(thread->pending_bytes > MAX_PENDING_BYTES || thread->pending_bytes < -MAX_PENDING_BYTES)) {
		ADD(shim.tables->live_bytes, thread->pending_bytes);
		thread->pending_bytes = 0;
	}
	if (change.bytes > 0) {
		i64 live_bytes = LOAD(shim.tables->live_bytes) + thread->pending_bytes;
		if (live_bytes > thread->peak_bytes)
			record_peak(thread, live_bytes);
	}
}

INLINE void count_allocation(struct thread *thread, ref stack, struct amount amount) {
	struct stack_counter *counter = get_counter(thread, stack);
	add_allocated(counter, amount);
	add_stack_live(counter, amount);
	add_process_live(thread, amount);
}

// count_free counts the free of a block from stack. Negative arguments undo it.
INLINE void count_free(struct thread *thread, ref stack, struct amount amount, i64 short_lived_blocks) {
	struct stack_counter *counter = get_counter(thread, stack);
	counter->counts.short_lived_blocks += short_lived_blocks;
	add_stack_live(counter, negate_amount(amount));
	add_process_live(thread, negate_amount(amount));
}
