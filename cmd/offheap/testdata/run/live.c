// Programs that keep running while the tests search them. Each prints "ready", and then
// handles one character of its standard input at a time.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "testcase.h"

enum { PAGE = 4096, BLOCK_COUNT = 1000 };

static void *volatile globals[BLOCK_COUNT];

NOINLINE static void lose_blocks(int count, size_t size) {
	while (count--)
		USE(malloc(size)); // @live.lost
	free(malloc(1));
}

NOINLINE static void overwrite_stack(void) {
	char frame[8192] = {0};
	USE(frame);
}

static void abort_on_signal(int number) { abort(); }

// serve_input fails if it observes a search: as EINTR, as SIGCHLD, or as a child process.
// The character 'l' leaks 10 blocks.
static void serve_input(void) {
	int epoll_fd = epoll_create1(0);
	struct epoll_event event = {EPOLLIN};
	CHECK(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
	for (char input = 0;;) {
		if (input == 'l')
			lose_blocks(10, 77);
		overwrite_stack();
		fprintf(stderr, "ready %d\n", getpid());
		CHECK(epoll_wait(epoll_fd, &event, 1, -1) == 1);
		if (read(STDIN_FILENO, &input, 1) != 1)
			return;
	}
}

CASE(server) {
	signal(SIGCHLD, abort_on_signal);
	lose_blocks(BLOCK_COUNT, 1000);
	for (int i = 0; i < BLOCK_COUNT; i++)
		globals[i] = malloc(2000);
	serve_input();
	CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}

CASE(sandboxed_server) {
	struct sock_filter kill_on_clone[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, kill_on_clone}) == 0);
	server();
}

static void store_in_mapping(int index, int flags, int advice) {
	void **page = globals[index] = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
	CHECK(madvise(page, PAGE, advice) == 0);
	*page = malloc(100);
}

NOINLINE static void store_in_kernel(void) {
	int fds[2];
	timer_t timer;
	CHECK(pipe(fds) == 0);
	CHECK(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, fds[0], &(struct epoll_event){EPOLLIN, {.ptr = malloc(100)}}) == 0);
	CHECK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGALRM, .sigev_value.sival_ptr = malloc(100)}, &timer) == 0);
}

// The only pointers to these blocks are not in a fork's memory.
CASE(uninherited_pointers) {
	store_in_mapping(0, MAP_PRIVATE, MADV_DONTFORK);
	store_in_mapping(1, MAP_PRIVATE, MADV_WIPEONFORK);
	store_in_mapping(2, MAP_SHARED, MADV_NORMAL);
	store_in_kernel();
	lose_blocks(1, 1);
	serve_input();
}

// Each of the next functions keeps moving the only pointer to a block.

static void *swap_in_vector_registers(void *unused) {
	static __attribute__((aligned(16))) void *pair[2];
	pair[0] = malloc(10);
	pair[1] = malloc(10);
	overwrite_stack();
	for (;;)
		__asm__ volatile("movaps %0, %%xmm7; xorps %%xmm6, %%xmm6; movaps %%xmm6, %0; pause; pause; movaps %%xmm7, %0" : "+m"(pair) : : "xmm6", "xmm7");
}

static void *reallocate_list(void *unused) {
	for (void **head = NULL;; usleep(1)) {
		for (int i = 0; i < 20; i++) {
			void **node = malloc(16);
			*node = head;
			head = realloc(node, i % 5 ? 200 : 200000);
		}
		for (void **next; head; head = next) {
			next = *head;
			free(head);
		}
	}
}

static void *send_through_pipe(void *unused) {
	int fds[2];
	CHECK(pipe(fds) == 0);
	for (void *volatile block;; free(block)) {
		block = malloc(30);
		CHECK(write(fds[1], (void *)&block, sizeof block) == sizeof block);
		block = NULL;
		usleep(100);
		CHECK(read(fds[0], (void *)&block, sizeof block) == sizeof block);
	}
}

static void *return_argument(void *argument) { return argument; }

