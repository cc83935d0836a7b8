// Programs that crash, and one that recovers from a signal.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "testcase.h"

CASE(invalid_write) {
	int *p = (int *)0x10;
	HIDE(p);
	*p = 1; // @invalid_write
}

CASE(invalid_call) {
	void (*function)(void) = (void *)0x20;
	HIDE(function);
	function(); // @invalid_call
	USE(0);
}

CASE(stack_overflow) {
	char frame[100];
	USE(frame);
	stack_overflow();
	USE(frame);
}

// The write after free corrupts glibc's free list, and the second malloc aborts.
CASE(corrupt_free_list) {
	long *first = malloc(32), *second = malloc(32), *stale = second;
	HIDE(stale);
	USE(first);
	free(first);
	free(second);
	*(volatile long *)stale ^= 1;
	USE(malloc(32));
	USE(malloc(32)); // @corrupt_free_list
}

static void *run_invalid_write(void *unused) {
	invalid_write();
	USE(0);
	return unused;
}

CASE(in_thread) {
	pthread_t thread;
	pthread_create(&thread, NULL, run_invalid_write, NULL);
	pause();
}

static void raise_again(int sig) { signal(sig, SIG_DFL), raise(sig); }
static void exit_with_failure(int sig) { _exit(3); }
static void call_abort(int sig) { abort(); }

static sigjmp_buf recovery;
static void recover_from_signal(int sig) { siglongjmp(recovery, 1); }

CASE(handler_raises) { signal(SIGSEGV, raise_again), run_invalid_write(NULL); }
CASE(handler_exits) { signal(SIGSEGV, exit_with_failure), run_invalid_write(NULL); }
CASE(handler_aborts) { signal(SIGSEGV, call_abort), run_invalid_write(NULL); }

CASE(handler_recovers) {
	signal(SIGSEGV, recover_from_signal);
	if (sigsetjmp(recovery, 1) == 0)
		invalid_write();
	exit(3);
}

int main(int argc, char **argv) {
	const char *case_name = argv[argc > 1];
	int found = 0;
	RUN(invalid_write) RUN(invalid_call) RUN(stack_overflow) RUN(corrupt_free_list) RUN(in_thread)
	RUN(handler_raises) RUN(handler_exits) RUN(handler_aborts) RUN(handler_recovers)
	return !found;
}
