// The allocator of --guard, which makes an invalid access fault at its instruction.
//
// The guard range is divided into areas of equal size. The area of order n consists of slots of
// 2^n pages. A slot holds one block, at its end but before its last page, and only the pages of
// a live block are accessible. A freed slot waits in a FIFO quarantine, which uses no memory, and
// its block's entry remains until it is reused. Area 0 has a record for each slot.
//
// The supervisor receives the signal through ptrace, before any handler of the program's, and finds
// the block in the tables. guard_handlers.h is for a process that is not traced.
#pragma once

#include "blocks.h"
#include "guard_protection.h"
#include "guard_range.h"

enum {
	PAGE_SHIFT_BITS = 12,
	MAX_AREA_SHIFT = PAGE_SHIFT_BITS + GUARD_ORDER_COUNT - 1,
	SINGLE_PAGE_ORDER = 1,
	PREPARED_CHUNK_BYTES = HUGE_PAGE_BYTES, // larger slots use mprotect
	QUARANTINE_SPAN_BYTES = 1 << 30,        // the address space of each order's quarantine
	MIN_QUARANTINED_SLOTS = 4,
	MAX_POPULATED_SLOTS = 1024,
};

struct slot {
	u32 order;
	u32 id; // its index plus 1, or 0 for no slot
};

// The child of a fork inherits this, and starts with empty lists: see shim.guard.
static struct {
	u32 area_shift;
	bool has_guard_regions;
	u32 used_slot_counts[GUARD_ORDER_COUNT];
	u32 live_count, mprotected_count; // of blocks
} guard;

INLINE u64 get_slot_size(u32 order) { return (u64)PAGE_BYTES << order; }
INLINE u64 get_slot_capacity(u32 order) { return (1ull << guard.area_shift) / get_slot_size(order); }
INLINE u64 get_area_start(u32 order) { return guard_range.start + ((u64)order << guard.area_shift); }
INLINE u64 get_slot_start(struct slot slot) { return get_area_start(slot.order) + (slot.id - 1) * get_slot_size(slot.order); }

INLINE struct slot find_slot(u64 address) {
	u32 order = (address - guard_range.start) >> guard.area_shift;
	return (struct slot){order, (address - get_area_start(order)) / get_slot_size(order) + 1};
}

// The capacities halve with each order, so the records are laid out like a binary heap.
INLINE struct slot_record *get_slot_record(struct slot slot) {
	return (struct slot_record *)guard_range.start + get_slot_capacity(slot.order) + slot.id - 1;
}

INLINE enum protection_method get_protection_method(u32 order) {
	if (order == SINGLE_PAGE_ORDER && userfault.range.len)
		return BY_USERFAULT;
	return guard.has_guard_regions && get_slot_size(order) < PREPARED_CHUNK_BYTES ? BY_GUARD_REGION : BY_MPROTECT;
}

// The next three functions require shim.guard.lock.

static void append_slot(struct slot_list *list, struct slot slot) {
	if (list->count++ == 0)
		list->first_id = slot.id;
	else
		get_slot_record((struct slot){slot.order, list->last_id})->next_id = slot.id;
	list->last_id = slot.id;
}

static struct slot remove_first_slot(struct slot_list *list, u32 order) {
	if (list->count == 0)
		return (struct slot){0};
	struct slot slot = {order, list->first_id};
	list->first_id = get_slot_record(slot)->next_id;
	list->count--;
	return slot;
}

static struct slot add_slot(u32 order) {
	struct slot slot = {order, guard.used_slot_counts[order] + 1};
	bool starts_chunk = get_slot_start(slot) % PREPARED_CHUNK_BYTES == 0;
	if (slot.id > get_slot_capacity(order) ||
	    (starts_chunk && !prepare_pages(get_protection_method(order), get_slot_start(slot), PREPARED_CHUNK_BYTES)))
		return (struct slot){0};
	guard.used_slot_counts[order]++;
	return slot;
}

INLINE void lock_slots(void) { acquire_spin_lock(&shim.guard.lock); }
INLINE void unlock_slots(void) { __atomic_clear(&shim.guard.lock, __ATOMIC_RELEASE); }

