// The three methods of making the pages of a guarded block accessible and inaccessible.
#pragma once

#include "userfault.h"

#ifndef MADV_GUARD_INSTALL // Linux 6.13
enum { MADV_GUARD_INSTALL = 102, MADV_GUARD_REMOVE };
#endif

enum protection_method {
	BY_MPROTECT,     // each live block adds two mappings, of which a process can have about 65,000
	BY_GUARD_REGION, // markers in the page tables, within one mapping
	BY_USERFAULT,    // for single pages
};

// install_guard_region discards the pages' contents. The kernel rejects locked pages.
static bool install_guard_region(u64 address, u64 size) {
	void *p = (void *)address;
	return madvise(p, size, MADV_GUARD_INSTALL) == 0 || (munlock(p, size) == 0 && madvise(p, size, MADV_GUARD_INSTALL) == 0);
}

// prepare_pages converts reserved pages to the inaccessible pages of method.
static bool prepare_pages(enum protection_method method, u64 address, u64 size) {
	if (method == BY_MPROTECT)
		return true;
	return set_protection((void *)address, size, PROT_READ | PROT_WRITE) == 0 && (method == BY_USERFAULT || install_guard_region(address, size));
}

// open_pages makes inaccessible pages accessible. They are then zero.
static bool open_pages(enum protection_method method, u64 address, u64 size) {
	if (method == BY_MPROTECT)
		return set_protection((void *)address, size, PROT_READ | PROT_WRITE) == 0;
	if (method == BY_GUARD_REGION)
		return madvise((void *)address, size, MADV_GUARD_REMOVE) == 0;
	return map_zeroed_page(address);
}

// close_pages makes pages inaccessible, and returns their memory to the OS.
static bool close_pages(enum protection_method method, u64 address, u64 size) {
	if (method == BY_MPROTECT)
		return reserve_pages(address, size) != MAP_FAILED;
	if (method == BY_USERFAULT && ensure_userfault())
		return unmap_page(address);
	return install_guard_region(address, size);
}
