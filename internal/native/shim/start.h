// Initialization. It runs inside the first intercepted call, because the loader and other
// libraries allocate before the shim's constructors run.
#pragma once

#include "checks.h"
#include "modules.h"
#include "operators.h"
#include "routing.h"

enum { DEFAULT_SAMPLE_RATE = 512 << 10, DEFAULT_DEPTH = 64 };

extern void *__libc_stack_end;

// Package ctracktest defines this symbol, so that a test tracks every block from the start.
extern const char offheap_every_block __attribute__((weak));

// read_supervisor_address reads the initial environment, since environ may not be set yet.
static void read_supervisor_address(void) {
	static const char prefix[] = "OFFHEAP_SUPERVISOR=";
	struct sockaddr_un *address = &process.supervisor_address;
	long *argc = __libc_stack_end;
	address->sun_family = AF_UNIX;
	for (char **env = (char **)(argc + 1) + *argc + 1; *env; env++)
		if (strncmp(*env, prefix, sizeof prefix - 1) == 0)
			strncpy(address->sun_path + 1, *env + sizeof prefix - 1, sizeof address->sun_path - 2);
}

// read_thread_layout reads the descriptors that glibc exports for debuggers. The layout
// stays zero if one is missing.
static void read_thread_layout(void) {
	const struct { u32 bits, count, offset; }
		*used_list = dlsym(RTLD_DEFAULT, "_thread_db_rtld_global__dl_stack_used"),
		*user_list = dlsym(RTLD_DEFAULT, "_thread_db_rtld_global__dl_stack_user"),
		*list_node = dlsym(RTLD_DEFAULT, "_thread_db_pthread_list");
	const u32 *tcb_size = dlsym(RTLD_DEFAULT, "_thread_db_sizeof_pthread");
	u64 loader_globals = (u64)dlsym(RTLD_DEFAULT, "_rtld_global");
	void (*get_tls_info)(u64 *size, u64 *align) = dlsym(RTLD_DEFAULT, "_dl_get_tls_static_info");
	if (!used_list || !user_list || !list_node || !tcb_size || !loader_globals || !get_tls_info)
		return;
	u64 tls_and_tcb_size;
	get_tls_info(&tls_and_tcb_size, &(u64){0});
	process.thread_layout = (struct thread_layout){
		.used_list = loader_globals + used_list->offset, .user_list = loader_globals + user_list->offset,
		.list_offset = list_node->offset, .tcb_size = *tcb_size, .tls_size = tls_and_tcb_size - *tcb_size,
	};
}

// detect_foreign_malloc checks for another malloc before and after the shim in the lookup order.
static bool detect_foreign_malloc(void) {
	static char *(*volatile call_strdup)(const char *) = strdup;
	static void (*volatile call_free)(void *) = free;
	if (!process.libc || find_link_map(next.malloc) != process.libc)
		return true;
	process.malloc_intercepted = false;
	call_free(call_strdup(""));
	return !process.malloc_intercepted;
}

#define RESOLVE_NEXT(name) (next.name = find_next_definition(#name) ?: (void *)next.name)

