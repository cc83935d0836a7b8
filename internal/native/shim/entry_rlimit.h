// The calls by which a program lowers its own RLIMIT_AS. The tables' reservation counts
// against that limit, so it is shrunk to fit. The guard range cannot be, so the limit is raised.
#pragma once

#include "start.h"

static void shrink_tables(void) {
	lock_tables();
	u64 size = get_tables_size();
	if (size < shim.writable_bytes)
		size = shim.writable_bytes;
	if (size < shim.mapped_bytes) {
		syscall(SYS_munmap, (char *)shim.tables + size, shim.mapped_bytes - size);
		shim.mapped_bytes = size;
	}
	unlock_tables();
}

INLINE rlim_t add_guard_range(rlim_t limit) { return limit + MIN(guard_range.size, RLIM_INFINITY - limit); }

// raise_limit does not raise the hard limit above its current value, which needs privileges.
static struct rlimit raise_limit(struct rlimit limit) {
	struct rlimit current;
	if (getrlimit(RLIMIT_AS, &current) != 0 || limit.rlim_cur > limit.rlim_max || limit.rlim_max > current.rlim_max)
		return limit;
	return (struct rlimit){MIN(add_guard_range(limit.rlim_cur), current.rlim_max), MIN(add_guard_range(limit.rlim_max), current.rlim_max)};
}

static int set_limit(pid_t pid, long resource, const void *limit, void *old_limit) {
	struct rlimit raised;
	if (limit && resource == RLIMIT_AS && guard_range.size && (pid == 0 || pid == getpid())) {
		raised = raise_limit(*(const struct rlimit *)limit);
		limit = &raised;
	}
	int result = syscall(SYS_prlimit64, (long)pid, resource, limit, old_limit);
	if (result == 0 && limit && resource == RLIMIT_AS && is_tracking())
		shrink_tables();
	return result;
}

EXPORT int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit) { return set_limit(0, resource, limit, NULL); }
EXPORT int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limit) { return set_limit(0, resource, limit, NULL); }

EXPORT int prlimit(pid_t pid, __rlimit_resource_t resource, const struct rlimit *limit, struct rlimit *old_limit) {
	return set_limit(pid, resource, limit, old_limit);
}

EXPORT int prlimit64(pid_t pid, __rlimit_resource_t resource, const struct rlimit64 *limit, struct rlimit64 *old_limit) {
	return set_limit(pid, resource, limit, old_limit);
}
