// Routing free, realloc and malloc_usable_size by a block's owner, in a process where glibc is not
// the only one. These wrap the functions in next, so they also cover blocks that have no entry.
#pragma once

#include "allocators.h"
#include "guard.h"

static struct {
	void (*free)(void *);
	void *(*realloc)(void *, size_t);
	size_t (*malloc_usable_size)(void *);
} glibc;

static void free_by_owner(void *p) { (is_guarded(p) ? free_guarded_block : is_library_block(p) ? free_library_block : glibc.free)(p); }

static size_t get_usable_size_by_owner(void *p) {
	return is_guarded(p) ? get_guarded_size(p) : is_library_block(p) ? replaced.get_usable_size(p) : glibc.malloc_usable_size(p);
}

// reallocate_by_owner always returns one of glibc's blocks, since the caller records it as one.
static void *reallocate_by_owner(void *old, size_t size) {
	if (!is_guarded(old) && !is_library_block(old))
		return glibc.realloc(old, size);
	void *p = next.malloc(size);
	if (p) {
		memcpy(p, old, MIN(size, get_usable_size_by_owner(old)));
		free_by_owner(old);
	}
	return p;
}

static void route_blocks_by_owner(void) {
	if (glibc.free)
		return;
	glibc.free = next.free, next.free = free_by_owner;
	glibc.realloc = next.realloc, next.realloc = reallocate_by_owner;
	glibc.malloc_usable_size = next.malloc_usable_size, next.malloc_usable_size = get_usable_size_by_owner;
}
