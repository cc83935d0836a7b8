// Leaks that stale pointers could hide, and references that a leak search could miss.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "testcase.h"

enum { PAGE = 4096, MIB = 1 << 20, THREAD_COUNT = 4 };

static char **arguments;
static void *volatile globals[200];

static void *map_anonymous(size_t size, int flags) {
	void *p = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
	CHECK(p != MAP_FAILED);
	return p;
}

// leak_through_freed_owner loses a block whose address stays in the freed block that owned it.
static NOINLINE void leak_through_freed_owner(size_t owner_size) {
	void **owner = malloc(owner_size);
	owner[owner_size / sizeof *owner - 1] = malloc(1000); // @recycled
	USE(owner);
	free(owner);
}

// In each round a new block, which is never written, reuses the memory of the owner.
CASE(recycled_memory) {
	size_t size = atol(arguments[2]);
	for (int i = 0; i < 20; i++) {
		leak_through_freed_owner(size);
		globals[i] = malloc(size);
	}
}

// The pointer is in the part that realloc first releases and then adds again.
CASE(recycled_by_realloc) {
	void *payload = malloc(1000); // @recycled_by_realloc
	void **owner = malloc(4000);
	owner[400] = payload;
	USE(owner);
	globals[0] = realloc(owner, 100);
	globals[0] = realloc(globals[0], 4000);
}

// Clearing must not make the unused pages of a block resident.
CASE(untouched_blocks) {
	int fd = open("/proc/self/statm", O_RDONLY);
	for (int i = 0; i < 200; i++)
		globals[i] = malloc(100000);
	char text[100] = "";
	long size_pages, resident_pages;
	CHECK(read(fd, text, sizeof text - 1) > 0 && sscanf(text, "%ld %ld", &size_pages, &resident_pages) == 2);
	CHECK(resident_pages * PAGE < 10 * MIB);
}

static sem_t ready;

static void start_threads(void *(*function)(void *), pthread_attr_t *attributes) {
	for (int i = 0; i < THREAD_COUNT; i++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, attributes, function, NULL) == 0);
	}
}

static void wait_for_threads(int count) {
	while (count--)
		sem_wait(&ready);
}

static pthread_attr_t *new_attributes(void) {
	static pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	if (strcmp(arguments[2], "no_guard") == 0) // the stacks merge into one mapping on any glibc
		pthread_attr_setguardsize(&attributes, 0);
	return &attributes;
}

// The address stays in the stack, far below the frames that are in use afterwards.
static NOINLINE void leak_in_deep_frame(void) {
	void *volatile frame[2000];
	frame[0] = malloc(1000); // @deep_frame
}

static void *leak_then_wait(void *unused) {
	leak_in_deep_frame();
	sem_post(&ready);
	for (;;)
		pause();
}

CASE(idle_threads) {
	start_threads(leak_then_wait, new_attributes());
	wait_for_threads(THREAD_COUNT);
}

static NOINLINE void leak_in_shallow_frame(void) { USE(malloc(1000)); }

// Some builds of exit push rax, which still has the block's address.
CASE(leak_then_exit) {
	leak_in_shallow_frame();
	exit(0);
}

// The frames of the wait reuse the stack that malloc has just used.
static void *leak_then_block(void *unused) {
	static sem_t never_posted;
	static int thread_count;
	int uses_semaphore = __sync_fetch_and_add(&thread_count, 1) % 2;
	leak_in_shallow_frame();
	sem_post(&ready);
	for (;;)
		uses_semaphore ? sem_wait(&never_posted) : sleep(100);
}

// The delay is for the threads to block, which they cannot signal.
CASE(blocked_threads) {
	start_threads(leak_then_block, NULL);
	wait_for_threads(THREAD_COUNT);
	usleep(50000);
}

CASE(idle_threads_on_own_stacks) {
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	for (int i = 0; i < THREAD_COUNT; i++) {
		pthread_attr_setstack(&attributes, i % 2 ? map_anonymous(MIB, MAP_PRIVATE) : malloc(100000), i % 2 ? MIB : 100000);
		CHECK(pthread_create(&thread, &attributes, leak_then_wait, NULL) == 0);
	}
	wait_for_threads(THREAD_COUNT);
}

static sem_t reservation_made;

