// Allocating, freeing and reallocating a tracked block.
#pragma once

#include "arena_logs.h"
#include "clear.h"
#include "counters.h"
#include "padding.h"
#include "sampling.h"
#include "stacks.h"
#include "start.h"

enum { MAX_SIZE_BITS = 64 - SIZE_SHIFT };

// A request is one call of an allocation function.
struct request {
	enum function function;
	size_t size;
	size_t align; // 0 for the default
};

INLINE void *call_next_allocator(struct request request, size_t size) {
	if (request.function == CALLOC)
		return next.calloc(size, 1);
	if (request.function == ALIGNED_ALLOC) // which alignments it rejects depends on glibc's version
		return next.aligned_alloc(request.align, size);
	return request.align ? next.memalign(request.align, size) : next.malloc(size);
}

// may_be_empty_array reports whether the request has the size of a C++ array cookie, which
// holds the element count and is padded to the elements' alignment. For a count of 0 the
// program's only pointer is to the end of the block. A replaced operator new may add a
// header of any size.
INLINE bool may_be_empty_array(struct request request) {
	if (UNLIKELY(process.replaces_new))
		return request.size >= sizeof(size_t);
	if (request.function == ALIGNED_NEW_ARRAY)
		return request.size == request.align;
	return request.size == sizeof(size_t) || (request.size == MALLOC_ALIGNMENT && request.function == NEW_ARRAY);
}

// get_padded_size returns the size to request from glibc. A size that is too large for an
// entry is returned unchanged, and glibc rejects it.
INLINE size_t get_padded_size(struct request request, enum granularity granularity) {
	if (UNLIKELY(request.size >> MAX_SIZE_BITS))
		return request.size;
	// One more byte keeps the block's end distinct from glibc's pointers to the next chunk.
	size_t size = request.size + FENCE_SIZE + (may_be_empty_array(request) ? 1 : 0);
	return granularity == COARSE && size < 1 << COARSE_SHIFT ? 1 << COARSE_SHIFT : size;
}

COLD void apply_allocation_options(u8 *p, struct entry entry, size_t initialized_bytes) {
	struct options *options = &shim.options;
	struct stack *stack = resolve_ref(entry.stack);
	struct event event = {ALLOCATED, 0, entry.stack, get_family(entry), (u64)p, 0, entry};
	if (options->junk && initialized_bytes < get_size(entry))
		memset(p + initialized_bytes, JUNK_BYTE, get_size(entry) - initialized_bytes);
	if (local.arena_index && shim.mode == EVERY_BLOCK)
		log_arena_block(local.arena_index, p, entry.extra);
	if (options->trace)
		post_event(event, false);
	if ((u64)p == options->break_addr || (options->break_id && entry.extra == options->break_id) || stack->breakpoint)
		stop_for_debugger(event);
}

// skip_block leaves the block at p untracked, and removes any earlier entry for its address.
COLD void skip_block(u8 *p) {
	shim.all_blocks_recorded = false;
	struct entry *stale = find_block(p);
	if (stale)
		set_state(stale, EMPTY);
}

// record_block records a block that glibc has just returned. stack is 0 if the tables are full.
INLINE void record_block(u8 *p, struct request request, enum granularity granularity, struct thread_state *thread,
                         ref stack, size_t initialized_bytes) {
	if (UNLIKELY(!stack)) {
		skip_block(p);
		return;
	}
	u64 word = request.size << SIZE_SHIFT | request.function << FUNCTION_SHIFT | ((u64)p & LOW_ADDRESS_MASK) | LIVE;
	bool has_guard = granularity == COARSE && is_guarded(p), is_sample = granularity == COARSE && !has_guard;
	struct entry entry = {word, stack, is_sample ? get_sample_weight(request.size) : allocate_block_id(thread)};
	if (is_sample)
		entry.word |= FLAG_SAMPLED;
	if (may_be_empty_array(request))
		entry.word |= FLAG_MAYBE_EMPTY_ARRAY;
	if (UNLIKELY(local.lsan_disable_count))
		entry.word |= FLAG_IGNORED;
	if (granularity == FINE && !shim.options.junk)
		clear_block(p, initialized_bytes, request.size);
	if (!has_guard) {
		clear_padding(p, request.size);
		write_fence(p + request.size);
	}
	if (UNLIKELY(!store_entry(granularity, p, entry)))
		return;
	count_allocation(&thread->record, stack, get_amount(entry));
	if (UNLIKELY(shim.needs_slow_path | local.arena_index))
		apply_allocation_options(p, entry, initialized_bytes);
}

INLINE void *allocate_and_record(enum granularity granularity, frame fp, struct request request) {
	struct thread_state *thread = get_thread_state();
	ref stack = capture_stack(thread, fp);
	u8 *p = call_next_allocator(request, get_padded_size(request, granularity));
	if (LIKELY(p))
		record_block(p, request, granularity, thread, stack, request.function == CALLOC ? request.size : 0);
	return p;
}

