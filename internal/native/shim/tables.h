// The tables that the shim writes and Go reads. Package tables repeats this
// file, and a test there compares every offset.
//
// They are one sparse shared file, so they outlive the process. The file starts with
// the header. Records are bump-allocated after it, and never freed or moved.
#pragma once

#include <stdint.h>

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int64_t i64;

// A ref is a record's offset in units of REF_UNIT. Zero is the null ref.
typedef u32 ref;

enum {
	VERSION = 5,
	REF_UNIT = 64,
	PAGE_BYTES = 4096,
	MALLOC_ALIGNMENT = 16,
	MAX_DEPTH = 128,
	MAX_EVENTS = 1 << 14,
	MAX_REGIONS = 1 << 18,
	STACK_COUNTERS = 256,
	LEAF_SHIFT = 26,
	// The padding after each block. It is added even when fences are not checked, because
	// glibc's free lists point to the last 8 bytes of a chunk, which must not be in the block.
	FENCE_SIZE = 8,
	FENCE_BYTE = 0xfd,
	JUNK_BYTE = 0xcd,
	FREED_BYTE = 0xdd,
};

// The supervisor sets the options when a process registers, before any block is tracked.
struct options {
	u64 sample_rate;      // mean bytes between samples; 0 tracks every block
	u64 quarantine_bytes; // capacity of the quarantine
	u64 break_addr;
	u32 break_id;
	u32 depth;
	u32 guard_interval; // one block in this many is guarded; 0 for none
	u32 max_guarded_blocks, max_mprotected_blocks;
	u8 fences, junk, poison, trace, break_fault, break_site, is_traced;

	// The link-time addresses of LeakSanitizer's hooks in the executable, or 0. An
	// executable does not export them, so the supervisor reads its symbol table.
	u64 suppressions_hook, turned_off_hook;
};

// Where glibc keeps its thread control blocks (TCBs) and their stacks.
struct thread_layout {
	u64 used_list, user_list; // heads of the lists of TCBs on glibc's stacks and on the program's
	u64 list_offset;          // of the list node in a TCB
	u64 tcb_size;
	u64 tls_size; // of the thread-local variables, which are directly below the TCB
};

struct header {
	u64 version;
	u64 used_bytes;
	u64 dropped_count; // blocks and mappings that were not recorded because a table was full
	u64 unguarded_count; // blocks that were chosen for a guard page, and got none
	u64 guard_start, guard_end; // the addresses of guarded blocks
	u64 guard_area_shift;       // see guard.h
	struct options options;
	u8 foreign_malloc;      // the program does not use glibc's malloc, and nothing is tracked
	u8 forked;              // the heap has blocks from a parent, which have no entries
	u8 go_frames_seen;      // a stack walk has crossed from C into Go
	u8 leak_check_disabled; // through LeakSanitizer's interface
	u8 leaks_found;         // the supervisor's reply to a leak check event

	// The word at instance_address is 0 in the child of a fork, until the shim starts there.
	u64 instance_id, instance_address;

	// The inputs of the leak search.
	u64 state_start, state_end; // the shim's own variables
	u64 stack_top;              // above it are only the arguments and the environment
	u64 exit_pc;                // the address of exit
	u64 suppressions;           // the string that __lsan_default_suppressions returned, or 0
	struct thread_layout thread_layout;

	ref stacks, modules, threads, leaves, root_ranges; // lists, newest first
	ref events, regions;                               // arrays
	u32 last_region_id;
	u64 event_count; // since the start; the array is a ring buffer
	u64 region_count;
	u64 region_sequence; // a sequence lock: odd while the regions are being changed
	u64 module_changes;  // incremented when a module is recorded or marked as unloaded
	u64 last_block_id;

	// Bytes in live blocks and regions = live_bytes + the sum of each thread's pending_bytes.
	i64 live_bytes;
	i64 next_epoch_bytes; // live bytes above this start the next peak_epoch
	u32 peak_epoch;       // incremented at each new peak
};

struct amount {
	i64 blocks, bytes;
};

// The net change of counts.live in one peak_epoch. It is one unit of compare-and-swap.
struct since_peak {
	u32 epoch;
	int32_t blocks;
	i64 bytes;
};

// The counts of a stack = its own + those of the stack_counters that refer to it.
struct counts {
	struct since_peak since_peak;
	struct amount allocated, live;
	i64 short_lived_blocks; // freed while among their thread's last four allocations
};

