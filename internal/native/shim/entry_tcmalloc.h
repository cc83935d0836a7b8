// The interface of gperftools' tcmalloc. It also has jemalloc's nallocx.
#pragma once

#include "entry_jemalloc.h"
#include "entry_new.h"

REPLACE_AS(tc_malloc, shim_malloc)
REPLACE_AS(tc_malloc_skip_new_handler, shim_malloc)
REPLACE_AS(tc_calloc, shim_calloc)
REPLACE_AS(tc_realloc, shim_realloc)
REPLACE_AS(tc_memalign, shim_memalign)
REPLACE_AS(tc_posix_memalign, shim_posix_memalign)
REPLACE_AS(tc_valloc, shim_valloc)
REPLACE_AS(tc_pvalloc, shim_pvalloc)
REPLACE_AS(tc_free, shim_free)
REPLACE_AS(tc_cfree, shim_free)
REPLACE_AS(tc_free_sized, shim_free_sized)
REPLACE_AS(tc_malloc_size, shim_malloc_usable_size)
REPLACE_AS(tc_nallocx, nallocx)

// n and d are the parts of the mangled names that distinguish the array forms.
#define REPLACE_OPERATORS(new, n, delete, d) \
	REPLACE_AS(tc_##new, shim__Zn##n##m) \
	REPLACE_AS(tc_##new##_nothrow, shim__Zn##n##mRKSt9nothrow_t) \
	REPLACE_AS(tc_##new##_aligned, shim__Zn##n##mSt11align_val_t) \
	REPLACE_AS(tc_##new##_aligned_nothrow, shim__Zn##n##mSt11align_val_tRKSt9nothrow_t) \
	REPLACE_AS(tc_##delete, shim__Zd##d##Pv) \
	REPLACE_AS(tc_##delete##_sized, shim__Zd##d##Pvm) \
	REPLACE_AS(tc_##delete##_nothrow, shim__Zd##d##PvRKSt9nothrow_t) \
	REPLACE_AS(tc_##delete##_aligned, shim__Zd##d##PvSt11align_val_t) \
	REPLACE_AS(tc_##delete##_sized_aligned, shim__Zd##d##PvmSt11align_val_t) \
	REPLACE_AS(tc_##delete##_aligned_nothrow, shim__Zd##d##PvSt11align_val_tRKSt9nothrow_t)

REPLACE_OPERATORS(new, w, delete, l)
REPLACE_OPERATORS(newarray, a, deletearray, a)

// The methods of MallocExtension that concern one block. Its C functions call them.

enum tcmalloc_ownership { TCMALLOC_OWNED = 1, TCMALLOC_NOT_OWNED };

static size_t get_allocated_size(UNUSED void *extension, void *p) { return shim_malloc_usable_size(p); }

static size_t get_estimated_allocated_size(UNUSED void *extension, size_t size) { return size; }

static enum tcmalloc_ownership get_ownership(UNUSED void *extension, void *p) {
	return may_be_live_block(p) ? TCMALLOC_OWNED : TCMALLOC_NOT_OWNED;
}

#define REPLACE_METHODS(class) \
	REPLACE_AS(class##16GetAllocatedSizeEPKv, get_allocated_size) \
	REPLACE_AS(class##25GetEstimatedAllocatedSizeEm, get_estimated_allocated_size) \
	REPLACE_AS(class##12GetOwnershipEPKv, get_ownership)

REPLACE_METHODS(_ZN22TCMallocImplementation)
REPLACE_METHODS(_ZN25DebugMallocImplementation)
