// Programs whose peak and call counts are known.
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "testcase.h"

enum { MIB = 1 << 20 };

NOINLINE void allocate_temporaries(void) {
	for (int i = 0; i < 500; i++) {
		void *p = malloc(MIB); // @profile.temporaries
		USE(p);
		free(p);
	}
}

NOINLINE void allocate_batch(void) {
	void *blocks[50];
	for (int i = 0; i < 50; i++)
		blocks[i] = malloc(MIB); // @profile.batch
	USE(blocks);
	for (int i = 0; i < 50; i++)
		free(blocks[i]);
}

// The temporaries total far more than the batch, but only the batch is live at the peak.
CASE(batch) {
	allocate_temporaries();
	allocate_batch();
	allocate_temporaries();
	USE(0);
}

CASE(batch_then_exec) {
	allocate_batch();
	execl("/proc/self/exe", "profile", "mapping", NULL);
}

CASE(mapping) {
	char *p = mmap(NULL, 8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // @profile.mapping
	CHECK(munmap(p, 2 * MIB) == 0);
	void *block = malloc(3 * MIB);
	size_t too_large = SIZE_MAX / 2;
	HIDE(too_large);
	CHECK(realloc(block, too_large) == NULL);
	block = realloc(block, 4 * MIB); // @profile.realloc
	USE(block);
	CHECK(munmap(p + 2 * MIB, 6 * MIB) == 0);
	free(block);
}

// Two phases that last long enough to be sampled, of which the second is the lower.
CASE(phases) {
	void *first = malloc(8 * MIB); // @profile.first_phase
	USE(first);
	usleep(20000);
	free(first);
	static void *volatile second;
	second = malloc(2 * MIB); // @profile.second_phase
	usleep(20000);
}

// The random case has more stacks than a thread has counters. Each bit of a path selects a function.
enum { PATH_BITS = 10, PATH_COUNT = 1 << PATH_BITS, SLOT_COUNT = 4096, THREAD_COUNT = 4 };

static void *allocate_by_path(unsigned path, int bit_count, size_t size);

#define DEFINE_BRANCH(name) \
	__attribute__((noipa)) static void *name(unsigned path, int bit_count, size_t size) { \
		void *p = allocate_by_path(path, bit_count, size); \
		USE(p); \
		return p; \
	}
DEFINE_BRANCH(take_zero_branch)
DEFINE_BRANCH(take_one_branch)

static void *allocate_by_path(unsigned path, int bit_count, size_t size) {
	void *p = bit_count == 0 ? malloc(size) : (path & 1 ? take_one_branch : take_zero_branch)(path >> 1, bit_count - 1, size);
	USE(p);
	return p;
}

struct block {
	unsigned path, size;
};
static struct block *slots[SLOT_COUNT];

// replace_blocks frees the blocks of other threads too.
static void *replace_blocks(void *argument) {
	unsigned seed = (uintptr_t)argument;
	for (int i = 0; i < 20000; i++) {
		struct block request = {rand_r(&seed) % PATH_COUNT, sizeof request + rand_r(&seed) % 1000};
		struct block *block = allocate_by_path(request.path, PATH_BITS, request.size);
		*block = request;
		free(__atomic_exchange_n(&slots[rand_r(&seed) % SLOT_COUNT], block, __ATOMIC_ACQ_REL));
	}
	return NULL;
}

static void run_threads(uintptr_t seed) {
	pthread_t threads[THREAD_COUNT];
	for (int i = 0; i < THREAD_COUNT; i++)
		CHECK(pthread_create(&threads[i], NULL, replace_blocks, (void *)(seed + i)) == 0);
	for (int i = 0; i < THREAD_COUNT; i++)
		pthread_join(threads[i], NULL);
}

// random_paths prints the bytes that each path has live at the peak.
CASE(random_paths) {
	static long bytes_by_path[PATH_COUNT];
	run_threads(1);
	for (int i = 0; i < SLOT_COUNT; i++)
		if (slots[i])
			bytes_by_path[slots[i]->path] += slots[i]->size;
	allocate_batch();
	run_threads(100);
	for (int path = 0; path < PATH_COUNT; path++)
		printf("%ld\n", bytes_by_path[path]);
}

int main(int argc, char **argv) {
	const char *case_name = argv[1];
	int found = 0;
	RUN(batch) RUN(batch_then_exec) RUN(mapping) RUN(phases) RUN(random_paths)
	return !found;
}
