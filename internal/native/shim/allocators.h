// Replacing jemalloc, tcmalloc and mimalloc.
//
// If one of these libraries provides the program's malloc, the shim still takes every block
// from glibc, whose layout the fences and the leak search rely on. So the library's own entry
// points, such as mallocx, must be replaced too. The shim does not export them, because programs
// test for those symbols to detect the library. Instead it patches the library's symbol table,
// and the words that the loader has already bound.
//
// The library's calls to itself keep their targets, so its other functions still work.
#pragma once

#include "dynamic.h"
#include "modules.h"

// A replacement is the shim's version of one of a library's functions.
struct replacement {
	const char *name;
	void *function;
	void *original; // NULL unless the library defines name
};

// The entry_*.h headers register their replacements in one array, which the linker builds.
#define REPLACE_AS(name, function) \
	__attribute__((used, section("offheap_replacements"), aligned(8))) \
	static struct replacement replacement_of_##name = {#name, function, NULL};
#define REPLACE(name) REPLACE_AS(name, name)
#define IMPORT(name) REPLACE_AS(name, NULL) // only for ORIGINAL
#define ORIGINAL(name) ((__typeof__(&name))replacement_of_##name.original)

extern struct replacement __start_offheap_replacements[] __attribute__((weak, visibility("hidden")));
extern struct replacement __stop_offheap_replacements[] __attribute__((weak, visibility("hidden")));

#define FOR_EACH_REPLACEMENT(replacement) \
	for (struct replacement *replacement = __start_offheap_replacements; replacement < __stop_offheap_replacements; replacement++)

static struct {
	struct link_map *library; // NULL if none is replaced
	u64 start, end;           // its addresses

	// mimalloc still allocates some blocks itself: see entry_mimalloc.h.
	bool (*owns_block)(const void *);
	void (*free)(void *);
	size_t (*get_usable_size)(void *);

	// mimalloc 2.0 maps a block of about 1 GiB or more outside the addresses that owns_block
	// covers. This ring buffer has the latest such blocks.
	const void *unindexed_blocks[64];
	u32 unindexed_count;
} replaced;

INLINE bool is_in_replaced_library(u64 address) { return replaced.start <= address && address < replaced.end; }

static const void **find_unindexed_block(const void *p) {
	for (u32 i = 0; p && i < MIN(LOAD(replaced.unindexed_count), LENGTH(replaced.unindexed_blocks)); i++)
		if (LOAD(replaced.unindexed_blocks[i]) == p)
			return &replaced.unindexed_blocks[i];
	return NULL;
}

// is_library_block reports whether the replaced library allocated p.
INLINE bool is_library_block(const void *p) { return UNLIKELY(replaced.owns_block) && (replaced.owns_block(p) || find_unindexed_block(p)); }

// add_library_block returns p, which the library has just returned.
static void *add_library_block(void *p) {
	if (p && !is_library_block(p))
		STORE(replaced.unindexed_blocks[ADD(replaced.unindexed_count, 1) % LENGTH(replaced.unindexed_blocks)], p);
	return p;
}

static void remove_library_block(const void *p) {
	const void **element = find_unindexed_block(p);
	if (element)
		STORE(*element, NULL);
}

static void free_library_block(void *p) {
	remove_library_block(p);
	replaced.free(p);
}

// find_next_definition is dlsym(RTLD_NEXT, name), but skips the replaced library.
static void *find_next_definition(const char *name) {
	if (!find_function(replaced.library, name))
		return dlsym(RTLD_NEXT, name);
	void *function = NULL;
	for (struct link_map *module = find_link_map(&shim)->l_next; module && !function; module = module->l_next)
		function = module == replaced.library ? NULL : find_function(module, name);
	return function;
}

static void rebind_word(struct binding binding) {
	// A lazy binding in the library points into the library too, to its PLT.
	if (!is_in_replaced_library(*binding.word))
		return;
	bool is_internal_call = binding.module == replaced.library && !binding.is_data;
	FOR_EACH_REPLACEMENT(replacement)
		if (replacement->original && replacement->function && strcmp(replacement->name, binding.name) == 0)
			patch_word(binding.word, (u64)(is_internal_call ? replacement->original : replacement->function));
}

// replace_allocator_library does nothing unless a known library defines the next malloc. It must
// not allocate: tcmalloc and mimalloc define the functions that next initially points to.
static void replace_allocator_library(void) {
	struct dl_find_object object;
	if (_dl_find_object(dlsym(RTLD_NEXT, "malloc"), &object) != 0)
		return;
	struct link_map *library = object.dlfo_link_map;
	if (!find_function(library, "mallocx") && !find_function(library, "tc_malloc") && !find_function(library, "mi_malloc"))
		return;
	replaced.library = library;
	replaced.start = (u64)object.dlfo_map_start;
	replaced.end = (u64)object.dlfo_map_end;
	replaced.owns_block = find_function(library, "mi_is_in_heap_region");
	replaced.free = find_function(library, "mi_free");
	replaced.get_usable_size = find_function(library, "mi_usable_size");
	FOR_EACH_REPLACEMENT(replacement) {
		replacement->original = find_function(library, replacement->name);
		if (replacement->function)
			redirect_symbol(library, replacement->name, replacement->function);
	}
	for (struct link_map *module = get_executable_link_map(); module; module = module->l_next)
		visit_bindings(module, rebind_word);

	next.malloc = find_function(process.libc, "malloc");
	next.calloc = find_function(process.libc, "calloc");
	next.realloc = find_function(process.libc, "realloc");
	next.memalign = find_function(process.libc, "memalign");
	next.free = find_function(process.libc, "free");
}