// allocate_guarded_or_padded uses glibc if the block cannot be guarded.
static u8 *allocate_guarded_or_padded(struct request request) {
	int saved_errno = errno;
	bool is_valid = request.align == 0 || is_power_of_two(request.align); // glibc decides what another alignment does
	u8 *p = is_valid ? allocate_guarded_block(request.size, request.align) : NULL;
	errno = saved_errno;
	if (!p) {
		p = call_next_allocator(request, get_padded_size(request, FINE));
		ADD(shim.tables->unguarded_count, p && is_valid);
	}
	return p;
}

NOINLINE void *allocate_guarded(frame fp, enum function function, size_t size, size_t align) {
	struct request request = {function, size, align};
	struct thread_state *thread = get_thread_state();
	ref stack = capture_stack(thread, fp);
	u8 *p = allocate_guarded_or_padded(request);
	if (p)
		record_block(p, request, is_guarded(p) ? COARSE : FINE, thread, stack, function == CALLOC ? size : 0);
	clear_callee_state();
	return p;
}

// allocate_tracked takes the request's fields separately, so that they are passed in registers.
NOINLINE void *allocate_tracked(frame fp, enum function function, size_t size, size_t align) {
	struct request request = {function, size, align};
	if (UNLIKELY(shim.mode != EVERY_BLOCK))
		ensure_started();
	if (LIKELY(shim.mode == EVERY_BLOCK))
		return should_guard_block() ? allocate_guarded(fp, function, size, align) : allocate_and_record(FINE, fp, request);
	if (shim.mode == SAMPLING && take_sample(size))
		return allocate_and_record(COARSE, fp, request);
	return call_next_allocator(request, size);
}

// What check_free found a pointer to be.
enum pointer_status {
	UNTRACKED_POINTER, // it has no entry, and is passed to glibc
	VALID_BLOCK,
	CORRUPT_BLOCK,   // glibc's metadata next to it may be overwritten
	INVALID_POINTER, // it is not a live block
};

INLINE enum pointer_status check_free(struct free_call call, const struct entry *entry) {
	if (UNLIKELY(!entry)) {
		if (!shim.all_blocks_recorded || is_library_block(call.p))
			return UNTRACKED_POINTER;
		report_fault(INVALID_FREE, call, (struct entry){0}, 0);
		return INVALID_POINTER;
	}
	if (UNLIKELY(get_state(*entry) != LIVE)) {
		if (!PRELOADED || is_library_block(call.p)) // the library may have reused the address
			return UNTRACKED_POINTER;
		report_fault(DOUBLE_FREE, call, *entry, 0);
		return INVALID_POINTER;
	}
	check_family_and_size(call, *entry);
	return check_fences(call, *entry) ? VALID_BLOCK : CORRUPT_BLOCK;
}

// is_short_lived reports whether the live entry is of one of the last blocks that thread allocated.
INLINE bool is_short_lived(const struct thread_state *thread, struct entry entry) {
	return thread->last_id - entry.extra < SHORT_LIVED_WINDOW && !has_flag(entry, FLAG_SAMPLED);
}

// mark_freed must be called before glibc frees the block, since another thread may be given
// the address immediately. A sample's entry is removed, because the next block at its
// address may not be sampled.
INLINE void mark_freed(struct free_call call, struct entry *entry, struct thread_state *thread) {
	if (UNLIKELY(shim.options.trace))
		post_event((struct event){RELEASED, 0, call.stack, call.family, (u64)call.p, 0, *entry}, false);
	if (LIKELY(thread))
		count_free(&thread->record, entry->stack, get_amount(*entry), is_short_lived(thread, *entry));
	set_state(entry, has_flag(*entry, FLAG_SAMPLED) ? EMPTY : FREED);
	entry->extra = call.stack;
}

COLD void free_with_options(struct free_call call, struct entry *entry) {
	if (get_size(*entry) + QUARANTINE_OVERHEAD <= shim.options.quarantine_bytes && !local.holds_queues_lock && !is_guarded(call.p)) {
		quarantine_block(call, entry);
		return;
	}
	// After a fork the leak search scans the whole heap, because the parent's blocks have no
	// entries. Pointers in freed blocks would then hide leaks.
	if (shim.options.poison)
		memset(call.p, FREED_BYTE, get_size(*entry));
	else if (shim.tables->forked)
		clear_block(call.p, 0, get_size(*entry));
	next.free(call.p);
}

INLINE void complete_free(struct free_call call, struct entry *entry, struct thread_state *thread, enum pointer_status status) {
	if (LIKELY(status == VALID_BLOCK || status == CORRUPT_BLOCK))
		mark_freed(call, entry, thread);
	if (UNLIKELY(shim.needs_slow_path) && status == VALID_BLOCK)
		free_with_options(call, entry);
	else if (LIKELY(status == VALID_BLOCK || status == UNTRACKED_POINTER))
		next.free(call.p);
}

