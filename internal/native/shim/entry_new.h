// C++'s operator new and operator delete.
//
// They call the C++ library's operator in two cases. If an allocation fails, that operator
// calls the new handler and throws. If the program replaces any operator, the standard
// requires the others to call the replacement, as the library's do; those blocks then reach
// the shim through malloc and free.
#pragma once

#include "operators.h"
#include "redirect.h"
#include "track.h"

static void *library_operators[LENGTH(operator_names)];

// resolve_library_operator also searches a C++ library that only a plugin has loaded.
COLD void *resolve_library_operator(enum operator_index index) {
	static const char *const libraries[] = {"libstdc++.so.6", "libc++abi.so.1"};
	void *function = find_next_definition(operator_names[index]);
	for (size_t i = 0; !function && i < LENGTH(libraries); i++) {
		void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
		function = library ? dlsym(library, operator_names[index]) : NULL;
	}
	STORE(library_operators[index], function);
	return function;
}

#define LIBRARY_OPERATOR(name) \
	((__typeof__(&name))(LOAD(library_operators[INDEX##name]) ?: resolve_library_operator(INDEX##name)))

// resolve_callers_operator searches the module of the return address pc, which may have the C++
// library linked in statically. The result is not cached, since that module can be unloaded.
// The library's new[] tail-calls new, for which pc is in the shim, so the last caller is used.
COLD void *resolve_callers_operator(void *pc, const char *name) {
	THREAD_LOCAL struct link_map *caller;
	if (find_link_map(pc) != find_link_map(&shim))
		caller = find_link_map(pc);
	void *module = caller && *caller->l_name ? dlopen(caller->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	if (!module)
		return NULL;
	void *function = dlsym(module, name);
	next.dlclose(module);
	return find_link_map(function) == find_link_map(&shim) ? NULL : function;
}

INLINE bool uses_library_operators(void) {
	if (UNLIKELY(!process.initialized))
		start_shim();
	return UNLIKELY(process.replaces_new || process.foreign_malloc);
}

// mark_library_new is for a block that the library's operator new got from malloc.
static void *mark_library_new(void *p) {
	struct entry *entry = is_tracking() ? find_block(p) : NULL;
	if (entry && get_state(*entry) == LIVE)
		set_function(entry, LIBRARY_NEW);
	return p;
}

// The library's operator decides what an invalid alignment does.
INLINE bool is_valid_new(enum function function, size_t align) {
	return function == NEW || function == NEW_ARRAY || is_power_of_two(align);
}

// Without a library operator no exception can be thrown, so only the nothrow forms return.
#define DEFINE_NEW(name, parameters, arguments, function, alignment) \
	EXPORT void *name parameters { \
		if (uses_library_operators() && LIBRARY_OPERATOR(name)) \
			return LIBRARY_OPERATOR(name) arguments; \
		void *p = is_valid_new(function, alignment) ? allocate_block(function, size, alignment) : NULL; \
		if (LIKELY(p)) \
			return p; \
		__typeof__(&name) fallback = LIBRARY_OPERATOR(name) ?: resolve_callers_operator(__builtin_return_address(0), #name); \
		if (fallback) \
			return mark_library_new(fallback arguments); \
		if (!strstr(#name, "nothrow")) \
			abort(); \
		return NULL; \
	}

#define DEFINE_DELETE(name, parameters, arguments, family, size_argument) \
	EXPORT void name parameters { \
		if (uses_library_operators() && LIBRARY_OPERATOR(name)) \
			LIBRARY_OPERATOR(name) arguments; \
		else \
			free_block(p, family, size_argument); \
	}

FOR_EACH_OPERATOR(DEFINE_NEW, DEFINE_DELETE)

#define OPERATOR_ALIAS(name, ...) DEFINE_ALIAS(name)
FOR_EACH_OPERATOR(OPERATOR_ALIAS, OPERATOR_ALIAS)

#define OPERATOR_ADDRESS(name, ...) shim_##name,

// redirect_operators does for the C++ library what redirect_libc does for glibc.
__attribute__((constructor)) static void redirect_operators(void) {
	void *const shim_operators[] = {FOR_EACH_OPERATOR(OPERATOR_ADDRESS, OPERATOR_ADDRESS)};
	if (!ensure_started() || process.replaces_new)
		return;
	for (size_t i = 0; i < LENGTH(operator_names); i++) {
		if (process.has_cxx_library)
			redirect_symbol(find_link_map(resolve_library_operator(i)), operator_names[i], shim_operators[i]);
		redirect_symbol(replaced.library, operator_names[i], shim_operators[i]);
	}
}
