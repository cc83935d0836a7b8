// The list of C++'s replaceable allocation operators, under their mangled names.
#pragma once

#include "allocators.h"

// Each entry is: name, parameters, arguments, family, and the alignment or the size.
#define NEW_OPERATORS(X, n, plain, aligned) \
	X(_Zn##n##m, (size_t size), (size), plain, 0) \
	X(_Zn##n##mRKSt9nothrow_t, (size_t size, void *tag), (size, tag), plain, 0) \
	X(_Zn##n##mSt11align_val_t, (size_t size, size_t align), (size, align), aligned, align) \
	X(_Zn##n##mSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, void *tag), (size, align, tag), aligned, align)

#define DELETE_OPERATORS(X, d, plain, aligned) \
	X(_Zd##d##Pv, (void *p), (p), plain, UNSIZED) \
	X(_Zd##d##Pvm, (void *p, size_t size), (p, size), plain, size) \
	X(_Zd##d##PvRKSt9nothrow_t, (void *p, void *tag), (p, tag), plain, UNSIZED) \
	X(_Zd##d##PvSt11align_val_t, (void *p, size_t align), (p, align), aligned, UNSIZED) \
	X(_Zd##d##PvmSt11align_val_t, (void *p, size_t size, size_t align), (p, size, align), aligned, size) \
	X(_Zd##d##PvSt11align_val_tRKSt9nothrow_t, (void *p, size_t align, void *tag), (p, align, tag), aligned, UNSIZED)

#define FOR_EACH_OPERATOR(on_new, on_delete) \
	NEW_OPERATORS(on_new, w, NEW, ALIGNED_NEW) \
	NEW_OPERATORS(on_new, a, NEW_ARRAY, ALIGNED_NEW_ARRAY) \
	DELETE_OPERATORS(on_delete, l, NEW, ALIGNED_NEW) \
	DELETE_OPERATORS(on_delete, a, NEW_ARRAY, ALIGNED_NEW_ARRAY)

#define OPERATOR_NAME(name, ...) #name,
#define OPERATOR_INDEX(name, ...) INDEX##name,

static const char *const operator_names[] = {FOR_EACH_OPERATOR(OPERATOR_NAME, OPERATOR_NAME)};
enum operator_index { FOR_EACH_OPERATOR(OPERATOR_INDEX, OPERATOR_INDEX) };

// inspect_operators sets process.has_cxx_library and process.replaces_new.
static void inspect_operators(void) {
	struct link_map *next_module = find_link_map(find_next_definition(operator_names[0]));
	process.has_cxx_library = next_module && (strstr(next_module->l_name, "libstdc++") || strstr(next_module->l_name, "libc++"));
	process.replaces_new = next_module && !process.has_cxx_library;
	for (size_t i = 0; i < LENGTH(operator_names); i++)
		if (find_link_map(dlsym(RTLD_DEFAULT, operator_names[i])) != find_link_map(&shim))
			process.replaces_new = true;
}
