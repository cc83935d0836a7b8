// The stack walk, which continues from C into Go, and through callbacks and signal handlers.
#pragma once

#include "rules.h"

// A frame is an entry point's frame pointer: the caller's rbp is at frame[0], and
// the return address at frame[1].
typedef const u64 *frame;
#define CURRENT_FRAME ((frame)__builtin_frame_address(0))

// A tail call would pop the frame that is to be walked. Put this after the call.
#define PREVENT_TAIL_CALL() __asm__ volatile("" ::: "memory")

enum {
	MAX_FRAME_BYTES = 64 << 20,
	MAX_CALLBACK_GAP = 512, // bytes from a cgo call's frame up to that of the enclosing callback
};

// A stack_read is one word that a walk loaded.
struct stack_read {
	const u64 *address;
	u64 value;
};

struct walk {
	u64 *pcs;
	u32 depth, max_depth;
	struct stack_read *reads;
	u32 read_count, max_reads; // read_count exceeds max_reads if some were not logged
};

// read_stack is the only way that a walk reads the stack, so the walk's result depends
// only on the logged reads.
INLINE u64 read_stack(struct walk *walk, const u64 *address) {
	u64 value = *address;
	if (walk->read_count < walk->max_reads)
		walk->reads[walk->read_count] = (struct stack_read){address, value};
	walk->read_count++;
	return value;
}

// walk_goroutine follows the frame pointers of the goroutine that made the cgo call at sp,
// whose stack cannot move during the call. If the goroutine is in a callback from C, it
// returns the frame of the function that C called; otherwise NULL.
INLINE frame walk_goroutine(struct walk *walk, const u64 *sp) {
	const u64 *goroutine = (const u64 *)read_stack(walk, sp + 1);
	u64 stack_top = read_stack(walk, goroutine + 1);
	frame fp = (frame)(stack_top - read_stack(walk, sp)), innermost = fp;
	for (;;) {
		walk->pcs[walk->depth++] = read_stack(walk, fp + 1);
		frame caller = (frame)read_stack(walk, fp);
		if (walk->depth == walk->max_depth)
			return NULL;
		if (caller > fp && (u64)(caller + 2) <= stack_top) {
			fp = caller;
			continue;
		}
		// In a callback the chain returns to the C stack, just above sp, where
		// cgocallback's frame links to that of crosscall2.
		if (fp == innermost || (u64)caller - (u64)sp > MAX_CALLBACK_GAP)
			return NULL;
		fp = (frame)read_stack(walk, caller);
		if ((u64)fp - (u64)caller > MAX_CALLBACK_GAP)
			return NULL;
		// crosscall2 saves rbp twice: in the prologue that the assembler adds, and in its own code.
		return read_stack(walk, fp) == (u64)(fp + 1) ? fp + 1 : fp;
	}
}

// probe_stack extends local.readable up to end, and reports whether every page is readable.
// rt_sigprocmask returns EFAULT for an unreadable mask before it rejects the invalid operation.
COLD bool probe_stack(u64 end) {
	int saved_errno = errno;
	u64 page = local.readable.end;
	while (page < end && !(syscall(SYS_rt_sigprocmask, -1L, page, NULL, sizeof(u64)) != 0 && errno == EFAULT))
		page += PAGE_BYTES;
	local.readable.end = page;
	errno = saved_errno;
	return page >= end;
}

// is_readable_frame reports whether a walk at sp may read up to end. The CFI of a function
// that switches stacks in assembly gives a CFA above the top of the new stack.
INLINE bool is_readable_frame(const u64 *sp, u64 end) {
	return end - (u64)sp - 1 <= MAX_FRAME_BYTES && (LIKELY(end <= local.readable.end) || probe_stack(end));
}

// select_stack resets local.readable if sp is outside it.
INLINE void select_stack(const u64 *sp, u64 known_readable_pages) {
	if (UNLIKELY((u64)sp < local.readable.start || (u64)sp >= local.readable.end)) {
		local.readable.start = (u64)sp & -PAGE_BYTES;
		local.readable.end = local.readable.start + known_readable_pages * PAGE_BYTES;
	}
}

// walk_stack collects the return addresses from fp outwards, until it reaches code without CFI.
INLINE void walk_stack(struct walk *walk, frame fp) {
	// Most code uses rbp for data, so it is loaded only when a rule needs it.
	const u64 *sp = fp + 2, *saved_bp = fp;
	select_stack(fp, 1);
	u64 pc = read_stack(walk, fp + 1);
	while (pc >= 1 << RULE_SET_BITS && pc >> ADDRESS_BITS == 0) {
		walk->pcs[walk->depth++] = pc;
		struct rule rule = get_rule(pc);
		if (walk->depth == walk->max_depth)
			return;

		u64 cfa;
		if (LIKELY(rule.kind == CFA_FROM_SP)) {
			cfa = (u64)sp + rule.offset;
		} else if (rule.kind == CFA_FROM_BP) {
			cfa = read_stack(walk, saved_bp) + rule.offset;
		} else if (rule.kind == REALIGNED) {
			saved_bp = (const u64 *)read_stack(walk, saved_bp);
			if (!is_readable_frame(sp, (u64)(saved_bp + 1)))
				return;
			cfa = read_stack(walk, saved_bp - rule.offset / 8);
		} else if (rule.kind == CGO_CALL) {
			saved_bp = walk_goroutine(walk, sp);
			if (!saved_bp)
				return;
			cfa = (u64)(saved_bp + 2);
		} else if (rule.kind == SIGNAL_FRAME) {
			const u64 *registers = (const u64 *)((const ucontext_t *)sp)->uc_mcontext.gregs;
			if (!is_readable_frame(sp, (u64)(registers + NGREG)))
				return;
			saved_bp = registers + REG_RBP;
			sp = (const u64 *)read_stack(walk, registers + REG_RSP);
			pc = read_stack(walk, registers + REG_RIP) + 1; // lookups subtract 1 from a return address
			select_stack(sp, 0);
			continue;
		} else {
			return;
		}
		if (!is_readable_frame(sp, cfa))
			return;
		sp = (const u64 *)cfa;
		if (rule.saved_bp_offset)
			saved_bp = sp - rule.saved_bp_offset / 8;
		pc = read_stack(walk, sp - 1);
	}
}
