// Package clib is the C library for the tests, which cannot use cgo themselves.
package clib

/*
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// glibc otherwise raises this threshold as large blocks are freed, so the memory that an arena
// retains would depend on which tests have run.
__attribute__((constructor)) static void fix_trim_threshold(void) { mallopt(M_TRIM_THRESHOLD, 128 << 10); }

// A list is n blocks of one size, each pointing to the next.
static void *create_list(int n, size_t size) {
	void *head = NULL;
	while (n--) {
		void **node = memset(malloc(size), 1, size);
		*node = head;
		head = node;
	}
	return head;
}

static void free_list(void **node) {
	while (node) {
		void **rest = *node;
		free(node);
		node = rest;
	}
}

static void allocate_and_free(int n, size_t size) {
	while (n--) {
		void *volatile p = malloc(size / 2);
		p = realloc(p, size);
		free(p);
	}
}

static void *volatile cache;
static void fill_cache(void) { free(cache); cache = malloc(100); }

static void *map_anonymous(size_t size) {
	return memset(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, size);
}

// leak_through_recycled_block loses a block whose address stays in memory that a cached block reuses.
static void leak_through_recycled_block(void) {
	void *volatile *owner = malloc(72);
	owner[8] = malloc(1000);
	free((void *)owner);
	static void *volatile recycled;
	recycled = malloc(72);
}

static void *leak_then_wait(void *ready) {
	void *volatile frame[2000];
	frame[0] = malloc(1000);
	sem_post(ready);
	for (;;)
		pause();
}

// Without guards, the stacks merge into one mapping on any glibc.
static void leak_on_threads(int count) {
	static sem_t ready;
	pthread_attr_t attributes;
	pthread_t thread;
	sem_init(&ready, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setguardsize(&attributes, 0);
	while (count--) {
		pthread_create(&thread, &attributes, leak_then_wait, &ready);
		while (sem_wait(&ready) != 0)
			;
	}
}

void __lsan_ignore_object(const void *) __attribute__((weak));
static void allocate_ignored(void) { __lsan_ignore_object(calloc(1, 100)); }

// A library that is loaded with RTLD_DEEPBIND finds free in the same way.
static void free_through_libc_handle(void) {
	void (*libc_free)(void *) = dlsym(dlopen("libc.so.6", RTLD_NOW), "free");
	libc_free(malloc(100));
}

static int fork_and_free(void *list) {
	int status = -1;
	pid_t child = fork();
	if (child == 0) {
		free_list(list);
		_exit(!create_list(1000, 1 << 10));
	}
	waitpid(child, &status, 0);
	return status;
}
*/
import "C"

import "unsafe"

// A List is blocks that are linked through their first words.
type List struct{ head unsafe.Pointer }

// NewList allocates and touches n blocks.
func NewList(n, size int) List { return List{C.create_list(C.int(n), C.size_t(size))} }

// NewUntouchedList allocates a list of one block, and writes none of it.
func NewUntouchedList(size int) List { return List{C.calloc(1, C.size_t(size))} }

// Free frees every block.
func (l List) Free() { C.free_list((*unsafe.Pointer)(l.head)) }

// FreeInChild frees every block in the child of a fork, and returns its wait status.
func (l List) FreeInChild() int { return int(C.fork_and_free(l.head)) }

// AllocateAndFree allocates, doubles and frees n blocks, one at a time.
func AllocateAndFree(n, size int) { C.allocate_and_free(C.int(n), C.size_t(size)) }

// FillCache allocates a block that a C global points to.
func FillCache() { C.fill_cache() }

// LeakThroughRecycledBlock leaks 1000 bytes, and leaves a stale pointer to them in a live block.
func LeakThroughRecycledBlock() { C.leak_through_recycled_block() }

// LeakOnThreads starts count threads, each of which leaks 1000 bytes and keeps running.
func LeakOnThreads(count int) { C.leak_on_threads(C.int(count)) }

// AllocateIgnored allocates a block, and passes it to __lsan_ignore_object.
func AllocateIgnored() { C.allocate_ignored() }

// FreeThroughLibcHandle allocates a block, and frees it without the usual symbol lookup.
func FreeThroughLibcHandle() { C.free_through_libc_handle() }

// MapAnonymous maps and touches anonymous memory. The function that it returns unmaps a part.
func MapAnonymous(size int) (unmap func(offset, size int)) {
	p := C.map_anonymous(C.size_t(size))
	return func(offset, size int) { C.munmap(unsafe.Add(p, offset), C.size_t(size)) }
}