static void return_slot(struct slot_list *list, struct slot slot) {
	lock_slots();
	append_slot(list, slot);
	unlock_slots();
}

// get_last_block returns the address of the last block that was allocated in slot.
INLINE u8 *get_last_block(struct slot slot) { return (u8 *)get_slot_start(slot) + (u64)get_slot_record(slot)->block_offset * MALLOC_ALIGNMENT; }

INLINE size_t get_guarded_size(const void *p) { return get_slot_record(find_slot((u64)p))->block_size; }

// prefetch_slot loads the entry of the oldest slot of a quarantine, and the next one's record.
INLINE void prefetch_slot(struct slot slot) {
	u64 address = (u64)get_last_block(slot);
	struct leaf *leaf = resolve_ref(*get_leaf_slot(COARSE, address));
	__builtin_prefetch(&leaf->entries[get_leaf_index(COARSE, address)], 1);
	__builtin_prefetch(get_slot_record((struct slot){slot.order, get_slot_record(slot)->next_id}), 1);
}

// take_closed_slot returns an inaccessible slot that has no entry, or no slot.
static struct slot take_closed_slot(u32 order) {
	struct slot_list *quarantine = &shim.guard.quarantines[order];
	lock_slots();
	bool is_quarantine_full = quarantine->count > MAX(QUARANTINE_SPAN_BYTES / get_slot_size(order), MIN_QUARANTINED_SLOTS);
	struct slot slot = is_quarantine_full ? (struct slot){0} : add_slot(order);
	if (!slot.id)
		slot = remove_first_slot(quarantine, order);
	if (is_quarantine_full)
		prefetch_slot((struct slot){order, quarantine->first_id});
	unlock_slots();
	if (!slot.id)
		return slot;
	struct entry *entry = find_entry(COARSE, get_last_block(slot));
	if (entry)
		set_state(entry, EMPTY);
	return slot;
}

// take_populated_slot returns a slot to which recycle_page has moved a page, or no slot.
static struct slot take_populated_slot(void) {
	lock_slots();
	struct slot slot = remove_first_slot(&shim.guard.populated_slots, SINGLE_PAGE_ORDER);
	unlock_slots();
	return slot;
}

// recycle_page moves the page of a freed slot to an unused slot, and reports whether it did.
static bool recycle_page(struct slot slot) {
	struct slot populated = LOAD(shim.guard.populated_slots.count) < MAX_POPULATED_SLOTS ? take_closed_slot(slot.order) : (struct slot){0};
	if (!populated.id)
		return false;
	bool has_moved = move_page(get_slot_start(slot), get_slot_start(populated));
	__builtin_prefetch((u8 *)get_slot_start(populated) + PAGE_BYTES - 1, 1); // the TLB miss overlaps with the program's work
	return_slot(has_moved ? &shim.guard.populated_slots : &shim.guard.quarantines[slot.order], populated);
	return has_moved;
}

// choose_order returns the smallest order whose slots can hold the block and its header.
INLINE u32 choose_order(size_t size, size_t align) {
	u64 bytes = round_up(size, align) + MAX(align, PAGE_BYTES) + sizeof(u64);
	u32 order = 64 - __builtin_clzll(bytes - 1) - PAGE_SHIFT_BITS;
	return order == SINGLE_PAGE_ORDER && userfault.has_failed ? order + 1 : order;
}

static bool is_below_guard_limits(enum protection_method method) {
	return LOAD(guard.live_count) < shim.options.max_guarded_blocks &&
	       (method != BY_MPROTECT || LOAD(guard.mprotected_count) < shim.options.max_mprotected_blocks);
}

static void count_guarded_blocks(enum protection_method method, int change) {
	ADD(guard.live_count, change);
	if (method == BY_MPROTECT)
		ADD(guard.mprotected_count, change);
}

