// Programs that block in system calls, and fail if a call returns early without a signal handler.
#define _GNU_SOURCE
#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "testcase.h"

enum { SIZE = 2 << 20, CHUNK_COUNT = 32, CHUNK_SIZE = SIZE / CHUNK_COUNT, TIMEOUT_MS = 30 };
enum transfer { WRITE, WRITEV, SEND, SENDMSG, RECV, RECVMSG, TRANSFER_COUNT };

static unsigned sent[SIZE / sizeof(unsigned)];

struct stream {
	enum transfer transfer;
	int fds[2];
	pthread_t thread;
	char received[SIZE];
};

static void *transfer_in_one_call(void *argument) {
	struct stream *stream = argument;
	char *buffer = stream->transfer < RECV ? (char *)sent : stream->received;
	struct iovec vectors[] = {{buffer, 1}, {NULL, 0}, {buffer + 1, SIZE / 2}, {buffer + 1 + SIZE / 2, SIZE / 2 - 1}};
	struct msghdr message = {.msg_iov = vectors, .msg_iovlen = 4};
	switch (stream->transfer) {
	case WRITE: CHECK(write(stream->fds[1], buffer, SIZE) == SIZE); break;
	case WRITEV: CHECK(writev(stream->fds[1], vectors, 4) == SIZE); break;
	case SEND: CHECK(send(stream->fds[1], buffer, SIZE, 0) == SIZE); break;
	case SENDMSG: CHECK(sendmsg(stream->fds[1], &message, 0) == SIZE); break;
	case RECV: CHECK(recv(stream->fds[0], buffer, SIZE, MSG_WAITALL) == SIZE); break;
	case RECVMSG: CHECK(recvmsg(stream->fds[0], &message, MSG_WAITALL) == SIZE); break;
	}
	return NULL;
}

static void start_stream(struct stream *stream, enum transfer transfer) {
	for (size_t i = 0; i < SIZE / sizeof *sent; i++)
		sent[i] = i;
	stream->transfer = transfer;
	CHECK((transfer <= WRITEV ? pipe(stream->fds) : socketpair(AF_UNIX, SOCK_STREAM, 0, stream->fds)) == 0);
	pthread_create(&stream->thread, NULL, transfer_in_one_call, stream);
}

// serve_chunks is the other end of the stream. It sends sig, or 0, to the blocked thread before each chunk.
static void serve_chunks(struct stream *stream, int first, int end, int sig) {
	for (size_t offset = first * CHUNK_SIZE; offset < end * CHUNK_SIZE; usleep(100)) {
		size_t size = CHUNK_SIZE - offset % CHUNK_SIZE;
		pthread_kill(stream->thread, sig);
		ssize_t count = stream->transfer < RECV ? read(stream->fds[0], stream->received + offset, size) : write(stream->fds[1], (char *)sent + offset, size);
		CHECK(count > 0);
		offset += count;
	}
	if (end == CHUNK_COUNT)
		CHECK(pthread_join(stream->thread, NULL) == 0 && memcmp(stream->received, sent, SIZE) == 0);
}

static struct stream streams[TRANSFER_COUNT];

CASE(transfers_during_signals) {
	signal(SIGUSR1, SIG_IGN);
	for (int i = 0; i < TRANSFER_COUNT; i++) {
		start_stream(&streams[i], i);
		serve_chunks(&streams[i], 0, CHUNK_COUNT, i % 2 ? SIGCHLD : SIGUSR1);
	}
}

CASE(transfers_during_searches) {
	for (int i = 0; i < TRANSFER_COUNT; i++) {
		start_stream(&streams[i], i);
		serve_chunks(&streams[i], 0, 1, 0);
	}
	fprintf(stderr, "ready %d\n", getpid());
	getchar();
	for (int i = 0; i < TRANSFER_COUNT; i++)
		serve_chunks(&streams[i], 1, CHUNK_COUNT, 0);
}

// Its only thread is in a write, until its child has read the standard input.
CASE(single_transfer) {
	int fds[2];
	CHECK(pipe(fds) == 0);
	if (fork() == 0) {
		close(fds[1]);
		CHECK(read(fds[0], sent, 1) == 1);
		fprintf(stderr, "ready %d\n", getppid());
		getchar();
		while (read(fds[0], sent, SIZE) > 0)
			continue;
		_exit(0);
	}
	CHECK(write(fds[1], sent, SIZE) == SIZE);
	close(fds[1]);
	CHECK(wait(NULL) > 0 && waitpid(-1, NULL, WNOHANG | __WALL) < 0);
}

