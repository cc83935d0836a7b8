// LeakSanitizer's interface, as declared in <sanitizer/lsan_interface.h>.
#pragma once

#include "regions.h"
#include "track.h"

// The program may define these two hooks.
extern const char *__lsan_default_suppressions(void) __attribute__((weak, visibility("default")));
extern int __lsan_is_turned_off(void) __attribute__((weak, visibility("default")));

// find_hook returns the exported hook, or else the one at link_time_address in the executable.
static void *find_hook(void *exported, u64 link_time_address) {
	return exported || !link_time_address ? exported : (void *)(get_executable_link_map()->l_addr + link_time_address);
}

__attribute__((constructor)) static void read_default_suppressions(void) {
	if (!ensure_started())
		return;
	const char *(*hook)(void) = find_hook(__lsan_default_suppressions, shim.options.suppressions_hook);
	if (hook) {
		process.suppressions = hook();
		shim.tables->suppressions = (u64)process.suppressions;
	}
}

__attribute__((destructor)) static void check_turned_off(void) {
	int (*hook)(void) = is_tracking() ? find_hook(__lsan_is_turned_off, shim.options.turned_off_hook) : NULL;
	if (hook && hook())
		shim.tables->leak_check_disabled = true;
}

// FORWARD_UNLESS_TRACKING passes the call to the next definition, if there is one, and returns.
#define FORWARD_UNLESS_TRACKING(name, ...) \
	if (!ensure_started()) { \
		__typeof__(&name) next_definition = dlsym(RTLD_NEXT, #name); \
		if (next_definition) \
			next_definition(__VA_ARGS__); \
		return; \
	}

EXPORT void __lsan_disable(void) {
	FORWARD_UNLESS_TRACKING(__lsan_disable)
	local.lsan_disable_count++;
}

EXPORT void __lsan_enable(void) {
	FORWARD_UNLESS_TRACKING(__lsan_enable)
	if (local.lsan_disable_count > 0)
		local.lsan_disable_count--;
}

EXPORT void __lsan_ignore_object(const void *p) {
	FORWARD_UNLESS_TRACKING(__lsan_ignore_object, p)
	struct entry *entry = is_guarded(p) ? find_guarded_block((u64)p) : p && shim.mode == EVERY_BLOCK ? find_enclosing_block((u64)p) : NULL;
	if (entry) {
		set_flag(entry, FLAG_IGNORED);
		return;
	}
	lock_tables();
	struct region *region = find_region((u64)p);
	if (region)
		region->id = 0;
	unlock_tables();
}

// find_root_range requires tables_lock.
static struct root_range *find_root_range(u64 start, u64 end) {
	FOR_EACH_RECORD(struct root_range, range, shim.tables->root_ranges)
		if (range->start == start && range->end == end)
			return range;
	return NULL;
}

EXPORT void __lsan_register_root_region(const void *p, size_t size) {
	FORWARD_UNLESS_TRACKING(__lsan_register_root_region, p, size)
	lock_tables();
	struct root_range *range = find_root_range(0, 0);
	if (!range) {
		range = allocate_record(sizeof *range);
		if (range)
			push_record(&shim.tables->root_ranges, range);
	}
	if (range) {
		range->start = (u64)p;
		range->end = (u64)p + size;
	}
	unlock_tables();
}

EXPORT void __lsan_unregister_root_region(const void *p, size_t size) {
	FORWARD_UNLESS_TRACKING(__lsan_unregister_root_region, p, size)
	lock_tables();
	struct root_range *range = find_root_range((u64)p, (u64)p + size);
	if (range)
		range->start = range->end = 0;
	unlock_tables();
}

#ifdef OFFHEAP_PRELOAD // only the supervisor can stop the other threads

enum { LEAKS_EXIT_STATUS = 23 };

// request_leak_check reports whether the supervisor found leaks. The stack below this
// function's frame is not a root, since it may contain stale pointers.
NOINLINE bool request_leak_check(enum event_kind kind) {
	if (!ensure_started())
		return false;
	check_turned_off();
	if (shim.tables->leak_check_disabled)
		return false;
	post_event((struct event){.kind = kind, .address = (u64)CURRENT_FRAME}, true);
	return LOAD(shim.tables->leaks_found);
}

// In the next two functions, __builtin_unwind_init spills the caller's registers to the stack.

EXPORT int __lsan_do_recoverable_leak_check(void) {
	__builtin_unwind_init();
	bool leaks_found = request_leak_check(RECOVERABLE_LEAK_CHECK);
	PREVENT_TAIL_CALL();
	return leaks_found;
}

// This check replaces the one at exit.
EXPORT void __lsan_do_leak_check(void) {
	__builtin_unwind_init();
	if (request_leak_check(FINAL_LEAK_CHECK))
		_exit(LEAKS_EXIT_STATUS);
	if (is_tracking())
		shim.tables->leak_check_disabled = true;
}

#endif
