// A range of pages under a userfaultfd. An access to a page that is not mapped raises SIGBUS, so
// moving a page protects its old address and unprotects its new one in one system call. That costs
// a third as much as guard regions, with which the kernel frees one page and allocates another.
#pragma once

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#include "state.h"

#ifndef UFFDIO_MOVE // Linux 6.8
struct uffdio_move { u64 dst, src, len, mode; i64 move; };
#define UFFDIO_MOVE _IOWR(UFFDIO, 5, struct uffdio_move)
#define UFFDIO_MOVE_MODE_DONTWAKE 1
#define UFFD_FEATURE_MOVE (1 << 16)
#endif

#ifndef MADV_DONTNEED_LOCKED // glibc 2.36
enum { MADV_DONTNEED_LOCKED = 24 };
#endif

// The descriptor's number is high, since programs expect open to return the lowest descriptor numbers.
enum { MIN_USERFAULT_DESCRIPTOR = 1000 };

// The child of a fork inherits these, but must open its own descriptor: see shim.userfault.
static struct {
	struct uffdio_range range; // empty if it is not used
	bool has_failed;           // it could not be opened again, so the range is ordinary memory
} userfault;

// create_userfault_descriptor returns 0 on failure.
static int create_userfault_descriptor(void) {
	long fd = syscall(SYS_userfaultfd, (long)(O_CLOEXEC | UFFD_USER_MODE_ONLY));
	if (fd < 0)
		return 0;
	struct uffdio_api api = {.api = UFFD_API, .features = UFFD_FEATURE_SIGBUS | UFFD_FEATURE_MOVE};
	struct uffdio_register registration = {.range = userfault.range, .mode = UFFDIO_REGISTER_MODE_MISSING};
	bool is_registered = syscall(SYS_ioctl, fd, UFFDIO_API, &api) == 0 && syscall(SYS_ioctl, fd, UFFDIO_REGISTER, &registration) == 0;
	int duplicate = is_registered ? syscall(SYS_fcntl, fd, (long)F_DUPFD_CLOEXEC, (long)MIN_USERFAULT_DESCRIPTOR) : 0;
	syscall(SYS_close, fd);
	return MAX(duplicate, 0);
}

INLINE bool try_userfault_request(u64 request, void *argument) {
	long fd = LOAD(shim.userfault.fd);
	return fd && syscall(SYS_ioctl, fd, request, argument) == 0;
}

// ensure_userfault opens a descriptor if the process has none, or if the program has closed it.
COLD bool ensure_userfault(void) {
	acquire_spin_lock(&shim.userfault.lock);
	if (!userfault.has_failed && !try_userfault_request(UFFDIO_WAKE, &userfault.range)) {
		STORE(shim.userfault.fd, create_userfault_descriptor());
		STORE(userfault.has_failed, !shim.userfault.fd);
	}
	__atomic_clear(&shim.userfault.lock, __ATOMIC_RELEASE);
	return !userfault.has_failed;
}

static bool make_userfault_request(u64 request, void *argument) {
	return LIKELY(try_userfault_request(request, argument)) || (ensure_userfault() && try_userfault_request(request, argument));
}

static bool unmap_page(u64 address) { return madvise((void *)address, PAGE_BYTES, MADV_DONTNEED_LOCKED) == 0; }

static bool map_zeroed_page(u64 address) {
	static u8 zero_page[PAGE_BYTES];
	struct uffdio_copy copy = {.dst = address, .src = (u64)zero_page, .len = PAGE_BYTES, .mode = UFFDIO_COPY_MODE_DONTWAKE};
	return make_userfault_request(UFFDIO_COPY, &copy);
}

// move_page fails if the page is pinned, or shared with another process.
static bool move_page(u64 source, u64 destination) {
	struct uffdio_move move = {.dst = destination, .src = source, .len = PAGE_BYTES, .mode = UFFDIO_MOVE_MODE_DONTWAKE};
	return make_userfault_request(UFFDIO_MOVE, &move);
}