static void *read_and_close(void *fd) {
	CHECK(read(*(int *)fd, &(char){0}, 1) == 1 && close(*(int *)fd) == 0);
	return NULL;
}

CASE(broken_pipe) {
	static int fds[2];
	signal(SIGPIPE, SIG_IGN);
	CHECK(pipe(fds) == 0);
	pthread_create(&(pthread_t){0}, NULL, read_and_close, &fds[0]);
	ssize_t count = write(fds[1], sent, SIZE);
	CHECK(count > 0 && count < SIZE && write(fds[1], sent, 1) < 0 && errno == EPIPE);
}

static volatile int repeated_signal = SIGCHLD;

static void *send_signals(void *thread) {
	for (;; usleep(500))
		pthread_kill((pthread_t)thread, repeated_signal);
}

static void start_signals(void) { pthread_create(&(pthread_t){0}, NULL, send_signals, (void *)pthread_self()); }

static long read_clock_ms(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// The signals are more frequent than the timeouts, which must still expire, and not early.
CASE(timeouts_during_signals) {
	int fds[2], epoll_fd = epoll_create1(0);
	struct timespec timeout = {0, TIMEOUT_MS * 1000000};
	sigset_t no_signals;
	sigemptyset(&no_signals);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
	CHECK(setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, TIMEOUT_MS * 1000}, sizeof(struct timeval)) == 0);
	start_signals();
	long start_ms = read_clock_ms();
	CHECK(epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, TIMEOUT_MS) == 0);
	CHECK(epoll_pwait2(epoll_fd, &(struct epoll_event){0}, 1, &timeout, &no_signals) == 0);
	CHECK(sigtimedwait(&no_signals, NULL, &timeout) < 0 && errno == EAGAIN);
	CHECK(read(fds[0], sent, 1) < 0 && errno == EAGAIN);
	CHECK(write(fds[1], sent, 1) == 1 && recv(fds[0], sent, 2, MSG_WAITALL) == 1);
	CHECK(read_clock_ms() - start_ms >= 4 * TIMEOUT_MS);
}

static void *shut_down_later(void *fd) {
	for (int queued = 0; queued == 0; usleep(20000))
		CHECK(ioctl(*(int *)fd, TIOCOUTQ, &queued) == 0);
	CHECK(shutdown(*(int *)fd, SHUT_WR) == 0);
	return NULL;
}

// A write to a socket that has sent some bytes returns their count, and raises no SIGPIPE.
CASE(shutdown_during_write) {
	static int fds[2];
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 && getsockname(listener, (void *)&address, &size) == 0);
	fds[1] = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)) == 0 && connect(fds[1], (void *)&address, size) == 0);
	start_signals();
	pthread_create(&(pthread_t){0}, NULL, shut_down_later, &fds[1]);
	ssize_t count = write(fds[1], sent, SIZE);
	CHECK(count > 0 && count < SIZE);
}

static void handle_signal(int number) {}

static void *switch_to_handled_signal(void *unused) {
	usleep(20000);
	repeated_signal = SIGUSR1;
	return NULL;
}

// A signal with a handler must still end a call that has been restarted.
CASE(handled_signals) {
	int fds[2];
	signal(SIGUSR1, handle_signal);
	CHECK(pipe(fds) == 0);
	start_signals();
	pthread_create(&(pthread_t){0}, NULL, switch_to_handled_signal, NULL);
	ssize_t count = write(fds[1], sent, SIZE);
	CHECK(repeated_signal == SIGUSR1 && count == read(fds[0], sent, SIZE));
	CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1) < 0 && errno == EINTR);
}

// The child is in a restarted write when the command ends. Its standard output is a pipe.
CASE(outliving_transfer) {
	if (fork() > 0)
		return;
	start_signals();
	for (ssize_t offset = 0, count; offset < SIZE; offset += count)
		CHECK((count = write(STDOUT_FILENO, (char *)sent + offset, SIZE - offset)) > 0);
}

int main(int argc, char **argv) {
	const char *case_name = argv[argc > 1];
	int found = 0;
	RUN(transfers_during_signals) RUN(transfers_during_searches) RUN(single_transfer)
	RUN(timeouts_during_signals) RUN(handled_signals) RUN(broken_pipe) RUN(shutdown_during_write) RUN(outliving_transfer)
	return !found;
}
