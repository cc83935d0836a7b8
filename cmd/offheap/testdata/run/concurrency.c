// Programs that use threads, forks, signals and limits in ways that could break the shim. Some
// then have one bug, which must still be detected.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults.h"

enum { PAGE = 4096 };

static void *map_anonymous(size_t size) { return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

static pthread_t start_thread(void *(*f)(void *)) {
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, f, NULL) == 0);
	return thread;
}

static void run_in_child(void (*f)(void)) {
	int status;
	if (fork() == 0)
		f(), exit(0);
	CHECK(wait(&status) > 0 && status == 0);
}

static void *allocate_and_free(void *unused) {
	for (int i = 0; i < 2000; i++) {
		void *p = malloc(i);
		USE(p);
		free(p);
	}
	return unused;
}

// The raw system call occupies the addresses of the parent's tables.
static void allocate_and_free_on_three_threads(void) {
	syscall(SYS_mmap, NULL, 1L << 30, (long)PROT_NONE, (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
	pthread_t a = start_thread(allocate_and_free), b = start_thread(allocate_and_free);
	if (getenv("ALLOCATE_CONCURRENTLY"))
		allocate_and_free(NULL);
	pthread_join(a, NULL);
	pthread_join(b, NULL);
	allocate_and_free(NULL);
}

// A child's threads reuse the parent's stacks, so creating them allocates nothing.
CASE(threads_after_fork) {
	allocate_and_free_on_three_threads();
	run_in_child(allocate_and_free_on_three_threads);
	setenv("ALLOCATE_CONCURRENTLY", "1", 1);
	for (int i = 0; i < 10; i++)
		run_in_child(allocate_and_free_on_three_threads);
}

static void vfork_then_overrun(void) {
	if (vfork() == 0)
		allocate_and_free(NULL), _exit(0);
	wait(NULL);
	overrun();
}

// The first allocation in a child's memory is by its own vfork child, as in a shell.
CASE(vfork_after_fork) { run_in_child(vfork_then_overrun); }

static void overrun_in_sandbox(void) {
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
	overrun();
}

CASE(sandbox_after_fork) { run_in_child(overrun_in_sandbox); }

// The unwind table of this function puts its caller above the top of the new stack.
CASE(switched_stack) {
	char frame[200], *top = (char *)map_anonymous(17 * PAGE) + 16 * PAGE;
	CHECK(mprotect(top, PAGE, PROT_NONE) == 0);
	USE(frame);
	void *(*f)(void *) = allocate_and_free;
	__asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp" : "+D"(top), "+S"(f) :
	                 : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "memory");
}

static sem_t stopped, resumed;
static void suspend_thread(int sig) { sem_post(&stopped), sem_wait(&resumed); }

static void *map_forever(void *unused) {
	for (;;)
		munmap(map_anonymous(PAGE), PAGE);
}

// A collector such as Boehm's suspends other threads by a signal, and then maps memory.
CASE(stop_the_world) {
	alarm(60);
	sem_init(&stopped, 0, 0), sem_init(&resumed, 0, 0);
	signal(SIGUSR1, suspend_thread);
	static void *volatile mappings[5000]; // so that each update of the regions is slow
	for (int i = 0; i < 5000; i++)
		mappings[i] = map_anonymous(PAGE);
	pthread_t thread = start_thread(map_forever);
	for (int i = 0; i < 300; i++) {
		usleep(20);
		pthread_kill(thread, SIGUSR1);
		sem_wait(&stopped);
		munmap(map_anonymous(PAGE), PAGE);
		sem_post(&resumed);
	}
}

// Where it is allowed, a real-time thread shares one processor with an ordinary one.
CASE(real_time) {
	cpu_set_t one_cpu = {0};
	CPU_SET(sched_getcpu(), &one_cpu);
	CHECK(sched_setaffinity(0, sizeof one_cpu, &one_cpu) == 0);
	start_thread(map_forever);
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1});
	CHECK(setrlimit(RLIMIT_RTTIME, &(struct rlimit){200000, 200000}) == 0);
	for (int i = 0; i < 300; i++) {
		usleep(50);
		munmap(map_anonymous(PAGE), PAGE);
	}
}

CASE(limited_address_space) {
	CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){2ul << 30, 2ul << 30}) == 0);
	void *p = malloc(100 << 20);
	USE(p);
	CHECK(p);
	free(p);
}

static void **volatile table;

static void *resize_forever(void *unused) {
	for (size_t i = 0;; i++) {
		void *blocker = malloc(2000);
		USE(blocker);
		table = realloc(table, i % 2 ? 120000 : 60000);
		free(blocker);
	}
}

CASE(exit_during_realloc) {
	table = calloc(60000, 1);
	for (int i = 0; i < 7000; i++)
		table[i] = malloc(8);
	start_thread(resize_forever);
	usleep(5000);
}

static __thread void *volatile per_thread;

static void *fill_per_thread(void *unused) {
	per_thread = malloc(300); // @ended_thread
	return unused;
}

CASE(ended_thread) { pthread_join(start_thread(fill_per_thread), NULL); }

// The child outlives the supervisor and its own parent, which are killed together.
CASE(orphan) {
	if (fork() != 0)
		pause();
	allocate_and_free(NULL);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	double_free();
	run_in_child(allocate_and_free_on_three_threads);
	puts("done");
}

int main(int argc, char **argv) {
	const char *case_name = argv[argc > 1];
	int found = 0;
	RUN(threads_after_fork) RUN(vfork_after_fork) RUN(sandbox_after_fork) RUN(switched_stack) RUN(stop_the_world)
	RUN(real_time) RUN(limited_address_space) RUN(exit_during_realloc) RUN(ended_thread) RUN(orphan)
	return !found;
}
