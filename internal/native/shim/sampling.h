// Sampling. Sample points are spaced along the bytes that a thread allocates, at random
// intervals of 0.5 to 1.5 times the rate, and a block is sampled if it contains a point.
// A block under half the rate contains at most one, with probability size/rate, so its
// weight is exactly rate bytes. A larger block is always sampled, and its weight is its size.
#pragma once

#include "state.h"

// skip_sample counts size bytes, and returns true if they contain no sample point. It is the
// only cost of a block that is not sampled.
INLINE bool skip_sample(size_t size) { return size < shim.always_sampled_size && (local.bytes_until_sample -= size) >= 0; }

static u64 draw_random_below(u64 limit) {
	local.random_state += 0x9e3779b97f4a7c15;
	return (hash_word(local.random_state ^ local.random_state >> 29) >> 24) % limit;
}

// take_sample decides whether to sample a block for which skip_sample returned false.
COLD bool take_sample(size_t size) {
	u64 rate = shim.options.sample_rate;
	if (size >= shim.always_sampled_size)
		return true;
	if (!local.random_state) {
		local.random_state = hash_word(__builtin_ia32_rdtsc()) | 1;
		local.bytes_until_sample += draw_random_below(rate);
	}
	if (local.bytes_until_sample >= 0 || size == 0)
		return false;
	local.bytes_until_sample += rate - rate / 2 + draw_random_below(rate / 2 * 2);
	return true;
}

// get_sample_weight returns entry.extra for a sample: its weight, or 0 if that is its size.
INLINE u32 get_sample_weight(size_t size) {
	return size > 0 && size < shim.options.sample_rate / 2 ? shim.options.sample_rate : 0;
}