// allocate_guarded_block returns a zeroed block, or NULL. align is 0 or a power of two. It may change errno.
static u8 *allocate_guarded_block(size_t size, size_t align) {
	align = MAX(align, MALLOC_ALIGNMENT);
	if ((size | align) >> guard.area_shift)
		return NULL;
	u32 order = choose_order(size, align);
	enum protection_method method = get_protection_method(order);
	if (get_slot_capacity(order) == 0 || !is_below_guard_limits(method))
		return NULL;
	struct slot populated = method == BY_USERFAULT ? take_populated_slot() : (struct slot){0};
	struct slot slot = populated.id ? populated : take_closed_slot(order);
	if (!slot.id)
		return NULL;

	u64 address = (get_slot_start(slot) + get_slot_size(order) - PAGE_BYTES - size) & -align;
	u64 first_page = (address - sizeof(u64)) & -PAGE_BYTES;
	if (populated.id) {
		memset((u8 *)address, 0, size);
	} else if (!open_pages(method, first_page, round_up(address + size, PAGE_BYTES) - first_page)) {
		return_slot(&shim.guard.quarantines[order], slot);
		return NULL;
	}
	get_slot_record(slot)->block_offset = (address - get_slot_start(slot)) / MALLOC_ALIGNMENT;
	get_slot_record(slot)->block_size = size;
	count_guarded_blocks(method, 1);
	write_guarded_fences((u8 *)address, size);
	return (u8 *)address;
}

static void free_guarded_block(void *p) {
	int saved_errno = errno;
	struct slot slot = find_slot((u64)p);
	enum protection_method method = get_protection_method(slot.order);
	// After a fork, this write makes the page private so that it can be moved. It also faults
	// at the second free of an inherited block, which has no entry to show that.
	((volatile u64 *)p)[-1] = 0;
	get_slot_record(slot)->block_size = 0;
	count_guarded_blocks(method, -1);
	if ((method == BY_USERFAULT && recycle_page(slot)) || close_pages(method, get_slot_start(slot), get_slot_size(slot.order) - PAGE_BYTES))
		return_slot(&shim.guard.quarantines[slot.order], slot);
	errno = saved_errno;
}

// find_guarded_block returns the entry of the live guarded block that contains address, or NULL.
static struct entry *find_guarded_block(u64 address) {
	u8 *p = get_last_block(find_slot(address));
	struct entry *entry = find_entry(COARSE, p);
	return entry && get_state(*entry) == LIVE && address - (u64)p < MAX(get_size(*entry), 1) ? entry : NULL;
}

// should_guard_block returns true with a probability of 1 / options.guard_interval.
INLINE bool should_guard_block(void) {
	if (!PRELOADED || LIKELY(!shim.options.guard_interval))
		return false;
	if (UNLIKELY(!local.random_state))
		local.random_state = hash_word(__builtin_ia32_rdtsc());
	local.random_state = local.random_state * 6364136223846793005 + 1; // Knuth's linear congruential multiplier
	return (local.random_state >> 32) * shim.options.guard_interval >> 32 == 0;
}

static u64 get_guard_range_size(void) { return (u64)(guard.area_shift - PAGE_SHIFT_BITS + 1) << guard.area_shift; }

// reserve_guard_range uses at most max_size bytes of address space, and reports whether it succeeded.
static bool reserve_guard_range(u64 max_size) {
	guard.area_shift = MAX_AREA_SHIFT;
	while (get_guard_range_size() > max_size && guard.area_shift > LEAF_SHIFT)
		guard.area_shift--;
	// A leaf of the table of blocks must not cover both guarded blocks and others.
	u64 size = get_guard_range_size(), start = reserve_aligned_pages(size, 1 << LEAF_SHIFT);
	if (!start || set_protection((void *)start, get_slot_capacity(0) * sizeof(struct slot_record), PROT_READ | PROT_WRITE) != 0)
		return false;
	guard_range.start = start;
	guard_range.size = size;
	guard.has_guard_regions = madvise((void *)start, 0, MADV_GUARD_INSTALL) == 0;
	if (guard.has_guard_regions) {
		userfault.range = (struct uffdio_range){get_area_start(SINGLE_PAGE_ORDER), 1ull << guard.area_shift};
		if (!ensure_userfault())
			userfault.range.len = userfault.has_failed = 0;
	}
	return true;
}
