// The blocks of each of jemalloc's arenas, which a program can free all at once.
//
// An allocation appends to its arena's log. A free does not update the log: a block is live if its
// entry still has its id, and the other blocks are removed when the log is full.
#pragma once

#include "blocks.h"

struct arena_block {
	u64 inverted_address; // so that the leak search does not treat it as a pointer
	u32 id;
};

// find_arena_block returns the address of block, or NULL if it has been freed.
static void *find_arena_block(struct arena_block block) {
	void *p = (void *)~block.inverted_address;
	struct entry *entry = find_block(p);
	return entry && get_state(*entry) == LIVE && entry->extra == block.id ? p : NULL;
}

// compact_arena_log removes the freed blocks, and grows the log unless it is then half empty.
static void compact_arena_log(struct arena_log *log) {
	u64 count = 0;
	for (u64 i = 0; i < log->count; i++)
		if (find_arena_block(log->blocks[i]))
			log->blocks[count++] = log->blocks[i];
	log->count = count;
	u64 capacity = 2 * count + 64;
	struct arena_block *blocks = capacity > log->capacity ? next.realloc(log->blocks, capacity * sizeof *blocks) : NULL;
	if (blocks) {
		log->blocks = blocks;
		log->capacity = capacity;
	}
}

static void log_arena_block(u32 arena_index, const void *p, u32 id) {
	struct arena_log *log = &shim.arena_logs[arena_index % MAX_ARENAS];
	acquire_spin_lock(&log->lock);
	if (log->count == log->capacity)
		compact_arena_log(log);
	if (log->count < log->capacity)
		log->blocks[log->count++] = (struct arena_block){~(u64)p, id};
	__atomic_clear(&log->lock, __ATOMIC_RELEASE);
}

// pop_arena_block removes a live block from the log of arena_index and returns it, or returns NULL.
static void *pop_arena_block(u32 arena_index) {
	struct arena_log *log = &shim.arena_logs[arena_index % MAX_ARENAS];
	void *p = NULL;
	acquire_spin_lock(&log->lock);
	while (!p && log->count > 0)
		p = find_arena_block(log->blocks[--log->count]);
	__atomic_clear(&log->lock, __ATOMIC_RELEASE);
	return p;
}
