// The shim's private state, its two locks, and the allocation of records in the tables.
#pragma once

#include "base.h"

enum mode { UNSTARTED, STARTING, OFF, SAMPLING, EVERY_BLOCK };
enum granularity { FINE, COARSE };
enum { ADDRESS_BITS = 47, RULE_SET_BITS = 15, STACK_BUCKET_BITS = 18, GUARD_ORDER_COUNT = 25, MAX_ARENAS = 4096 };

// The kernel zeroes this in the child of any kind of fork. So a child starts in mode
// UNSTARTED: it inherits no lock, and never writes to its parent's tables.
static struct __attribute__((aligned(PAGE_BYTES))) {
	u64 rule_cache[1 << RULE_SET_BITS][2]; // first, so that madvise can zero its pages

	enum mode mode;
	u64 always_sampled_size; // blocks of at least this size are tracked; 0 unless sampling
	u64 instance_id;         // differs at each start, to invalidate thread-local state after a fork
	struct header *tables;
	struct options options;
	bool all_blocks_recorded; // so freeing a pointer that has no entry is a fault
	bool needs_slow_path;     // some option adds work to each allocation or free
	bool has_several_threads; // more than one has had a thread_state
	u32 unload_sequence;      // incremented at the start and the end of each dlclose
	int active_dlclose_count;
	u32 epoch;

	// tables_lock guards these two fields, and every change to a list in the tables.
	bool tables_lock __attribute__((aligned(64)));
	u64 mapped_bytes, writable_bytes;

	// queues_lock guards the quarantine and the ring buffer of events.
	bool queues_lock __attribute__((aligned(64)));
	struct { u64 *ring, first, count, bytes; } quarantine;

	// A fork can interrupt a change to these, and a descriptor refers to one process's memory.
	struct {
		bool lock;
		struct slot_list { u32 first_id, last_id, count; } quarantines[GUARD_ORDER_COUNT], populated_slots;
	} guard __attribute__((aligned(64)));
	struct { bool lock; int fd; } userfault;

	struct arena_log {
		bool lock;
		u64 count, capacity;
		struct arena_block *blocks;
	} arena_logs[MAX_ARENAS]; // see arena_logs.h

	ref stack_buckets[1 << STACK_BUCKET_BITS] __attribute__((aligned(64)));
	ref leaves[2][1 << (ADDRESS_BITS - LEAF_SHIFT)]; // by granularity and address
} shim;

// The loader stores each module's end address. If shim were last, that address would be
// page-aligned, and would be mistaken for a pointer to the next mapping. Common symbols come last.
__attribute__((common)) char offheap_end_padding;

// The state that the child of a fork inherits.
static struct {
	bool initialized;
	bool malloc_intercepted; // a call of malloc reached the shim while it was starting
	bool foreign_malloc;     // the program's malloc is not glibc's
	bool replaces_new;       // the program or a library replaces operator new
	bool has_cxx_library;    // it was loaded with the program
	u64 last_instance_id;    // of this process or an ancestor
	u64 exit_pc;
	struct link_map *libc;
	struct thread_layout thread_layout;
	struct sockaddr_un supervisor_address;
	const char *suppressions;            // from __lsan_default_suppressions
	void *(*get_preloaded_tables)(void); // set in ctrack's shim under "offheap run"
} process;

THREAD_LOCAL struct {
	i64 bytes_until_sample;
	u64 random_state;
	u64 instance_id; // for which thread_state is valid
	void *thread_state;
	struct { u64 start, end; } readable; // pages of the stack that was last walked
	u64 saved_signal_mask;
	u32 lsan_disable_count;
	u32 arena_index; // the jemalloc arena that the program has selected, or 0
	bool is_starting, holds_queues_lock;
} local;

