// Programs for --guard. An argument that names no case is for run_access.
#define _GNU_SOURCE
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guard_faults.h"

static int is_filled(const char *p, size_t size, char fill) {
	HIDE(p);
	return size == 0 || (p[0] == fill && memcmp(p, p + 1, size - 1) == 0);
}

// A block is filled with the low byte of its size.
struct block {
	char *p;
	size_t size;
};

static struct block exchange_block(int index, struct block block) {
	static struct block shared_blocks[64];
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&mutex);
	struct block previous = shared_blocks[index];
	shared_blocks[index] = block;
	pthread_mutex_unlock(&mutex);
	return previous;
}

// Each thread frees and resizes blocks that the others have allocated.
static void *use_random_blocks(void *seed_argument) {
	unsigned seed = (uintptr_t)seed_argument;
	for (int i = 0; i < 2000; i++) {
		size_t size = rand_r(&seed) % (2 << rand_r(&seed) % (i % 50 ? 14 : 22)), align = 16 << rand_r(&seed) % 11;
		int index = rand_r(&seed) % 64;
		struct block old = exchange_block(index, (struct block){0});
		CHECK(is_filled(old.p, old.size, old.size) && malloc_usable_size(old.p) >= old.size);
		char *p;
		if (i % 3 == 0 && size > 0) {
			p = realloc(old.p, size);
			CHECK(is_filled(p, size < old.size ? size : old.size, old.size));
		} else {
			free(old.p);
			p = i % 3 == 1 ? calloc(size, 1) : memalign(align, size);
			HIDE(p);
			CHECK(i % 3 == 1 ? is_filled(p, size, 0) : (uintptr_t)p % align == 0);
		}
		CHECK(p && (uintptr_t)p % 16 == 0 && malloc_usable_size(p) >= size);
		memset(p, size, malloc_usable_size(p));
		free(exchange_block(index, (struct block){p, size}).p);
	}
	return NULL;
}

static int wait_for_child(void) {
	int status;
	CHECK(wait(&status) > 0);
	return status;
}

CASE(correct) {
	pthread_t threads[3];
	for (uintptr_t i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, use_random_blocks, (void *)i);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	pid_t child = fork();
	use_random_blocks(NULL);
	CHECK(child == 0 || wait_for_child() == 0);
	CHECK(!allocate_bytes(PTRDIFF_MAX));
}

// A thread's stack is a new mapping.
CASE(lower_limit) {
	CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){2ul << 30, 2ul << 30}) == 0);
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, use_random_blocks, NULL) == 0);
	pthread_join(thread, NULL);
}

CASE(leak_through_guarded_blocks) {
	static void **reachable;
	reachable = malloc(8);
	*reachable = malloc(10);
	USE(&reachable);
	void **lost = malloc(100);
	*lost = malloc(20);
	USE(lost);
}

CASE(overrun_within_alignment) {
	static char *volatile p;
	write_byte((p = allocate_bytes(10)) + 10);
}

CASE(read_after_realloc) {
	char *p = allocate_bytes(32), *stale = p;
	HIDE(stale);
	USE(realloc(p, 33)); // @guard.realloc
	read_byte(stale);
}

CASE(overrun_in_libc) {
	char *p = allocate_bytes(64);
	memset(p, 'x', 64);
	USE(strlen(p)); // @guard.strlen
}

CASE(double_free) {
	char *p = allocate_bytes(32);
	free_bytes(p);
	free_bytes(p);
}

static sigjmp_buf recovery;
static void recover_from_signal(int sig) { siglongjmp(recovery, 1); }

// This prints how many of 2,000 reads after a free have faulted.
CASE(count_faults) {
	signal(SIGSEGV, recover_from_signal);
	signal(SIGBUS, recover_from_signal);
	static int fault_count;
	for (volatile int i = 0; i < 2000; i++) {
		char *p = allocate_bytes(32);
		free_bytes(p);
		if (sigsetjmp(recovery, 1) == 0)
			read_byte(p);
		else
			fault_count++;
	}
	printf("%d", fault_count);
}

