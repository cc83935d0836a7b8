// The sorted array of regions: the memory that the program gets from mmap and sbrk.
#pragma once

#include "counters.h"

// How update_regions changes an address range.
enum region_change {
	REGION_ADDED,
	REGION_COMMITTED, // part of a reservation becomes accessible
	REGION_REMOVED,
	REGION_OVERWRITTEN, // removed by a mapping that is not recorded
};

INLINE struct region *get_regions(void) { return resolve_ref(shim.tables->regions); }

// search_regions returns the index of the first region that ends after address.
static u64 search_regions(u64 address) {
	u64 low = 0, high = shim.tables->region_count;
	while (low < high) {
		u64 middle = (low + high) / 2;
		if (get_regions()[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

// find_region returns the region that contains address, or NULL. The caller holds tables_lock.
static struct region *find_region(u64 address) {
	u64 index = search_regions(address);
	return index < shim.tables->region_count && get_regions()[index].start <= address ? &get_regions()[index] : NULL;
}

// count_regions adds regions to their stacks' live counts if sign is 1, and subtracts them if it
// is -1. It returns the change in bytes. Reservations and the Go runtime's regions do not count.
static i64 count_regions(struct thread_state *thread, const struct region *regions, u64 count, i64 sign) {
	i64 bytes = 0;
	for (const struct region *region = regions; region < regions + count; region++) {
		if (!region->stack || region->is_reserved)
			continue;
		struct amount change = {sign, sign * (i64)(region->end - region->start)};
		if (thread)
			add_stack_live(get_counter(&thread->record, region->stack), change);
		bytes += change.bytes;
	}
	return bytes;
}

// trim_region returns the part of region from start to end. If another mapping has replaced
// the rest, the program's only pointer may be to that mapping, so the part is never a leak.
static struct region trim_region(struct region region, u64 start, u64 end, enum region_change change) {
	bool is_replaced = change == REGION_ADDED || change == REGION_OVERWRITTEN;
	return (struct region){start, end, region.stack, is_replaced ? 0 : region.id, region.is_reserved};
}

// splice_regions applies change to the addresses of range. The caller holds tables_lock.
static void splice_regions(struct thread_state *thread, struct region range, enum region_change change) {
	struct header *header = shim.tables;
	struct region *regions = get_regions(), replacements[3];
	u64 first = search_regions(range.start), end = first, replacement_count = 0;
	while (end < header->region_count && regions[end].start < range.end)
		end++;
	if (first < end && regions[first].start < range.start)
		replacements[replacement_count++] = trim_region(regions[first], regions[first].start, range.start, change);
	if (change == REGION_ADDED || change == REGION_COMMITTED)
		replacements[replacement_count++] = range;
	if (first < end && regions[end - 1].end > range.end)
		replacements[replacement_count++] = trim_region(regions[end - 1], range.end, regions[end - 1].end, change);
	if (replacement_count == 0 && first == end)
		return;
	u64 new_count = header->region_count - (end - first) + replacement_count;
	if (new_count > MAX_REGIONS) {
		header->dropped_count++;
		return;
	}
	i64 added_bytes = count_regions(thread, replacements, replacement_count, 1) + count_regions(thread, regions + first, end - first, -1);
	if (thread)
		add_process_live(&thread->record, (struct amount){0, added_bytes});
	else
		ADD(header->live_bytes, added_bytes);
	STORE(header->region_sequence, header->region_sequence + 1);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	memmove(regions + first + replacement_count, regions + end, (header->region_count - end) * sizeof *regions);
	memcpy(regions + first, replacements, replacement_count * sizeof *regions);
	header->region_count = new_count;
	STORE(header->region_sequence, header->region_sequence + 1);
}

// update_regions returns range with the other fields of the region that contained its first byte.
static struct region update_regions(struct region range, enum region_change change) {
	struct thread_state *thread = get_thread_state();
	lock_tables();
	const struct region *found = find_region(range.start);
	struct region previous = found ? *found : (struct region){0};
	previous.start = range.start;
	previous.end = range.end;
	splice_regions(thread, range, change);
	unlock_tables();
	return previous;
}

// commit_regions counts the reserved parts of range as allocated by the stacks that reserved them.
static void commit_regions(struct region range) {
	struct thread_state *thread = get_thread_state();
	lock_tables();
	for (u64 address = range.start; thread && address < range.end;) {
		u64 index = search_regions(address);
		if (index == shim.tables->region_count || get_regions()[index].start >= range.end)
			break;
		struct region part = get_regions()[index];
		part.start = part.start > address ? part.start : address;
		part.end = address = part.end < range.end ? part.end : range.end;
		if (!part.is_reserved)
			continue;
		part.is_reserved = false;

		// A reservation that is committed page by page stays one region.
		const struct region *previous = find_region(part.start - 1);
		bool extends_previous = previous && !previous->is_reserved && previous->stack == part.stack && previous->id == part.id;
		add_allocated(get_counter(&thread->record, part.stack), (struct amount){extends_previous ? 0 : 1, part.end - part.start});
		if (extends_previous)
			part.start = previous->start;
		splice_regions(thread, part, REGION_COMMITTED);
	}
	unlock_tables();
}
