// A decoder for .eh_frame: the call frame information (CFI) of DWARF 5, section 6.4, with
// the changes that the LSB lists. Distributions build without frame pointers, so their
// libraries cannot be unwound in any other way.
//
// It tracks only the canonical frame address (CFA) and rbp. libgcc's unwinder restores
// every register, caches nothing, and may take locks.
#pragma once

#include "base.h"

enum rule_kind {
	NO_CFI,       // there is no information for this address
	OUTERMOST,    // also a frame that the other kinds cannot describe
	CFA_FROM_SP,  // the CFA is rsp + offset
	CFA_FROM_BP,  // the CFA is rbp + offset
	REALIGNED,    // the CFA is stored at rbp - offset, and the caller's rbp at rbp
	SIGNAL_FRAME, // rsp points to the ucontext_t of the interrupted code
	CGO_CALL,     // the return address of a cgo call
	GO_MMAP_CALL, // the return address of the Go runtime's call of mmap or munmap
};

// A rule specifies how to compute the caller's frame from a function's frame.
struct rule {
	enum rule_kind kind;
	i64 offset;
	i64 saved_bp_offset; // rbp is stored this far below the CFA; 0 if it is unchanged
};

enum { DWARF_RBP = 6, DWARF_RSP = 7, DWARF_RETURN_ADDRESS = 16, DW_OP_deref = 0x06, DW_OP_breg_rbp = 0x70 + DWARF_RBP };

static u64 read_leb128(const u8 **cursor, bool is_signed) {
	u64 value = 0, shift = 0, byte;
	do {
		byte = *(*cursor)++;
		value |= (byte & 0x7f) << (shift & 63);
		shift += 7;
	} while (byte & 0x80);
	return is_signed && (byte & 0x40) && shift < 64 ? value | -1ull << shift : value;
}

static u64 read_uleb(const u8 **cursor) { return read_leb128(cursor, false); }
static i64 read_sleb(const u8 **cursor) { return read_leb128(cursor, true); }

static u64 read_uint(const u8 **cursor, int size) {
	u64 value = 0;
	for (int i = 0; i < size; i++)
		value |= (u64)*(*cursor)++ << 8 * i;
	return value;
}

// get_pointer_size returns the size of a pointer with a DW_EH_PE encoding.
static int get_pointer_size(u8 encoding) { return (encoding & 7) == 2 ? 2 : (encoding & 7) == 3 ? 4 : 8; }

// A cie is a common information entry, which the entries of many functions share.
struct cie {
	u64 code_alignment;
	i64 data_alignment;
	int pointer_size;
	bool has_augmentation_data, is_signal_frame;
	const u8 *instructions, *end;
};

static struct cie read_cie(const u8 *p) {
	struct cie cie = {.pointer_size = 8};
	u64 length = read_uint(&p, 4);
	cie.end = p + length;
	const char *augmentation = (const char *)p + 5; // after the id and the version
	p += 5 + strlen(augmentation) + 1;
	cie.code_alignment = read_uleb(&p);
	cie.data_alignment = read_sleb(&p);
	read_uleb(&p); // the return address's column
	cie.has_augmentation_data = *augmentation == 'z';
	length = cie.has_augmentation_data ? read_uleb(&p) : 0;
	cie.instructions = p + length;
	for (; *augmentation; augmentation++) {
		if (*augmentation == 'R')
			cie.pointer_size = get_pointer_size(*p++);
		else if (*augmentation == 'P')
			p += 1 + get_pointer_size(*p);
		else if (*augmentation == 'L')
			p++;
		else if (*augmentation == 'S')
			cie.is_signal_frame = true;
	}
	return cie;
}

// A cfi_row is one row of the table that CFI instructions describe.
struct cfi_row {
	int32_t offset, saved_bp_offset;
	u8 cfa_base; // a register, or BASE_DEREF_RBP, or BASE_UNSUPPORTED
	bool is_outermost;
};
enum { BASE_DEREF_RBP = 100, BASE_UNSUPPORTED, NOT_RECOVERABLE = -1, MAX_REMEMBERED_ROWS = 8 };

static void set_saved_register(struct cfi_row *row, u64 reg, i64 offset_below_cfa) {
	if (reg == DWARF_RBP)
		row->saved_bp_offset = offset_below_cfa;
	if (reg == DWARF_RETURN_ADDRESS)
		row->is_outermost = offset_below_cfa != 8;
}

