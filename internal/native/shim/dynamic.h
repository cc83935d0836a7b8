// Reading and patching the dynamic symbols and the relocated words of loaded modules.
#pragma once

#include "base.h"

// get_dynamic_value returns the value with the given tag in module's dynamic section, or 0.
static u64 get_dynamic_value(const struct link_map *module, Elf64_Sxword tag) {
	for (const Elf64_Dyn *entry = module->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

// get_dynamic_table returns the table with the given tag in module's dynamic section, or NULL.
// Whether the loader has already added the bias depends on the section's permissions.
static void *get_dynamic_table(const struct link_map *module, Elf64_Sxword tag) {
	u64 address = get_dynamic_value(module, tag);
	return (void *)(address && address < module->l_addr ? address + module->l_addr : address);
}

// find_dynamic_symbol looks name up in the GNU hash table of module, which may be NULL.
static Elf64_Sym *find_dynamic_symbol(const struct link_map *module, const char *name) {
	const struct { u32 bucket_count, first_symbol, bloom_words, bloom_shift; u64 bloom[]; }
		*table = module ? get_dynamic_table(module, DT_GNU_HASH) : NULL;
	if (!table)
		return NULL;
	Elf64_Sym *symbols = get_dynamic_table(module, DT_SYMTAB);
	const char *names = get_dynamic_table(module, DT_STRTAB);
	u32 hash = 5381;
	for (const char *c = name; *c; c++)
		hash = hash * 33 + *c;
	const u32 *buckets = (const u32 *)(table->bloom + table->bloom_words), *chain = buckets + table->bucket_count;
	for (u32 i = buckets[hash % table->bucket_count]; i >= table->first_symbol; i++) {
		if (strcmp(names + symbols[i].st_name, name) == 0)
			return &symbols[i];
		bool is_last_in_bucket = chain[i - table->first_symbol] & 1;
		if (is_last_in_bucket)
			break;
	}
	return NULL;
}

// find_function returns module's own definition of name, or NULL. Unlike dlsym, it never allocates.
static void *find_function(const struct link_map *module, const char *name) {
	const Elf64_Sym *symbol = find_dynamic_symbol(module, name);
	return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? (void *)(module->l_addr + symbol->st_value) : NULL;
}

// get_protection returns the mprotect flags of the page that contains address, which is in a
// module that has been relocated.
static int get_protection(void *address) {
	struct dl_find_object object;
	if (_dl_find_object(address, &object) != 0)
		return PROT_READ | PROT_WRITE;
	// The executable's map may be one segment, which need not be the one with its headers.
	bool is_executable = !object.dlfo_link_map->l_prev;
	const Elf64_Ehdr *header = object.dlfo_map_start;
	const Elf64_Phdr *segments = is_executable ? (const void *)getauxval(AT_PHDR) : (const u8 *)header + header->e_phoff;
	u64 segment_count = is_executable ? getauxval(AT_PHNUM) : header->e_phnum;
	u64 link_time_address = (u64)address - object.dlfo_link_map->l_addr;
	int protection = PROT_READ;
	for (const Elf64_Phdr *segment = segments; segment < segments + segment_count; segment++) {
		u64 start = segment->p_vaddr & -PAGE_BYTES, end = segment->p_vaddr + segment->p_memsz;
		if (segment->p_type == PT_GNU_RELRO && start <= link_time_address && link_time_address < (end & -PAGE_BYTES))
			return PROT_READ;
		if (segment->p_type == PT_LOAD && start <= link_time_address && link_time_address < end)
			protection |= (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
	}
	return protection;
}

// patch_word stores value in an aligned word of a module, even if its page is read-only.
static void patch_word(u64 *word, u64 value) {
	int saved_errno = errno, protection = get_protection(word);
	void *page = (void *)((u64)word & -PAGE_BYTES);
	if (set_protection(page, PAGE_BYTES, protection | PROT_WRITE) == 0) {
		STORE(*word, value);
		set_protection(page, PAGE_BYTES, protection);
	}
	errno = saved_errno;
}

// redirect_symbol makes later lookups of the function name in module return target.
static void redirect_symbol(const struct link_map *module, const char *name, void *target) {
	if (find_function(module, name))
		patch_word(&find_dynamic_symbol(module, name)->st_value, (u64)target - module->l_addr);
}

// A binding is a word in which the loader stores the address of a symbol.
struct binding {
	const struct link_map *module;
	const char *name;
	u64 *word;
	bool is_data; // it is in a variable, such as a vtable, and not in the global offset table
};

static void visit_bindings(const struct link_map *module, void (*visit)(struct binding)) {
	static const Elf64_Sxword tags[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
	const Elf64_Sym *symbols = get_dynamic_table(module, DT_SYMTAB);
	const char *names = get_dynamic_table(module, DT_STRTAB);
	for (size_t i = 0; i < LENGTH(tags); i++) {
		const Elf64_Rela *relocation = get_dynamic_table(module, tags[i][0]);
		for (u64 count = get_dynamic_value(module, tags[i][1]) / sizeof *relocation; count > 0; count--, relocation++) {
			u32 type = ELF64_R_TYPE(relocation->r_info);
			u64 *word = (u64 *)(module->l_addr + relocation->r_offset);
			if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || (type == R_X86_64_64 && (u64)word % sizeof *word == 0))
				visit((struct binding){module, names + symbols[ELF64_R_SYM(relocation->r_info)].st_name, word, type == R_X86_64_64});
		}
	}
}