static void *hold_then_wait(void *unused) {
	sem_wait(&reservation_made);
	void *volatile held = malloc(1000);
	sem_post(&ready);
	for (;;)
		pause();
}

// The reservation is directly below the stacks, where it resembles the guard of one large stack.
CASE(threads_hold_blocks) {
	sem_init(&reservation_made, 0, 0);
	start_threads(hold_then_wait, new_attributes());
	mmap(NULL, 64 * MIB + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < THREAD_COUNT; i++)
		sem_post(&reservation_made);
	wait_for_threads(THREAD_COUNT);
}

static void *return_argument(void *argument) { return argument; }

// The argument and the result remain in the control block of a stack that glibc has cached.
CASE(joined_thread) {
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, return_argument, malloc(1000)) == 0); // @joined_thread
	pthread_join(thread, NULL);
}

static NOINLINE void leak_mapping(int flags) {
	void **p = map_anonymous(MIB, flags);
	*p = malloc(10);
	USE(p);
}

CASE(lost_mappings) {
	for (int i = 0; i < 50; i++)
		leak_mapping(i % 2 ? MAP_PRIVATE : MAP_SHARED);
}

// Small mappings reuse the addresses at which the loader had mapped its cache.
CASE(lost_small_mappings) {
	for (int i = 0; i < 100; i++)
		USE(map_anonymous(PAGE, MAP_PRIVATE));
}

// commit_reservation makes pages 1 to 10 of a reservation accessible, one at a time.
static NOINLINE char *commit_reservation(void) {
	char *reserved = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int page = 1; page <= 10; page++)
		CHECK(mprotect(reserved + PAGE, page * PAGE, PROT_READ | PROT_WRITE) == 0);
	*(void *volatile *)(reserved + PAGE) = malloc(30);
	return reserved;
}

CASE(lost_reservation) { USE(commit_reservation()); }

CASE(referenced_mappings) {
	globals[5] = commit_reservation();
	globals[0] = (char *)map_anonymous(MIB, MAP_PRIVATE) + 5000;

	void **owner = globals[1] = malloc(8);
	*owner = mremap(map_anonymous(PAGE, MAP_PRIVATE), PAGE, MIB, MREMAP_MAYMOVE);

	char *split = globals[2] = map_anonymous(3 * PAGE, MAP_PRIVATE);
	munmap(split + PAGE, PAGE);

	char *reserved = globals[3] = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*(void **)mmap(reserved + 8 * PAGE, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) = malloc(20);

	char *guarded = globals[4] = map_anonymous(4 * PAGE, MAP_PRIVATE);
	mmap(guarded, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	syscall(SYS_munmap, map_anonymous(2 * MIB, MAP_PRIVATE), 2 * MIB);
}

CASE(unusual_roots) {
	free(globals[0] = malloc(1));
	*(void *volatile *)sbrk(PAGE) = malloc(11);

	void *volatile *old_break = sbrk(0);
	CHECK(brk((char *)old_break + PAGE) == 0);
	*old_break = malloc(22);

	int fd = memfd_create("shared", 0);
	CHECK(ftruncate(fd, PAGE) == 0);
	*(void *volatile *)mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) = malloc(33);

	void **inaccessible = globals[0] = map_anonymous(PAGE, MAP_PRIVATE);
	*inaccessible = malloc(44);
	CHECK(mprotect(inaccessible, PAGE, PROT_NONE) == 0);
}

CASE(several_processes) {
	for (int i = 0; i < 3; i++) {
		if (fork() == 0) {
			globals[0] = malloc(100000);
			exit(0);
		}
		wait(NULL);
	}
}

int main(int argc, char **argv) {
	arguments = argv;
	sem_init(&ready, 0, 0);
	const char *case_name = argv[argc > 1];
	int found = 0;
	RUN(recycled_memory) RUN(recycled_by_realloc) RUN(untouched_blocks) RUN(idle_threads) RUN(idle_threads_on_own_stacks)
	RUN(threads_hold_blocks) RUN(joined_thread) RUN(lost_mappings) RUN(referenced_mappings) RUN(unusual_roots)
	RUN(lost_small_mappings) RUN(lost_reservation) RUN(blocked_threads)
	RUN(leak_then_exit) RUN(several_processes)
	return !found;
}
