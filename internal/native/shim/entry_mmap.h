// The calls that get anonymous memory directly from the OS. The Go runtime of a cgo program
// calls this mmap too, which is how the leak search locates Go's heap.
#pragma once

#include "clear.h"
#include "regions.h"
#include "stacks.h"
#include "start.h"

enum mapping_kind {
	UNRECORDED_MAPPING, // of a file, or of an allocator's metadata
	ROOT_MAPPING,       // part of a larger range, so the program needs no pointer to it
	LEAKABLE_MAPPING,
};

static struct region make_page_range(void *p, size_t size, bool is_reserved) {
	return (struct region){.start = (u64)p, .end = (u64)p + round_up(size, PAGE_BYTES), .is_reserved = is_reserved};
}

static bool is_go_runtime_stack(ref r) {
	const struct stack *stack = resolve_ref(r);
	return stack->depth > 0 && get_rule(stack->pcs[stack->depth - 1]).kind == GO_MMAP_CALL;
}

// record_mapping records a successful call. A mapping of any kind replaces the regions in its range.
NOINLINE void record_mapping(frame fp, struct region range, enum mapping_kind kind) {
	// An allocator refers to its mappings by page number, and only mimalloc's can contain blocks.
	if (kind != UNRECORDED_MAPPING && is_in_replaced_library(fp[1]))
		kind = replaced.owns_block ? ROOT_MAPPING : UNRECORDED_MAPPING;
	struct thread_state *thread = kind == UNRECORDED_MAPPING ? NULL : get_thread_state();
	ref stack = thread ? capture_stack_uncached(thread, fp) : 0;
	if (stack && !is_go_runtime_stack(stack)) {
		range.stack = stack;
		((struct stack *)resolve_ref(stack))->is_mapping = true;
		if (kind == LEAKABLE_MAPPING && !local.lsan_disable_count)
			range.id = ADD(shim.tables->last_region_id, 1) + 1;
		if (!range.is_reserved)
			add_allocated(get_counter(&thread->record, stack), (struct amount){1, range.end - range.start});
	}
	bool is_go_heap = stack && !range.stack && !range.is_reserved;
	update_regions(range, range.stack || is_go_heap ? REGION_ADDED : REGION_OVERWRITTEN);
}

// record_unmapping must be called before the system call, after which another thread may be
// given the addresses. It returns the removed region, whose stack is 0 if there was none.
static struct region record_unmapping(void *p, size_t size) {
	if (!ensure_started() || (u64)p % PAGE_BYTES != 0 || size == 0 || size >> ADDRESS_BITS)
		return (struct region){0};
	return update_regions(make_page_range(p, size, false), REGION_REMOVED);
}

static enum mapping_kind classify_mapping(int flags) {
	if (!(flags & MAP_ANONYMOUS))
		return UNRECORDED_MAPPING;
	return flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) ? ROOT_MAPPING : LEAKABLE_MAPPING;
}

// A static link has no next definition of the next three functions, so they fall back to system calls.

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset) {
	bool tracking = ensure_started();
	if (!tracking && next.mmap)
		return next.mmap(hint, size, protection, flags, fd, offset);
	void *p = next.mmap ? next.mmap(hint, size, protection, flags, fd, offset)
	                    : (void *)syscall(SYS_mmap, hint, size, (long)protection, (long)flags, (long)fd, offset);
	if (tracking && p != MAP_FAILED)
		record_mapping(CURRENT_FRAME, make_page_range(p, size, protection == PROT_NONE), classify_mapping(flags));
	clear_callee_state();
	return p;
}

EXPORT void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));

EXPORT int munmap(void *p, size_t size) {
	record_unmapping(p, size);
	return next.munmap ? next.munmap(p, size) : syscall(SYS_munmap, p, size);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
	va_list arguments;
	va_start(arguments, flags);
	void *target = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
	va_end(arguments);

	struct region removed = record_unmapping(old, old_size);
	void *p = next.mremap ? next.mremap(old, old_size, size, flags, target)
	                      : (void *)syscall(SYS_mremap, old, old_size, size, (long)flags, target);
	enum mapping_kind kind = !removed.stack ? UNRECORDED_MAPPING : !removed.id || target ? ROOT_MAPPING : LEAKABLE_MAPPING;
	if (p != MAP_FAILED && is_tracking())
		record_mapping(CURRENT_FRAME, make_page_range(p, size, removed.is_reserved), kind);
	else if (removed.stack)
		update_regions(removed, REGION_ADDED);
	clear_callee_state();
	return p;
}

EXPORT int mprotect(void *p, size_t size, int protection) {
	bool tracking = ensure_started();
	int result = next.mprotect(p, size, protection);
	if (tracking && result == 0 && protection != PROT_NONE)
		commit_regions(make_page_range(p, size, false));
	return result;
}

// glibc's malloc calls __sbrk directly, so sbrk and brk intercept only the program's own calls.
// That memory is inside malloc's main arena, which the leak search otherwise skips.
INLINE void *move_break(intptr_t increment) {
	bool tracking = ensure_started();
	u8 *old_break = next.sbrk(increment);
	if (!tracking || old_break == (void *)-1)
		return old_break;
	u64 start = (u64)old_break, end = start + increment;
	if (increment > 0)
		record_mapping(CURRENT_FRAME, (struct region){.start = start, .end = end}, ROOT_MAPPING);
	else if (increment < 0)
		update_regions((struct region){.start = end, .end = start}, REGION_REMOVED);
	PREVENT_TAIL_CALL();
	return old_break;
}

EXPORT void *sbrk(intptr_t increment) { return move_break(increment); }

EXPORT int brk(void *address) { return move_break((u8 *)address - (u8 *)next.sbrk(0)) == (void *)-1 ? -1 : 0; }