static void *start_threads_and_processes(void *unused) {
	for (;; usleep(1000)) {
		pthread_t thread;
		void *result;
		CHECK(pthread_create(&thread, NULL, return_argument, malloc(40)) == 0 && pthread_join(thread, &result) == 0);
		free(result);
		if (vfork() == 0)
			_exit(0);
		CHECK(wait(NULL) > 0);
	}
}

CASE(busy_threads) {
	void *(*functions[])(void *) = {swap_in_vector_registers, reallocate_list, send_through_pipe, start_threads_and_processes};
	sigset_t signals; // an ignored signal can wake one thread of a tracee, and be delivered to another
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	for (int i = 0; i < 4; i++)
		pthread_create(&(pthread_t){0}, NULL, functions[i], NULL);
	serve_input();
}

enum { INHERITED_FD = 100 };

static void wait_for_snapshot(void) {
	for (struct pollfd input = {STDIN_FILENO, POLLIN}; waitpid(-1, NULL, WNOHANG | __WALL) < 0 && poll(&input, 1, 1) == 0;)
		continue;
}

// This calls exec as soon as its snapshot exists. The lost block lengthens the search.
CASE(exec_during_search) {
	int fds[2];
	CHECK(pipe2(fds, O_CLOEXEC | O_NONBLOCK) == 0 && dup2(fds[0], INHERITED_FD) == INHERITED_FD);
	sigset_t signals; // after an exec, the kernel sends SIGCHLD for any kind of child
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	lose_blocks(5, 50);
	overwrite_stack();
	fprintf(stderr, "ready %d\n", getpid());
	wait_for_snapshot();
	execl("/proc/self/exe", "live", "after_exec", NULL);
}

CASE(after_exec) {
	CHECK(read(INHERITED_FD, &(char){0}, 1) == 0); // the exec has closed the pipe's other end
	serve_input();
}

static volatile sig_atomic_t has_continued;
static void record_continuation(int number) { has_continued = 1; }

CASE(suspended_during_search) {
	signal(SIGCONT, record_continuation);
	lose_blocks(5, 50);
	overwrite_stack();
	fprintf(stderr, "ready %d\n", getpid());
	wait_for_snapshot();
	raise(SIGSTOP);
	CHECK(has_continued && waitpid(-1, NULL, WNOHANG | __WALL) < 0);
}

// A fork copies each mapping, so this one takes milliseconds.
CASE(slow_fork) {
	for (int i = 0; i < 20000; i++)
		*(char *)syscall(SYS_mmap, NULL, PAGE, PROT_READ | PROT_WRITE | i % 2 * PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
	serve_input();
}

// The second connect blocks, because the listener's backlog is full.
static void *connect_with_timeout(void *unused) {
	struct sockaddr_un address = {AF_UNIX};
	socklen_t length = sizeof address;
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);
	CHECK(bind(listener, (void *)&address, sizeof(sa_family_t)) == 0 && listen(listener, 0) == 0);
	CHECK(getsockname(listener, (void *)&address, &length) == 0);
	for (;;) {
		int fd = socket(AF_UNIX, SOCK_STREAM, 0);
		CHECK(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){3600}, sizeof(struct timeval)) == 0);
		CHECK(connect(fd, (void *)&address, length) == 0);
	}
}

CASE(connecting) {
	pthread_create(&(pthread_t){0}, NULL, connect_with_timeout, NULL);
	serve_input();
}

// With no thread in a system call, the fork is injected into running code.
CASE(computing) {
	lose_blocks(5, 50);
	overwrite_stack();
	fprintf(stderr, "ready %d\n", getpid());
	for (unsigned long count = 0, sum = 0;; sum += 3, count++) {
		HIDE(count);
		HIDE(sum);
		CHECK(sum == 3 * count);
	}
}

int main(int argc, char **argv) {
	const char *case_name = argv[argc > 1];
	int found = 0;
	RUN(server) RUN(sandboxed_server) RUN(uninherited_pointers) RUN(busy_threads) RUN(computing)
	RUN(exec_during_search) RUN(after_exec)
	RUN(connecting) RUN(suspended_during_search) RUN(slow_fork)
	return !found;
}