static void initialize_process(void) {
	process.initialized = true;
	process.libc = find_link_map(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
	if (PRELOADED && process.libc)
		replace_allocator_library();
	RESOLVE_NEXT(mmap), RESOLVE_NEXT(munmap), RESOLVE_NEXT(mremap), RESOLVE_NEXT(mprotect), RESOLVE_NEXT(sbrk);
	RESOLVE_NEXT(dlclose), RESOLVE_NEXT(malloc_usable_size);

	// A failed dlsym allocates its error message. These lookups come first, so that glibc
	// both allocates and frees the messages.
	read_thread_layout();
	process.exit_pc = (u64)dlsym(RTLD_NEXT, "exit");
	if (PRELOADED)
		inspect_operators();
	process.get_preloaded_tables = PRELOADED ? NULL : dlsym(RTLD_NEXT, "offheap_get_preloaded_tables");
	while (dlerror())
		;
	RESOLVE_NEXT(malloc), RESOLVE_NEXT(calloc), RESOLVE_NEXT(realloc), RESOLVE_NEXT(free);
	RESOLVE_NEXT(memalign), RESOLVE_NEXT(aligned_alloc);
	if (replaced.owns_block)
		route_blocks_by_owner();

	process.foreign_malloc = detect_foreign_malloc();
	if (PRELOADED)
		read_supervisor_address();
}

// get_tables_size returns the address space to reserve for the tables. The largest heap that
// can be tracked is twice this size for every block, and over 100 times this size for samples.
static u64 get_tables_size(void) {
	u64 size = PRELOADED ? (u64)REF_UNIT << 32 : 32ull << 30;
	struct rlimit limit;
	if (getrlimit(RLIMIT_AS, &limit) == 0)
		size = MIN(size, (limit.rlim_cur - MIN(guard_range.size, limit.rlim_cur)) / 3);
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
		size = limit.rlim_cur;
	return size & -PAGE_BYTES;
}

static bool map_tables(int fd, bool forked) {
	u64 size = shim.mapped_bytes = get_tables_size();
	if (size < PAGE_BYTES || ftruncate(fd, size) != 0)
		return false;
	u64 address = reserve_aligned_pages(size, HUGE_PAGE_BYTES);
	if (!address)
		return false;
	struct header *header = (void *)syscall(SYS_mmap, address, size, (long)PROT_NONE, (long)(MAP_SHARED | MAP_FIXED), (long)fd, 0L);
	if (header == MAP_FAILED || madvise(header, size, MADV_DONTFORK) != 0 ||
	    madvise(header, size, MADV_DONTDUMP) != 0 || set_protection(header, PAGE_BYTES, PROT_READ | PROT_WRITE) != 0)
		return false;
	*header = (struct header){
		.version = VERSION, .used_bytes = PAGE_BYTES,
		.options = {.sample_rate = &offheap_every_block ? 0 : DEFAULT_SAMPLE_RATE, .depth = DEFAULT_DEPTH},
		.foreign_malloc = process.foreign_malloc, .forked = forked,
		.instance_id = shim.instance_id, .instance_address = (u64)&shim.instance_id,
		.state_start = (u64)&shim, .state_end = (u64)(&shim + 1),
		.stack_top = (u64)__libc_stack_end, .exit_pc = process.exit_pc,
		.suppressions = (u64)process.suppressions, .thread_layout = process.thread_layout,
	};
	shim.tables = header;
	return true;
}

static bool allocate_array(ref *array, u64 size) {
	void *record = allocate_record(size);
	*array = record ? make_ref(record) : 0;
	return record != NULL;
}

// create_tables also registers the tables with the supervisor, if the shim is preloaded.
static bool create_tables(bool forked) {
	int fd = memfd_create("offheap", MFD_CLOEXEC);
	if (fd < 0)
		return false;
	bool ok = map_tables(fd, forked) && allocate_array(&shim.tables->regions, MAX_REGIONS * sizeof(struct region));
	if (ok)
		record_loaded_modules();
	if (ok && PRELOADED)
		ok = allocate_array(&shim.tables->events, MAX_EVENTS * sizeof(struct event)) && call_supervisor(fd);
	syscall(SYS_close, (long)fd);
	return ok;
}

// set_sample_rate selects mode SAMPLING, or EVERY_BLOCK if rate is 0.
static void set_sample_rate(u64 rate) {
	shim.tables->options.sample_rate = rate;
	if (rate)
		shim.options.sample_rate = rate;
	STORE(shim.mode, rate ? SAMPLING : EVERY_BLOCK);
	STORE(shim.always_sampled_size, rate / 2);
}

// start_guard keeps the range that the child of a fork has inherited.
static void start_guard(void) {
	struct rlimit limit;
	u64 max_size = getrlimit(RLIMIT_AS, &limit) == 0 ? limit.rlim_cur / 3 : UINT64_MAX;
	if (!guard_range.size && !reserve_guard_range(max_size))
		shim.options.max_guarded_blocks = 0;
	shim.tables->guard_start = guard_range.start;
	shim.tables->guard_end = guard_range.start + guard_range.size;
	shim.tables->guard_area_shift = guard.area_shift;
	route_blocks_by_owner();
}

static void apply_options(void) {
	struct options *options = &shim.options;
	*options = shim.tables->options;
	if (PRELOADED && options->guard_interval)
		start_guard();
	if (options->sample_rate && replaced.library) // padding.h cannot distinguish a fence from the data of an unsampled block
		options->fences = false;
	if (!options->sample_rate)
		shim.quarantine.ring = allocate_record(get_quarantine_slot_count() * sizeof(u64));
	if (!shim.quarantine.ring)
		options->quarantine_bytes = 0;
	shim.all_blocks_recorded = PRELOADED && !options->sample_rate && !shim.tables->forked && !shim.tables->dropped_count;
	shim.needs_slow_path = options->junk || options->poison || options->trace || options->quarantine_bytes ||
	                       options->break_id || options->break_addr || options->break_site || shim.tables->forked;
	set_sample_rate(options->sample_rate);
}

// start_instance runs once in each process, the child of a fork included.
static void start_instance(void) {
	int saved_errno = errno;
	bool forked = process.initialized;
	process.last_instance_id += 1 + ((u64)getpid() << 32);
	shim.instance_id = process.last_instance_id;
	if (!forked)
		initialize_process();

	// No Go code runs in the child of a fork, so only a supervisor can read its tables.
	bool has_reader = PRELOADED ? process.supervisor_address.sun_path[1] != 0 : !forked && !process.get_preloaded_tables;
	if (has_reader && madvise(&shim, sizeof shim, MADV_WIPEONFORK) == 0 && create_tables(forked) && !process.foreign_malloc)
		apply_options();
	else
		shim.mode = OFF;
	errno = saved_errno;
}

// start_shim can be called concurrently after a fork: creating a thread that reuses a cached
// stack does not allocate.
COLD void start_shim(void) {
	if (local.is_starting) {
		process.malloc_intercepted = true;
		return;
	}
	local.is_starting = true;
	if (__sync_bool_compare_and_swap(&shim.mode, UNSTARTED, STARTING))
		start_instance();
	for (u32 attempts = 0; LOAD(shim.mode) == STARTING; attempts++)
		back_off(attempts);
	local.is_starting = false;
}

INLINE bool is_tracking(void) { return LIKELY(shim.mode >= SAMPLING); }

// ensure_started starts the shim if necessary, and returns is_tracking().
INLINE bool ensure_started(void) {
	if (UNLIKELY(LOAD(shim.mode) < OFF))
		start_shim();
	return is_tracking();
}

// A program that never allocates must still register with the supervisor.
__attribute__((constructor)) static void start_at_load(void) { ensure_started(); }

#ifdef OFFHEAP_PRELOAD
// ctrack's shim calls this, so that ctrack reads the tables of "offheap run".
EXPORT void *offheap_get_preloaded_tables(void) { return ensure_started() ? shim.tables : NULL; }
#endif