NOINLINE void free_tracked(frame fp, void *p, enum function family, i64 size) {
	if (!p)
		return;
	// A free does not restart the shim after a fork, since most children only call exec.
	if (!is_tracking()) {
		if (!process.initialized)
			start_shim();
		next.free(p);
		return;
	}
	// Prefetch the block, so that its cache misses overlap with that of its entry.
	__builtin_prefetch((u8 *)p - 8, 1);
	__builtin_prefetch((u8 *)p + 56, 1);
	struct entry *entry = find_block(p);
	struct thread_state *thread = get_thread_state();
	struct free_call call = {p, PRELOADED ? capture_stack(thread, fp) : 0, family, size};
	complete_free(call, entry, thread, check_free(call, entry));
}

// reallocate_by_copying is used when the old block must not be passed to glibc's realloc, or the
// new one is to be guarded.
COLD void *reallocate_by_copying(struct free_call call, struct entry *entry, enum pointer_status status, size_t size,
                                 enum granularity granularity, bool adds_guard) {
	struct thread_state *thread = get_thread_state();
	struct request request = {.function = REALLOC, .size = size};
	u8 *p = adds_guard ? allocate_guarded_or_padded(request) : next.malloc(get_padded_size(request, granularity));
	if (!p)
		return NULL;
	size_t old_size = status == INVALID_POINTER ? 0 : status == UNTRACKED_POINTER ? next.malloc_usable_size(call.p) : get_size(*entry);
	size_t copied_bytes = size < old_size ? size : old_size;
	memcpy(p, call.p, copied_bytes);
	complete_free(call, entry, thread, status);
	record_block(p, request, is_guarded(p) ? COARSE : granularity, thread, call.stack, copied_bytes);
	return p;
}

INLINE void *reallocate_and_record(struct thread_state *thread, frame fp, void *old, size_t size, bool sample_skipped) {
	enum granularity granularity = shim.mode == EVERY_BLOCK ? FINE : COARSE;
	bool is_recorded = granularity == FINE || (!sample_skipped && take_sample(size));
	struct entry *entry = find_block(old);
	struct free_call call = {old, capture_stack(thread, fp), MALLOC, UNSIZED};
	enum pointer_status status = check_free(call, entry);
	bool adds_guard = should_guard_block();
	if (UNLIKELY(status == CORRUPT_BLOCK || status == INVALID_POINTER || (status == VALID_BLOCK && shim.options.quarantine_bytes) ||
	             adds_guard || is_guarded(old)))
		return reallocate_by_copying(call, entry, status, size, granularity, adds_guard);

	struct entry old_entry = {0};
	if (status == VALID_BLOCK) {
		old_entry = *entry;
		mark_freed(call, entry, thread);
	}
	struct request request = {.function = REALLOC, .size = size};
	u8 *p = next.realloc(old, is_recorded ? get_padded_size(request, granularity) : size);
	if (LIKELY(p)) {
		if (is_recorded)
			record_block(p, request, granularity, thread, call.stack, status == VALID_BLOCK ? get_size(old_entry) : size);
	} else if (status == VALID_BLOCK) {
		*entry = old_entry;
		if (thread)
			count_free(&thread->record, old_entry.stack, negate_amount(get_amount(old_entry)), -is_short_lived(thread, old_entry));
	}
	return p;
}

// reallocate_tracked requires old and size to be non-zero.
NOINLINE void *reallocate_tracked(frame fp, void *old, size_t size, bool sample_skipped) {
	if (!ensure_started())
		return next.realloc(old, size);
	struct thread_state *thread = get_thread_state();
	if (LIKELY(thread))
		thread->record.in_realloc = true;
	void *p = reallocate_and_record(thread, fp, old, size, sample_skipped);
	if (LIKELY(thread))
		STORE(thread->record.in_realloc, false);
	return p;
}

// Under "offheap run", ctrack's shim passes every call to the preloaded one. It must use a
// tail call, or its frame would be the innermost of every stack.
INLINE bool is_pass_through(void) { return !PRELOADED && shim.mode == OFF; }

INLINE bool is_unsampled_block(void *p) { return shim.mode == SAMPLING && !find_entry(COARSE, p); }

// The next three functions are the bodies of the entry points.

INLINE void *allocate_block(enum function function, size_t size, size_t align) {
	if (skip_sample(size) || is_pass_through())
		return call_next_allocator((struct request){function, size, align}, size);
	void *p = allocate_tracked(CURRENT_FRAME, function, size, align);
	clear_callee_state();
	return p;
}

INLINE void free_block(void *p, enum function family, i64 size) {
	if (is_unsampled_block(p) || is_pass_through()) {
		next.free(p);
		return;
	}
	free_tracked(CURRENT_FRAME, p, family, size);
	PREVENT_TAIL_CALL();
}

INLINE void *reallocate_block(void *old, size_t size) {
	bool sample_skipped = skip_sample(size);
	if ((sample_skipped && is_unsampled_block(old)) || is_pass_through())
		return next.realloc(old, size);
	void *p = reallocate_tracked(CURRENT_FRAME, old, size, sample_skipped);
	clear_callee_state();
	return p;
}
