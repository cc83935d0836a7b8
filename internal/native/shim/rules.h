// The cache of unwinding rules, by return address.
#pragma once

#include "cfi.h"
#include "modules.h"

// match_go_call recognizes the Go runtime's calls into C, which have no CFI, by the machine
// code before the return address pc. That works on a stripped program, and the match also
// verifies the frame layout that unwind.h relies on: with a Go release that changes the
// code, stacks have only C frames, and no invalid address is read.
static enum rule_kind match_go_call(const u8 *pc) {
	static const u8 asmcgocall[] = {
		0x48, 0x89, 0x7c, 0x24, 0x08, // MOVQ DI, 8(SP)   the goroutine
		0x48, 0x8b, 0x7f, 0x08,       // MOVQ 8(DI), DI   the top of its stack
		0x48, 0x29, 0xd7,             // SUBQ DX, DI
		0x48, 0x89, 0x3c, 0x24,       // MOVQ DI, 0(SP)   its depth
		0xe8,                         // CALL, and a 4-byte target
	};
	static const u8 call_cgo_mmap[] = {
		0x48, 0x89, 0xe3,       // MOVQ SP, BX
		0x48, 0x83, 0xe4, 0xf0, // ANDQ $~15, SP
		0x48, 0x89, 0x1c, 0x24, // MOVQ BX, 0(SP)
		0xff, 0xd0,             // CALL AX
	};
	if ((u64)pc % PAGE_BYTES < 32 && !find_link_map((void *)(pc - PAGE_BYTES)))
		return NO_CFI;
	if (memcmp(pc - 4 - sizeof asmcgocall, asmcgocall, sizeof asmcgocall) == 0) {
		shim.tables->go_frames_seen = true;
		return CGO_CALL;
	}
	return memcmp(pc - sizeof call_cgo_mmap, call_cgo_mmap, sizeof call_cgo_mmap) == 0 ? GO_MMAP_CALL : NO_CFI;
}

// A cache entry is one word, so threads share the cache without a lock. Its high half is
// the tag: the address bits that the set index does not imply. Its low half is the rule.
enum { KIND_BITS = 3, SAVED_BP_BITS = 8 };

INLINE struct rule unpack_rule(u32 packed) {
	return (struct rule){
		packed % (1 << KIND_BITS),
		(packed >> (KIND_BITS + SAVED_BP_BITS)) * 8,
		(packed >> KIND_BITS) % (1 << SAVED_BP_BITS) * 8,
	};
}

// pack_rule returns OUTERMOST if the rule's offsets do not fit.
static u32 pack_rule(struct rule rule) {
	u32 packed = rule.kind | rule.saved_bp_offset / 8 << KIND_BITS | (u64)rule.offset / 8 << (KIND_BITS + SAVED_BP_BITS);
	struct rule unpacked = unpack_rule(packed);
	return unpacked.offset == rule.offset && unpacked.saved_bp_offset == rule.saved_bp_offset ? packed : OUTERMOST;
}

COLD u32 decode_and_cache_rule(u64 *set, u64 pc) {
	int saved_errno = errno;
	struct rule rule = {.kind = NO_CFI};
	struct dl_find_object object;
	if (_dl_find_object((void *)(pc - 1), &object) == 0) {
		record_module(&object);
		rule = decode_rule(object.dlfo_eh_frame, pc - 1); // the call, not the next instruction
		if (rule.kind == NO_CFI)
			rule.kind = match_go_call((const u8 *)pc);
	}
	u32 packed = pack_rule(rule);
	if (LOAD(shim.active_dlclose_count) <= 0) {
		STORE(set[1], LOAD(set[0]));
		STORE(set[0], pc >> RULE_SET_BITS << 32 | packed);
	}
	errno = saved_errno;
	return packed;
}

// get_rule returns the rule for the return address pc.
INLINE struct rule get_rule(u64 pc) {
	u64 tag = pc >> RULE_SET_BITS, *set = shim.rule_cache[(pc ^ tag) % (1 << RULE_SET_BITS)];
	u64 entry = LOAD(set[0]);
	if (UNLIKELY(entry >> 32 != tag)) {
		entry = LOAD(set[1]);
		if (entry >> 32 != tag)
			entry = decode_and_cache_rule(set, pc);
	}
	return unpack_rule(entry);
}

// clear_rule_cache is called before a module is unloaded, since another may reuse its addresses.
static void clear_rule_cache(void) {
	int saved_errno = errno;
	if (madvise(shim.rule_cache, sizeof shim.rule_cache, MADV_DONTNEED) != 0)
		for (int i = 0; i < 2 << RULE_SET_BITS; i++)
			STORE(shim.rule_cache[i / 2][i % 2], 0);
	ADD(shim.unload_sequence, 1);
	errno = saved_errno;
}
