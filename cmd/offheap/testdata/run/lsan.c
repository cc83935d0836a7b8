// A program that uses LeakSanitizer's interface. In each case, only a block of 1 byte is a leak.
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include "testcase.h"

#define WEAK __attribute__((weak))
WEAK void __lsan_disable(void), __lsan_enable(void), __lsan_ignore_object(const void *), __lsan_do_leak_check(void);
WEAK void __lsan_register_root_region(const void *, size_t), __lsan_unregister_root_region(const void *, size_t);
WEAK int __lsan_do_recoverable_leak_check(void);

static int is_turned_off;
int __lsan_is_turned_off(void) { return is_turned_off; }
const char *__lsan_default_suppressions(void) { return "# a comment\nleak:^suppressed_by_default$\n"; }

// leak_block overwrites the stack that its allocation used, so that no stale pointer remains.
static NOINLINE void leak_block(size_t size) {
	USE(malloc(size));
	char frame[4096] = "";
	USE(frame);
}

CASE(suppressed_by_default) { leak_block(11); USE(0); }

CASE(ignored) {
	void **owner = malloc(22);
	*owner = malloc(33);
	__lsan_ignore_object(owner);
	__lsan_ignore_object((char *)malloc(100 << 20) + (99 << 20));
	__lsan_ignore_object(&owner);
	leak_block(1);
}

CASE(disabled) {
	__lsan_disable();
	__lsan_disable();
	__lsan_enable();
	leak_block(44);
	__lsan_enable();
	leak_block(1);
}

CASE(root_regions) {
	for (int size = 1; size <= 2; size++) {
		void **region = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		*region = malloc(size);
		__lsan_register_root_region(region, 4096);
		if (size == 1)
			__lsan_unregister_root_region(region, 4096);
	}
}

// The size is corrupt: it extends past the end of the address space.
CASE(oversized_root_region) {
	void **region = mmap((void *)(1ul << 32), 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*region = malloc(1);
	__lsan_register_root_region(region, 1ul << 50);
}

CASE(turned_off) {
	leak_block(55);
	is_turned_off = 1;
}

static sem_t ready;

static void *hold_block(void *unused) {
	void *volatile held = malloc(66);
	sem_post(&ready);
	for (;;)
		pause();
}

CASE(recoverable_check) {
	pthread_t thread;
	sem_init(&ready, 0, 0);
	pthread_create(&thread, NULL, hold_block, NULL);
	sem_wait(&ready);
	void *held = malloc(77);
	CHECK(__lsan_do_recoverable_leak_check() == 0);
	leak_block(1);
	CHECK(__lsan_do_recoverable_leak_check() == 1);
	USE(held);
	free(held);
}

CASE(final_check_passes) {
	__lsan_do_leak_check();
	leak_block(88);
}

CASE(final_check_fails) {
	leak_block(1);
	__lsan_do_leak_check();
	CHECK(!"the process exits");
}

int main(int argc, char **argv) {
	const char *case_name = argv[argc > 1];
	int found = 0;
	RUN(suppressed_by_default) RUN(ignored) RUN(disabled) RUN(root_regions) RUN(oversized_root_region) RUN(turned_off)
	RUN(recoverable_check) RUN(final_check_passes) RUN(final_check_fails)
	return !found;
}
