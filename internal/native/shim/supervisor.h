// Communication with the supervisor. Events are queued in a ring buffer in the tables, and
// a request on the supervisor's socket makes it read them immediately. Programs close
// descriptors that they did not open, so the shim connects again for each request.
#pragma once

#include "state.h"

enum { NO_DESCRIPTOR = -1 };

static bool is_trusted_peer(int sock) {
	struct ucred peer;
	socklen_t size = sizeof peer;
	return getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       (peer.uid == 0 || peer.uid == getuid());
}

// call_supervisor sends a request and reports whether a reply came. tables_fd is the
// descriptor of the tables in a registration, and otherwise NO_DESCRIPTOR. It makes raw
// system calls because glibc's wrappers are cancellation points, and malloc must not be one.
COLD bool call_supervisor(int tables_fd) {
	char byte = 0;
	struct iovec data = {&byte, 1};
	struct { struct cmsghdr header; int fd; } rights = {{CMSG_LEN(sizeof tables_fd), SOL_SOCKET, SCM_RIGHTS}, tables_fd};
	struct msghdr message = {
		.msg_iov = &data, .msg_iovlen = 1,
		.msg_control = &rights, .msg_controllen = tables_fd == NO_DESCRIPTOR ? 0 : sizeof rights,
	};
	const struct sockaddr_un *address = &process.supervisor_address;
	long address_size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1);

	int saved_errno = errno;
	long sock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool replied = sock >= 0 &&
		TEMP_FAILURE_RETRY(syscall(SYS_connect, sock, address, address_size)) == 0 && is_trusted_peer(sock) &&
		TEMP_FAILURE_RETRY(syscall(SYS_sendmsg, sock, &message, MSG_NOSIGNAL)) == 1 &&
		TEMP_FAILURE_RETRY(syscall(SYS_read, sock, &byte, 1L)) == 1;
	if (sock >= 0)
		syscall(SYS_close, sock);
	errno = saved_errno;
	return replied;
}

// post_event queues an event. If wait is set, it returns after the supervisor has handled it.
COLD void post_event(struct event event, bool wait) {
	struct header *header = shim.tables;
	if (!header->events || local.holds_queues_lock)
		return;
	event.tid = gettid();
	lock_queues();
	((struct event *)resolve_ref(header->events))[header->event_count % MAX_EVENTS] = event;
	STORE(header->event_count, header->event_count + 1);
	if (wait || header->event_count % MAX_EVENTS == 0)
		call_supervisor(NO_DESCRIPTOR);
	unlock_queues();
}

// stop_for_debugger suspends the process until a debugger or SIGCONT resumes it.
COLD void stop_for_debugger(struct event event) {
	event.kind = STOPPING;
	post_event(event, true);
	raise(SIGSTOP);
}
