// The table of blocks: shadow memory with one entry for each granule of the address space.
// It needs no lock and no rehashing, and adjacent blocks have adjacent entries.
//
// No two blocks may start in one granule. glibc's smallest chunk is 32 bytes, which is the
// FINE granule. Samples are padded to the COARSE granule, so that their table stays under
// 1% of the heap's size. Guarded blocks are pages apart, so they are COARSE too.
#pragma once

#include "state.h"

enum { FINE_SHIFT = 5, COARSE_SHIFT = 11, ENTRIES_PER_PAGE = PAGE_BYTES / sizeof(struct entry) };

INLINE u32 get_granule_shift(enum granularity granularity) { return granularity == FINE ? FINE_SHIFT : COARSE_SHIFT; }

INLINE u64 get_leaf_index(enum granularity granularity, u64 address) {
	return address % (1 << LEAF_SHIFT) >> get_granule_shift(granularity);
}

INLINE ref *get_leaf_slot(enum granularity granularity, u64 address) {
	return &shim.leaves[granularity][address % (1ull << ADDRESS_BITS) >> LEAF_SHIFT];
}

INLINE enum block_state get_state(struct entry entry) { return entry.word & STATE_MASK; }
INLINE enum function get_function(struct entry entry) { return entry.word >> FUNCTION_SHIFT & FUNCTION_MASK; }
INLINE enum function get_family(struct entry entry) { return get_function(entry) >= CALLOC ? MALLOC : get_function(entry); }
INLINE u64 get_size(struct entry entry) { return entry.word >> SIZE_SHIFT; }
INLINE bool has_flag(struct entry entry, u64 flag) { return (entry.word & flag) != 0; }

INLINE void set_flag(struct entry *entry, u64 flag) { STORE(entry->word, entry->word | flag); }

INLINE void set_state(struct entry *entry, enum block_state state) {
	STORE(entry->word, (entry->word & ~(u64)STATE_MASK) | state);
}

INLINE void set_function(struct entry *entry, enum function function) {
	STORE(entry->word, (entry->word & ~(u64)(FUNCTION_MASK << FUNCTION_SHIFT)) | function << FUNCTION_SHIFT);
}

// get_amount returns what a live block represents: for a sample, its weight.
INLINE struct amount get_amount(struct entry entry) {
	if (LIKELY(!has_flag(entry, FLAG_SAMPLED)) || entry.extra == 0)
		return (struct amount){1, get_size(entry)};
	return (struct amount){(entry.extra + get_size(entry) / 2) / get_size(entry), entry.extra};
}

// find_entry returns the entry of the block that starts, or last started, at p.
INLINE struct entry *find_entry(enum granularity granularity, const void *p) {
	ref leaf = LOAD(*get_leaf_slot(granularity, (u64)p));
	if (!leaf)
		return NULL;
	struct entry *entry = &((struct leaf *)resolve_ref(leaf))->entries[get_leaf_index(granularity, (u64)p)];
	bool is_same_address = (entry->word & LOW_ADDRESS_MASK) == (u64)p % (1 << COARSE_SHIFT);
	return get_state(*entry) != EMPTY && is_same_address ? entry : NULL;
}

// find_block is find_entry for both granularities.
INLINE struct entry *find_block(const void *p) {
	struct entry *entry = shim.mode == EVERY_BLOCK ? find_entry(FINE, p) : NULL;
	if (entry && get_state(*entry) == LIVE)
		return entry;
	struct entry *sample = find_entry(COARSE, p);
	return sample ? sample : entry;
}

// find_enclosing_block returns the FINE entry of the live block that contains address, or NULL.
// It searches backwards for the nearest live block, and skips the unused parts of the table.
static struct entry *find_enclosing_block(u64 address) {
	for (u64 granule = address & -(1 << FINE_SHIFT); granule >> ADDRESS_BITS == 0; granule -= 1 << FINE_SHIFT) {
		ref r = LOAD(*get_leaf_slot(FINE, granule));
		struct leaf *leaf = resolve_ref(r);
		u64 index = get_leaf_index(FINE, granule);
		if (!r) {
			granule &= -(1 << LEAF_SHIFT);
		} else if (!leaf->page_used[index / ENTRIES_PER_PAGE]) {
			granule &= -(ENTRIES_PER_PAGE << FINE_SHIFT);
		} else if (get_state(leaf->entries[index]) == LIVE) {
			struct entry *entry = &leaf->entries[index];
			u64 start = granule | (entry->word & LOW_ADDRESS_MASK);
			if (start <= address)
				return address == start || address - start < get_size(*entry) ? entry : NULL;
		}
	}
	return NULL;
}

COLD ref add_leaf(enum granularity granularity, u64 address) {
	ref *slot = get_leaf_slot(granularity, address);
	u64 entry_count = 1 << (LEAF_SHIFT - get_granule_shift(granularity));
	lock_tables();
	struct leaf *leaf = *slot ? NULL : allocate_record(sizeof *leaf + entry_count * sizeof(struct entry));
	if (leaf) {
		leaf->shift = get_granule_shift(granularity);
		leaf->base = address >> LEAF_SHIFT << LEAF_SHIFT;
		push_record(&shim.tables->leaves, leaf);
		STORE(*slot, make_ref(leaf));
	}
	unlock_tables();
	return *slot;
}

// are_previous_pages_used reports whether the count pages before page are all used.
static bool are_previous_pages_used(const struct leaf *leaf, u64 page, u64 count) {
	return page >= count && !memchr(&leaf->page_used[page - count], false, count);
}

// mark_page_used also commits the next pages in one system call if the heap is growing through
// them, which costs less than a page fault for each. A large table gets huge pages, which only
// MADV_COLLAPSE provides for shared memory by default. An older kernel rejects either advice.
COLD void mark_page_used(struct leaf *leaf, u64 page) {
	enum { BATCH_PAGES = 32, POPULATE_WRITE = 23, COLLAPSE = 25 };
	leaf->page_used[page] = true;
	if (leaf->shift != FINE_SHIFT)
		return;
	int saved_errno = errno;
	void *start = (void *)((u64)&leaf->entries[page * ENTRIES_PER_PAGE] & -PAGE_BYTES);
	if ((u64)start % HUGE_PAGE_BYTES == 0 && are_previous_pages_used(leaf, page, HUGE_PAGE_BYTES / PAGE_BYTES / 2)) {
		madvise(start, PAGE_BYTES, POPULATE_WRITE); // an empty range is not collapsed
		madvise(start, HUGE_PAGE_BYTES, COLLAPSE);
	} else if (page % BATCH_PAGES == 0 && are_previous_pages_used(leaf, page, BATCH_PAGES / 2)) {
		madvise(start, BATCH_PAGES * PAGE_BYTES, POPULATE_WRITE);
	}
	errno = saved_errno;
}

// store_entry records the block at p. It returns false if the tables are full.
INLINE bool store_entry(enum granularity granularity, const void *p, struct entry entry) {
	ref r = LOAD(*get_leaf_slot(granularity, (u64)p));
	if (UNLIKELY(!r)) {
		r = add_leaf(granularity, (u64)p);
		if (!r)
			return false;
	}
	struct leaf *leaf = resolve_ref(r);
	u64 index = get_leaf_index(granularity, (u64)p);
	if (UNLIKELY(!leaf->page_used[index / ENTRIES_PER_PAGE]))
		mark_page_used(leaf, index / ENTRIES_PER_PAGE);
	leaf->entries[index].stack = entry.stack;
	leaf->entries[index].extra = entry.extra;
	STORE(leaf->entries[index].word, entry.word);
	return true;
}