static char *protected_block;
static void unprotect_block(int sig) { mprotect(protected_block, 4096, PROT_READ | PROT_WRITE); }

// A garbage collector's write barrier does this.
CASE(protect_own_block) {
	signal(SIGSEGV, unprotect_block);
	protected_block = memalign(4096, 4096);
	CHECK(mprotect(protected_block, 4096, PROT_READ) == 0);
	write_byte(protected_block + 100);
	free(protected_block);
}

// The first block's slot has a userfaultfd or a guard region, and the second's uses mprotect.
CASE(protect_inherited_block) {
	signal(SIGSEGV, unprotect_block);
	for (size_t size = 4096; size < 10 << 20; size *= 512) {
		protected_block = memalign(4096, size);
		CHECK(mprotect(protected_block, 4096, PROT_NONE) == 0);
		if (fork() == 0) {
			write_byte(protected_block + 100);
			_exit(0);
		}
		CHECK(wait_for_child() == 0);
		unprotect_block(0);
		free(protected_block);
	}
}

// An underrun has overwritten the word before an inherited block, which has no entry.
CASE(corrupt_inherited_header) {
	static char *p;
	p = allocate_bytes(32);
	if (fork() == 0) {
		memset(p - 8, 0x7f, 8);
		HIDE(p);
		CHECK(malloc_usable_size(p) == 32);
		free(realloc(p, 10000));
		_exit(0);
	}
	CHECK(wait_for_child() == 0);
	free(p);
}

CASE(inherited_freed_block) {
	char *p = allocate_bytes(32);
	free_bytes(p);
	if (fork() == 0)
		read_byte(p);
	wait_for_child();
}

CASE(in_child) {
	if (fork() == 0)
		run_access("read freed 32 0");
	wait_for_child();
}

CASE(inherited_block) {
	static char *p;
	p = allocate_bytes(32);
	if (fork() == 0)
		read_byte(p + 32);
	wait_for_child();
	USE(&p);
}

CASE(close_descriptors) {
	free_bytes(allocate_bytes(32));
	closefrom(3);
	CHECK(open("/dev/null", O_RDONLY) == 3);
	run_access("read freed 32 0");
}

CASE(lock_block) {
	for (size_t size = 32; size < 100000; size *= 32) {
		char *p = allocate_bytes(size);
		CHECK(mlock(p, size) == 0);
		free_bytes(p);
		if (size > 4096)
			read_byte(p);
	}
}

// Slots are reused after 1 GiB of address space, which is 128 of these blocks.
CASE(reuse_slots) {
	for (int i = 0; i < 300; i++)
		free_bytes(allocate_bytes((5 << 20) + i * 4096));
	run_access("read freed 5242880 1");
}

// This has more live blocks than Linux's default limit on mappings.
CASE(many_blocks) {
	static char *blocks[70000];
	for (int i = 0; i < 70000; i++)
		blocks[i] = allocate_bytes(32);
	CHECK(mmap(NULL, 4096, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
	read_byte(blocks[69999] + 32);
	USE(blocks);
}

int main(int argc, char **argv) {
	const char *case_name = argv[1];
	int found = 0;
	RUN(correct) RUN(leak_through_guarded_blocks) RUN(overrun_within_alignment) RUN(read_after_realloc) RUN(overrun_in_libc)
	RUN(double_free) RUN(count_faults) RUN(in_child) RUN(inherited_block) RUN(close_descriptors) RUN(lock_block)
	RUN(lower_limit) RUN(reuse_slots) RUN(many_blocks) RUN(protect_own_block)
	RUN(protect_inherited_block) RUN(corrupt_inherited_header) RUN(inherited_freed_block)
	if (!found)
		run_access(case_name);
	return 0;
}
