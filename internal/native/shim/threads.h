// Per-thread state, which is updated without atomic operations.
#pragma once

#include "state.h"

enum {
	ID_BATCH_SIZE = 1024,
	WALK_CACHE_SET_BITS = 8,
	WALK_CACHE_WAYS = 4,
};

// A thread_state is the thread record that Go reads, followed by the shim's private fields.
struct thread_state {
	struct thread record;
	u32 last_id, batch_end_id;

	// The rest belongs to stacks.h. The buffer is here because the caller's stack may be small.
	u32 eviction_count;
	bool pc_buffer_in_use;
	u64 pc_buffer[MAX_DEPTH];
	struct walk_cache_set {
		u64 keys[WALK_CACHE_WAYS]; // 0 for an unused way
		ref walks[WALK_CACHE_WAYS];
	} __attribute__((aligned(64))) walk_cache[1 << WALK_CACHE_SET_BITS];
};

static struct thread_state *find_thread_state(u64 tcb) {
	FOR_EACH_RECORD(struct thread, thread, shim.tables->threads)
		if (thread->tcb == tcb)
			return (struct thread_state *)thread;
	return NULL;
}

// attach_thread_state finds or creates this thread's state. No two running threads have the
// same TCB, and glibc reuses the TCBs of finished threads, so the states are reused too
// without a hook at thread exit.
COLD struct thread_state *attach_thread_state(void) {
	u64 tcb;
	__asm__("mov %%fs:0, %0" : "=r"(tcb));
	lock_tables();
	struct thread_state *thread = find_thread_state(tcb);
	if (!thread) {
		thread = allocate_record(sizeof *thread);
		if (thread) {
			thread->record.tcb = tcb;
			shim.has_several_threads = shim.tables->threads != 0;
			push_record(&shim.tables->threads, thread);
		}
	}
	local.thread_state = thread;
	local.instance_id = shim.instance_id;
	unlock_tables();
	return thread;
}

// get_thread_state returns NULL if the tables are full.
INLINE struct thread_state *get_thread_state(void) {
	return LIKELY(local.instance_id == shim.instance_id) ? local.thread_state : attach_thread_state();
}

INLINE u32 allocate_block_id(struct thread_state *thread) {
	if (UNLIKELY(thread->last_id == thread->batch_end_id)) {
		thread->last_id = ADD(shim.tables->last_block_id, ID_BATCH_SIZE);
		thread->batch_end_id = thread->last_id + ID_BATCH_SIZE;
	}
	return ++thread->last_id;
}
