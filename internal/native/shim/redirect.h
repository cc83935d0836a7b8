// Redirecting glibc's own symbols to the shim.
//
// Interposition relies on the lookup order, which a library loaded with RTLD_DEEPBIND and a
// dlsym on glibc's handle both bypass. They would allocate untracked blocks, and free tracked
// blocks without updating their entries. So the shim writes its own addresses into glibc's
// dynamic symbol table, where every later lookup finds them.
#pragma once

#include "dynamic.h"
#include "entry_malloc.h"
#include "entry_mmap.h"

#define FOR_EACH_REDIRECTED_FUNCTION(X) \
	X(malloc) X(free) X(free_sized) X(free_aligned_sized) X(calloc) X(realloc) X(memalign) X(aligned_alloc) X(valloc) \
	X(pvalloc) X(posix_memalign) X(malloc_usable_size) X(dlclose) X(mmap) X(mmap64) X(munmap) X(mremap) \
	X(mprotect) X(sbrk) X(brk)

// The aliases refer to the shim's definitions even if the program overrides the exported names.
#if __has_attribute(copy)
#define DEFINE_ALIAS(name) static __typeof__(name) shim_##name __attribute__((alias(#name), copy(name)));
#else
#define DEFINE_ALIAS(name) static __typeof__(name) shim_##name __attribute__((alias(#name)));
#endif
FOR_EACH_REDIRECTED_FUNCTION(DEFINE_ALIAS)

// redirect_libc also redirects a replaced allocator library.
// It skips a function that another library wraps after the shim in the lookup order.
// That wrapper would find the shim as its next definition, and the two would call each other.
__attribute__((constructor)) static void redirect_libc(void) {
#define NAME_AND_ADDRESS(name) {#name, shim_##name},
	static const struct { const char *name; void *address; } functions[] = {FOR_EACH_REDIRECTED_FUNCTION(NAME_AND_ADDRESS)};
	if (!ensure_started())
		return;
	for (size_t i = 0; i < LENGTH(functions); i++) {
		const char *name = functions[i].name;
		if (find_dynamic_symbol(process.libc, name) && find_link_map(find_next_definition(name)) == process.libc)
			redirect_symbol(process.libc, name, functions[i].address);
		redirect_symbol(replaced.library, name, functions[i].address);
	}
}
