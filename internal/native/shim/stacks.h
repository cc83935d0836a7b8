// Capturing the caller's stack, and interning it as a ref.
//
// A walk is slow because each load depends on the previous one. But its result is a function
// of the words that it reads, so if they are unchanged since an earlier walk, so is the stack.
// The walk cache stores those reads, and validating them is a series of independent loads.
// Validation goes in order and stops at the first mismatch, so it reads only addresses that
// the walk itself would read.
//
// Many stacks can share their innermost frames, as under a wrapper of malloc. So the first
// mismatching word gives the key of the next cached walk to try, and the entries form a tree.
#pragma once

#include "threads.h"
#include "unwind.h"

enum { MAX_CACHED_READS = 127, MAX_CACHE_PROBES = 12 };

struct cached_walk {
	ref stack;
	u32 read_count;
	struct stack_read reads[MAX_CACHED_READS];
};

static ref find_stack(ref first, u64 hash, const u64 *pcs, u32 depth) {
	for (ref r = first; r;) {
		struct stack *stack = resolve_ref(r);
		if (stack->hash == hash && stack->depth == depth && memcmp(stack->pcs, pcs, depth * sizeof *pcs) == 0)
			return r;
		r = stack->next_in_bucket;
	}
	return 0;
}

COLD ref add_stack(ref *bucket, u64 hash, const u64 *pcs, u32 depth) {
	lock_tables();
	ref r = find_stack(*bucket, hash, pcs, depth);
	struct stack *added = r ? NULL : allocate_record(sizeof *added + depth * sizeof *pcs);
	if (added) {
		*added = (struct stack){.next_in_bucket = *bucket, .epoch = shim.epoch, .depth = depth, .hash = hash};
		memcpy(added->pcs, pcs, depth * sizeof *pcs);
		push_record(&shim.tables->stacks, added);
		r = make_ref(added);
		STORE(*bucket, r);
	}
	unlock_tables();
	if (added && shim.options.break_site)
		post_event((struct event){.kind = NEW_STACK, .stack = r}, true);
	return r;
}

INLINE ref intern_stack(const u64 *pcs, u32 depth) {
	u64 hash = shim.epoch;
	for (u32 i = 0; i < depth; i++)
		hash = (hash << 7 | hash >> 57) + hash_word(pcs[i]);
	ref *bucket = &shim.stack_buckets[hash_word(hash) >> (64 - STACK_BUCKET_BITS)];
	ref r = find_stack(LOAD(*bucket), hash, pcs, depth);
	return LIKELY(r) ? r : add_stack(bucket, hash, pcs, depth);
}

// walk_and_intern uses pcs as its buffer, and logs the walk in cached unless that is NULL.
NOINLINE ref walk_and_intern(frame fp, u64 *pcs, struct cached_walk *cached) {
	struct walk walk = {
		.pcs = pcs, .max_depth = shim.options.depth,
		.reads = cached ? cached->reads : NULL, .max_reads = cached ? MAX_CACHED_READS : 0,
	};
	walk_stack(&walk, fp);
	if (cached)
		cached->read_count = walk.read_count;
	return intern_stack(pcs, walk.depth);
}

// walk_reentrantly is for a signal handler that has interrupted a walk.
COLD ref walk_reentrantly(frame fp, struct cached_walk *cached) {
	u64 pcs[MAX_DEPTH];
	return walk_and_intern(fp, pcs, cached);
}

INLINE ref walk_with_thread_buffer(struct thread_state *thread, frame fp, struct cached_walk *cached) {
	if (UNLIKELY(thread->pc_buffer_in_use))
		return walk_reentrantly(fp, cached);
	STORE(thread->pc_buffer_in_use, true);
	ref stack = walk_and_intern(fp, thread->pc_buffer, cached);
	STORE(thread->pc_buffer_in_use, false);
	return stack;
}

// capture_stack_uncached is for samples, which rarely repeat a stack, and for calls that
// a signal handler may make.
COLD ref capture_stack_uncached(struct thread_state *thread, frame fp) { return walk_with_thread_buffer(thread, fp, NULL); }

INLINE struct walk_cache_set *get_cache_set(struct thread_state *thread, u64 key) {
	return &thread->walk_cache[key >> (64 - WALK_CACHE_SET_BITS)];
}

// make_cache_key never returns 0, which marks an unused way.
INLINE u64 make_cache_key(u64 seed, const u64 *address) { return hash_word(seed ^ *address ^ (u64)address << 20) | 1; }

// find_way returns the index of key in set, or WALK_CACHE_WAYS.
INLINE u32 find_way(const struct walk_cache_set *set, u64 key) {
	u32 way = 0;
	while (way < WALK_CACHE_WAYS && set->keys[way] != key)
		way++;
	return way;
}

COLD ref allocate_cached_walk(void) {
	lock_tables();
	struct cached_walk *cached = allocate_record(sizeof *cached);
	unlock_tables();
	return cached ? make_ref(cached) : 0;
}

// walk_and_cache walks the stack, and caches the walk under key.
NOINLINE ref walk_and_cache(struct thread_state *thread, frame fp, u64 key) {
	struct walk_cache_set *set = get_cache_set(thread, key);
	u32 way = find_way(set, key);
	if (way == WALK_CACHE_WAYS)
		way = find_way(set, 0);
	if (way == WALK_CACHE_WAYS)
		way = (hash_word(++thread->eviction_count) >> 40) % WALK_CACHE_WAYS;
	if (!set->walks[way])
		set->walks[way] = allocate_cached_walk();
	if (!set->walks[way])
		return 0;

	struct cached_walk *cached = resolve_ref(set->walks[way]);
	set->keys[way] = 0;
	cached->stack = walk_with_thread_buffer(thread, fp, cached);
	if (cached->read_count <= MAX_CACHED_READS)
		set->keys[way] = key;
	return cached->stack;
}

// capture_stack returns the stack of the caller of fp, or 0 if the tables are full.
INLINE ref capture_stack(struct thread_state *thread, frame fp) {
	if (UNLIKELY(!thread))
		return 0;
	if (UNLIKELY(shim.mode == SAMPLING))
		return capture_stack_uncached(thread, fp);
	u64 key = make_cache_key((u64)shim.unload_sequence << 44, fp + 1);
	for (u32 probe = 0; probe < MAX_CACHE_PROBES; probe++) {
		const struct walk_cache_set *set = get_cache_set(thread, key);
		u32 way = find_way(set, key);
		if (way == WALK_CACHE_WAYS)
			break;
		const struct cached_walk *cached = resolve_ref(set->walks[way]);
		const struct stack_read *read = cached->reads, *end = read + cached->read_count;
		if (UNLIKELY(read->address != fp + 1))
			break;
		while (*read->address == read->value)
			if (++read == end)
				return cached->stack;
		key = make_cache_key(key, read->address);
	}
	return walk_and_cache(thread, fp, key);
}
