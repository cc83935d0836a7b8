#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults.h"

static char **arguments;
static void *volatile global;
static __thread void *volatile per_thread;

static void *hold_blocks(void *ready) {
	void *volatile on_stack = malloc(1);
	per_thread = malloc(2);
	pthread_barrier_wait(ready);
	pause();
	return on_stack;
}

// Every form of allocation, and every kind of root.
CASE(correct) {
	volatile size_t huge = SIZE_MAX - 4;
	void *p[8] = {malloc(0), calloc(3, 7), realloc(NULL, 5), memalign(256, 9), aligned_alloc(64, 128), valloc(1), pvalloc(1)};
	CHECK(posix_memalign(&p[7], 1024, 3) == 0 && posix_memalign((void **)&global, 3, 1) == EINVAL);
	CHECK((uintptr_t)p[3] % 256 == 0 && (uintptr_t)p[5] % 4096 == 0 && (uintptr_t)p[7] % 1024 == 0);
	USE(p);
	CHECK(((char *)p[1])[20] == 0 && malloc_usable_size(p[6]) >= 4096);
	CHECK(!(global = malloc(huge)) && errno == ENOMEM && !(global = calloc(huge, 2)));
	CHECK(!(global = realloc(p[2], huge)) && !(global = realloc(p[2], huge >> 18)));
	for (int i = 0; i < 8; i++) {
		memset(p[i], 1, malloc_usable_size(p[i]));
		USE(p[i]);
		free(reallocarray(p[i], 1000, 300));
	}

	static void **volatile mapped;
	mapped = mmap(NULL, 3 << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	munmap(mapped + 512, 4096);
	void **large = mapped[0] = malloc(8 << 20);
	large[900000] = (char *)malloc(50) + 49;
	global = malloc(0);
	per_thread = strdup("text");

	static pthread_barrier_t ready;
	pthread_t thread;
	pthread_barrier_init(&ready, NULL, 2);
	pthread_create(&thread, NULL, hold_blocks, &ready);
	pthread_barrier_wait(&ready);
}

// Enough blocks for a parallel search, in one cycle that has one direct leak.
CASE(ring) {
	void **first = malloc(8), **last = first;
	for (int i = 1; i < 100000; i++)
		last = *last = malloc(8);
	*last = first;
	USE(first);
}

CASE(exit_holding) {
	void *volatile held = malloc(5);
	USE(&held);
	exit(0);
}

// The block's only pointer is in a callee-saved register.
CASE(exit_holding_register) {
	register void *held __asm__("rbx") = malloc(5);
	HIDE(held);
	exit(0);
}

CASE(list) {
	void **head = NULL, **a = malloc(40), **b = malloc(40);
	for (int i = 0; i < 10; i++) {
		void **node = malloc(16);
		*node = head;
		head = node;
		USE(head);
	}
	*a = b, *b = a;
	USE(a);
}

static inline __attribute__((always_inline)) void *allocate_inlined(void) {
	return malloc(7); // @allocate_inlined
}

// A frame of variable size, and one that realigns the stack, need other unwinding rules.
static NOINLINE void allocate_in_realigned_frame(int n) {
	char aligned[64] __attribute__((aligned(64)));
	USE(aligned);
	USE(alloca(n));
	USE(allocate_inlined()); // @allocate_in_realigned_frame
}

static int compare_and_allocate(const void *a, const void *b) {
	int n = 10;
	HIDE(n);
	USE(alloca(n));
	allocate_in_realigned_frame(n); // @compare
	USE(0);
	return a > b;
}

CASE(frames) {
	int two[] = {1, 2};
	qsort(two, 2, sizeof *two, compare_and_allocate); // @frames
	USE(two);
}

// Two callers at one depth reach malloc through the same instruction.
static NOINLINE void call_malloc(int n) { USE(malloc(n)); }
CASE(left) { call_malloc(1); USE(0); }
CASE(right) { call_malloc(1000); USE(0); }
CASE(two_callers) {
	for (int i = 0; i < 100; i++)
		left(), right();
}

static void *run_leak(void *unused) {
	leak();
	return unused;
}

CASE(threads) {
	pthread_t ids[4];
	for (int i = 0; i < 4; i++)
		pthread_create(&ids[i], NULL, run_leak, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(ids[i], NULL);
}

// The second plugin is loaded where the first was.
CASE(plugins) {
	for (char **path = arguments + 2; *path; path++) {
		void *plugin = dlopen(*path, RTLD_NOW);
		CHECK(plugin);
		((void (*)(void))dlsym(plugin, "entry"))();
		dlclose(plugin);
	}
}

CASE(forks) {
	void **inherited = malloc(8), *freed_in_both = malloc(8);
	USE(freed_in_both);
	if (fork() == 0) {
		free(freed_in_both);
		*inherited = malloc(77);
		USE(inherited);
		run_leak(NULL);
		USE(memset(alloca(1 << 16), 0, 1 << 16));
		exit(0);
	}
	wait(NULL);
	free(freed_in_both);
	free(inherited);
}

static void *allocate_forever(void *unused) {
	for (;;) {
		void *p = malloc(30);
		USE(p);
		free(p);
	}
	return unused;
}

static void *exec_leak(void *unused) {
	execl(arguments[0], arguments[0], "leak", NULL);
	return unused;
}

// A thread that is not the first execs while another allocates, after many forks.
CASE(execs) {
	pthread_t thread;
	USE(malloc(999));
	pthread_create(&thread, NULL, allocate_forever, NULL);
	for (int i = 0; i < 20; i++) {
		if (fork() == 0)
			free(strdup(arguments[0])), _exit(0);
		wait(NULL);
	}
	pthread_create(&thread, NULL, exec_leak, NULL);
	pause();
}

static void leak_then_kill(int sig) {
	pthread_t thread;
	pthread_create(&thread, NULL, allocate_forever, NULL);
	pthread_create(&thread, NULL, run_leak, NULL);
	pthread_join(thread, NULL);
	kill(getpid(), sig);
	pause();
}
CASE(crash) { leak_then_kill(SIGSEGV); }
CASE(killed) { leak_then_kill(SIGKILL); }

// It holds 64 MiB in small blocks, and 1 MiB from mmap, until its input ends.
CASE(serve) {
	for (int i = 0; i < 1 << 18; i++) {
		void **node = malloc(256); // @serve
		*node = global;
		global = node;
	}
	per_thread = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // @serve.mmap
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
}

CASE(fills) {
	unsigned char *p = malloc(64), *copy = p;
	HIDE(copy);
	printf("%x", copy[40]);
	free(p);
	USE(0);
	printf(" %x\n", copy[40]);
}

// The C library has free_sized since glibc 2.43.
void free_sized(void *, size_t) __attribute__((weak));

CASE(wrong_free_size) {
	free_sized(malloc(30), 30);
	free_sized(malloc(40), 41); // @wrong_free_size
	USE(0);
}

static void leak_in_handler(int sig) { USE(malloc(sig)); }

CASE(in_signal_handler) {
	signal(SIGUSR1, leak_in_handler);
	raise(SIGUSR1); // @in_signal_handler
	USE(0);
}

// It runs a shell command after each step, to change the plugin's file.
CASE(changed_plugin) {
	char *path = arguments[2], *after_load = arguments[3], *after_call = arguments[4], *after_unload = arguments[5];
	void *plugin = dlopen(path, RTLD_NOW);
	CHECK(plugin && system(after_load) == 0 && chdir("/") == 0);
	((void (*)(void))dlsym(plugin, "entry"))();
	CHECK(system(after_call) == 0 && dlclose(plugin) == 0 && system(after_unload) == 0);
}

CASE(repeat) {
	for (int i = 0; i < 40000; i++)
		overrun();
}

int main(int argc, char **argv) {
	arguments = argv;
	const char *case_name = argv[argc > 1];
	int found = run_fault(case_name);
	RUN(correct) RUN(exit_holding) RUN(list) RUN(ring) RUN(frames) RUN(two_callers) RUN(threads) RUN(plugins)
	RUN(forks) RUN(execs) RUN(crash) RUN(killed) RUN(serve) RUN(fills) RUN(repeat)
	RUN(wrong_free_size) RUN(in_signal_handler) RUN(changed_plugin) RUN(exit_holding_register)
	return !found;
}
