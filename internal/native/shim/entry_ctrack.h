// The functions that package ctrack calls through cgo.
#pragma once

#include "stacks.h"
#include "start.h"

// offheap_get_tables returns the tables that describe this process, or NULL.
void *offheap_get_tables(void) {
	ensure_started();
	return process.get_preloaded_tables ? process.get_preloaded_tables() : shim.tables;
}

// offheap_walk_stack walks the caller's stack, which sets go_frames_seen if Go's frames are recognized.
void offheap_walk_stack(void) {
	struct thread_state *thread = ensure_started() ? get_thread_state() : NULL;
	if (thread)
		capture_stack_uncached(thread, CURRENT_FRAME);
	PREVENT_TAIL_CALL();
}

// offheap_set_sample_rate has no effect once the rate is 0, because free looks up FINE
// entries only in mode EVERY_BLOCK.
void offheap_set_sample_rate(unsigned long rate) {
	if (shim.mode == SAMPLING)
		set_sample_rate(rate);
}