// execute_cfi applies the instructions from p to end to row, and returns the row for the
// address that is target bytes into the function.
static struct cfi_row execute_cfi(const struct cie *cie, const u8 *p, const u8 *end, u64 target, struct cfi_row row) {
	struct cfi_row initial = row, remembered[MAX_REMEMBERED_ROWS];
	u64 location = 0, depth = 0, length;
	while (p < end && location <= target) {
		u8 opcode = *p++;
		u64 operand = opcode & 0x3f;
		switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
		case 0x00: // nop
			break;
		case 0x40: // advance_loc
			location += operand * cie->code_alignment;
			break;
		case 0x02: case 0x03: case 0x04: // advance_loc1, advance_loc2, advance_loc4
			location += read_uint(&p, 1 << (opcode - 2)) * cie->code_alignment;
			break;
		case 0x05: // offset_extended
			operand = read_uleb(&p);
			__attribute__((fallthrough));
		case 0x80: // offset
			set_saved_register(&row, operand, -cie->data_alignment * read_uleb(&p));
			break;
		case 0x11: // offset_extended_sf
			operand = read_uleb(&p);
			set_saved_register(&row, operand, -cie->data_alignment * read_sleb(&p));
			break;
		case 0x06: // restore_extended
			operand = read_uleb(&p);
			__attribute__((fallthrough));
		case 0xc0: // restore
			set_saved_register(&row, operand, operand == DWARF_RBP ? initial.saved_bp_offset : 8);
			break;
		case 0x07: // undefined
			set_saved_register(&row, read_uleb(&p), NOT_RECOVERABLE);
			break;
		case 0x08: // same_value
			set_saved_register(&row, read_uleb(&p), 0);
			break;
		case 0x09: // register
			set_saved_register(&row, read_uleb(&p), NOT_RECOVERABLE);
			read_uleb(&p);
			break;
		case 0x0a: // remember_state
			remembered[depth++ % MAX_REMEMBERED_ROWS] = row;
			break;
		case 0x0b: // restore_state
			if (depth > 0)
				row = remembered[--depth % MAX_REMEMBERED_ROWS];
			break;
		case 0x0c: // def_cfa
			row.cfa_base = read_uleb(&p);
			row.offset = read_uleb(&p);
			break;
		case 0x12: // def_cfa_sf
			row.cfa_base = read_uleb(&p);
			row.offset = cie->data_alignment * read_sleb(&p);
			break;
		case 0x0d: // def_cfa_register
			row.cfa_base = read_uleb(&p);
			break;
		case 0x0e: // def_cfa_offset
			row.offset = read_uleb(&p);
			break;
		case 0x13: // def_cfa_offset_sf
			row.offset = cie->data_alignment * read_sleb(&p);
			break;
		case 0x2e: // GNU_args_size
			read_uleb(&p);
			break;
		case 0x0f: { // def_cfa_expression
			length = read_uleb(&p);
			const u8 *rest = p + 1;
			row.offset = -read_sleb(&rest);
			bool is_deref_rbp = *p == DW_OP_breg_rbp && rest == p + length - 1 && *rest == DW_OP_deref;
			row.cfa_base = is_deref_rbp ? BASE_DEREF_RBP : BASE_UNSUPPORTED;
			p += length;
			break;
		}
		case 0x10: case 0x16: // expression, val_expression
			set_saved_register(&row, read_uleb(&p), NOT_RECOVERABLE);
			length = read_uleb(&p);
			p += length;
			break;
		default:
			return (struct cfi_row){.is_outermost = true};
		}
	}
	return row;
}

// decode_rule returns the rule at pc. index is the .eh_frame_hdr of pc's module.
static struct rule decode_rule(const u8 *index, u64 pc) {
	// Every linker writes the same encoding: a count, then sorted pairs of 32-bit offsets.
	if (!index || index[0] != 1 || get_pointer_size(index[1]) != 4 || index[2] != 0x03 || index[3] != 0x3b)
		return (struct rule){.kind = NO_CFI};
	const struct { int32_t function, entry; } *pairs = (const void *)(index + 12);
	u32 low = 0, high = *(const u32 *)(index + 8);
	while (low < high) {
		u32 middle = low + (high - low) / 2;
		if ((u64)index + pairs[middle].function <= pc)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return (struct rule){.kind = NO_CFI};

	const u8 *p = index + pairs[low - 1].entry;
	u64 length = read_uint(&p, 4), target = pc - ((u64)index + pairs[low - 1].function);
	const u8 *end = p + length, *cie_pointer = p;
	struct cie cie = read_cie(cie_pointer - read_uint(&p, 4));
	p += cie.pointer_size; // the function's start, which is also in the index
	u64 function_size = read_uint(&p, cie.pointer_size);
	if (target >= function_size)
		return (struct rule){.kind = NO_CFI};
	if (cie.is_signal_frame)
		return (struct rule){.kind = SIGNAL_FRAME};
	length = cie.has_augmentation_data ? read_uleb(&p) : 0;
	struct cfi_row initial = execute_cfi(&cie, cie.instructions, cie.end, 0, (struct cfi_row){0});
	struct cfi_row row = execute_cfi(&cie, p + length, end, target, initial);

	if (!row.is_outermost && row.cfa_base == BASE_DEREF_RBP)
		return (struct rule){REALIGNED, row.offset, 0};
	if (row.is_outermost || row.saved_bp_offset < 0 || (row.cfa_base != DWARF_RSP && row.cfa_base != DWARF_RBP))
		return (struct rule){.kind = OUTERMOST};
	return (struct rule){row.cfa_base == DWARF_RSP ? CFA_FROM_SP : CFA_FROM_BP, row.offset, row.saved_bp_offset};
}