struct stack {
	ref next;
	ref next_in_bucket;
	u32 epoch, depth;
	struct counts counts; // 16-byte aligned, for the compare-and-swap
	u64 hash;
	u64 last_fault; // the fault's kind and the block's stack, to detect a repeat
	u8 breakpoint;  // set by the supervisor: stop at each allocation from this stack
	u8 is_mapping;  // the call is to mmap, mremap or sbrk
	u64 pcs[];      // return addresses, innermost first
};

// A pc in a stack belongs to the newest module that contains it and whose epoch is at most
// the stack's. A new epoch starts when a module reuses the addresses of an unloaded one.
struct module {
	ref next;
	u32 epoch;
	u64 start, end, bias;
	u8 unloaded;     // at least once
	u8 prefix[1024]; // the first bytes of the file, to detect that it has been replaced
	char path[4096];
};

struct stack_counter {
	u64 stack;
	struct counts counts;
};

struct thread {
	ref next;
	u8 in_realloc; // the block that is being resized has no entry
	u64 tcb;       // pthread_self
	i64 live_blocks, pending_bytes, peak_bytes;
	u8 padding[24]; // so that each counter is one cache line
	struct stack_counter counters[STACK_COUNTERS];
};

enum block_state { EMPTY, LIVE, FREED, QUARANTINED };

// The function that allocated a block. A family is the functions whose blocks are freed
// the same way, and is named by one of them: those from CALLOC on are in MALLOC's.
enum function {
	MALLOC, NEW, NEW_ARRAY, ALIGNED_NEW, ALIGNED_NEW_ARRAY,
	LIBRARY_NEW,         // an operator of the C++ library, which any form of delete matches
	MMAP, MMAP_RESERVED, // only in the entries that Go creates for regions
	CALLOC, REALLOC, MEMALIGN, ALIGNED_ALLOC, POSIX_MEMALIGN, VALLOC, PVALLOC,
};

// The bit fields of entry.word.
enum {
	STATE_MASK = 3,
	FLAG_SAMPLED = 4,
	FLAG_IGNORED = 8,               // through LeakSanitizer's interface
	LOW_ADDRESS_MASK = 0x7f0,       // these bits of the block's address
	FLAG_MAYBE_EMPTY_ARRAY = 0x800, // see may_be_empty_array
	FUNCTION_SHIFT = 12,
	FUNCTION_MASK = 15,
	SIZE_SHIFT = 16,
};

struct entry {
	u64 word;
	ref stack;
	u32 extra; // if live, the id, or a sample's weight in bytes; if freed, the stack of the free
};

// A leaf covers 1<<LEAF_SHIFT bytes of address space, with an entry for each 1<<shift bytes.
struct leaf {
	ref next;
	u32 shift;
	u64 base;
	u8 padding[48];
	u8 page_used[8192]; // for each page of entries; reading an unused page would allocate it
	struct entry entries[];
};

// A region is memory from an anonymous mmap or from sbrk. The array is sorted and disjoint.
struct region {
	u64 start, end;
	ref stack;      // 0 if the Go runtime mapped it
	u32 id;         // shared by the parts of one mapping; 0 if it is never a leak
	u8 is_reserved; // it was mapped with PROT_NONE, and is not counted until mprotect commits it
};

// A root_range is from __lsan_register_root_region. It is unused if start equals end.
struct root_range {
	ref next;
	u64 start, end;
};

// A slot_record describes a slot of guard.h. It is in the program's memory, so a fork inherits it.
struct slot_record {
	u32 next_id;      // in a slot_list
	u32 block_offset; // of its last block, in units of MALLOC_ALIGNMENT
	u64 block_size;   // 0 once that block is freed
};

enum event_kind {
	ALLOCATED = 1, RELEASED, NEW_STACK, STOPPING, RECOVERABLE_LEAK_CHECK, FINAL_LEAK_CHECK,
	DOUBLE_FREE, INVALID_FREE, WRONG_FAMILY, WRONG_SIZE, OVERRUN, UNDERRUN, WRITE_AFTER_FREE, INVALID_ACCESS,
};

struct event {
	u32 kind, tid;
	ref stack;          // of the call
	u32 family;         // of the call
	u64 address;        // of the block; for a leak check, the caller's stack pointer
	i64 detail;         // the offset of a corrupt byte, or the size passed to a sized free
	struct entry entry; // of the block
};