// The next definitions of the intercepted functions. The initial values are used until
// dlsym has returned, since dlsym itself may allocate.
extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
extern void *__libc_realloc(void *, size_t), *__libc_memalign(size_t, size_t), *__sbrk(intptr_t);
extern void __libc_free(void *);
static struct {
	void *(*malloc)(size_t), *(*calloc)(size_t, size_t), *(*realloc)(void *, size_t);
	void *(*memalign)(size_t, size_t), *(*aligned_alloc)(size_t, size_t);
	void (*free)(void *);
	size_t (*malloc_usable_size)(void *);
	void *(*mmap)(void *, size_t, int, int, int, off_t);
	void *(*mremap)(void *, size_t, size_t, int, ...), *(*sbrk)(intptr_t);
	int (*munmap)(void *, size_t), (*mprotect)(void *, size_t, int), (*dlclose)(void *);
} next = {
	.malloc = __libc_malloc, .calloc = __libc_calloc, .realloc = __libc_realloc,
	.memalign = __libc_memalign, .aligned_alloc = __libc_memalign, .free = __libc_free, .sbrk = __sbrk,
	.mprotect = set_protection,
};

INLINE void *resolve_ref(ref r) { return (char *)shim.tables + (u64)r * REF_UNIT; }
INLINE ref make_ref(void *record) { return ((char *)record - (char *)shim.tables) / REF_UNIT; }

// FOR_EACH_RECORD iterates over a list in the tables.
#define FOR_EACH_RECORD(type, record, head) \
	for (type *record = resolve_ref(LOAD(head)); (void *)record != shim.tables; record = resolve_ref(record->next))

// back_off waits for another thread. It sleeps after 100 attempts, because sched_yield
// never runs a thread of lower priority.
COLD void back_off(u32 attempts) {
	int saved_errno = errno;
	if (attempts < 100)
		sched_yield();
	else
		syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50000}, NULL);
	errno = saved_errno;
}

INLINE void acquire_spin_lock(bool *lock) {
	for (u32 attempts = 0; __atomic_test_and_set(lock, __ATOMIC_ACQUIRE); attempts++)
		back_off(attempts);
}

// lock_tables blocks signals while the lock is held. mmap takes this lock, and garbage
// collectors call mmap while other threads are suspended in a signal handler. SIGSYS stays
// unblocked, because seccomp sandboxes use it to emulate system calls.
static void lock_tables(void) {
	syscall(SYS_rt_sigprocmask, (long)SIG_BLOCK, &(u64){~(1ull << (SIGSYS - 1))}, &local.saved_signal_mask, sizeof(u64));
	acquire_spin_lock(&shim.tables_lock);
}

static void unlock_tables(void) {
	__atomic_clear(&shim.tables_lock, __ATOMIC_RELEASE);
	syscall(SYS_rt_sigprocmask, (long)SIG_SETMASK, &local.saved_signal_mask, NULL, sizeof(u64));
}

// lock_queues does not block signals: it is called only where glibc's malloc takes locks too.
static void lock_queues(void) {
	local.holds_queues_lock = true;
	acquire_spin_lock(&shim.queues_lock);
}

static void unlock_queues(void) {
	__atomic_clear(&shim.queues_lock, __ATOMIC_RELEASE);
	local.holds_queues_lock = false;
}

// allocate_record returns a zeroed record, or NULL if the tables are full. The caller holds
// tables_lock. The unallocated part stays PROT_NONE, so that mlockall does not commit it.
static void *allocate_record(u64 size) {
	struct header *header = shim.tables;
	u64 end = header->used_bytes + round_up(size, REF_UNIT);
	if (end > shim.writable_bytes) {
		u64 writable_bytes = round_up(end, 1 << 20);
		int saved_errno = errno;
		bool is_full = writable_bytes > shim.mapped_bytes || set_protection(header, writable_bytes, PROT_READ | PROT_WRITE) != 0;
		errno = saved_errno;
		if (is_full) {
			header->dropped_count++;
			shim.all_blocks_recorded = false;
			return NULL;
		}
		shim.writable_bytes = writable_bytes;
	}
	void *record = (char *)header + header->used_bytes;
	STORE(header->used_bytes, end);
	return record;
}

// push_record adds an initialized record, whose first field is its link, to a list.
static void push_record(ref *head, void *record) {
	*(ref *)record = *head;
	STORE(*head, make_ref(record));
}
