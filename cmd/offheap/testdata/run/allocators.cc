// Programs that link the allocator that JEMALLOC, TCMALLOC or MIMALLOC selects, and call its own entry points.
#include <dlfcn.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include "testcase.h"

static bool is_filled(void *p, size_t size, char fill) {
	HIDE(p);
	return std::all_of((char *)p, (char *)p + size, [=](char byte) { return byte == fill; });
}

static bool is_aligned(void *p, size_t align) {
	HIDE(p);
	return p && (uintptr_t)p % align == 0;
}

#if defined(JEMALLOC)
#include <jemalloc/jemalloc.h>
#define ALLOCATE(size) mallocx(size, 0)
#define ALLOCATE_NAME "mallocx"
#define FREE_SIZED(p, size) sdallocx(p, size, 0)
#define REALLOCATE_ZEROED(p, size) (p ? rallocx(p, size, MALLOCX_ZERO) : mallocx(size, MALLOCX_ZERO))

CASE(use_interface) {
	size_t size = nallocx(100, 0);
	void *p = mallocx(100, MALLOCX_ZERO | MALLOCX_ALIGN(256) | MALLOCX_TCACHE_NONE);
	CHECK(is_aligned(p, 256) && size >= 100 && sallocx(p, 0) >= size && is_filled(p, sallocx(p, 0), 0));
	memset(p, 7, size = sallocx(p, 0));
	p = rallocx(p, 5000, MALLOCX_ZERO | MALLOCX_ALIGN(4096));
	CHECK(is_aligned(p, 4096) && is_filled(p, size, 7) && is_filled((char *)p + size, 5000 - size, 0));
	p = rallocx(p, 300000, MALLOCX_ZERO);
	CHECK(is_filled(p, size, 7) && is_filled((char *)p + size, 300000 - size, 0));
	size = xallocx(p, 400000, 0, 0);
	memset(p, 1, size);
	sdallocx(p, size, 0);
	dallocx(malloc(10), 0);
	free(mallocx(10, 0));
	CHECK(!mallocx(SIZE_MAX / 2, 0));

	unsigned arena;
	size = sizeof arena;
	CHECK(mallctl("arenas.create", &arena, &size, NULL, 0) == 0);
	dallocx(mallocx(10, MALLOCX_ARENA(arena)), 0);
	malloc_stats_print([](void *, const char *) {}, NULL, NULL);
}

static unsigned create_arena() {
	unsigned arena;
	size_t size = sizeof arena;
	CHECK(mallctl("arenas.create", &arena, &size, NULL, 0) == 0);
	return arena;
}

static int get_arena_flags(unsigned arena) { return MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE; }

static int call_arena_command(unsigned arena, const char *command) {
	return mallctl(("arena." + std::to_string(arena) + "." + command).c_str(), NULL, NULL, NULL, 0);
}

// Only the block of 77 bytes is leaked.
CASE(discard_arenas) {
	unsigned arena = create_arena(), other_arena = create_arena();
	USE(mallocx(77, get_arena_flags(other_arena)));
	for (int i = 0; i < 1000; i++) {
		void *p = mallocx(100, get_arena_flags(arena));
		if (i % 3 == 0)
			dallocx(p, MALLOCX_TCACHE_NONE);
		else if (i % 3 == 1)
			USE(rallocx(p, 5000, get_arena_flags(arena)));
	}
	dallocx(mallocx(100, get_arena_flags(arena)), MALLOCX_TCACHE_NONE);
	void *survivor = memset(malloc(100), 7, 100); // it may reuse the address of the last block
	CHECK(call_arena_command(arena, "reset") == 0 && is_filled(survivor, 100, 7));
	free(survivor);

	std::thread([&] {
		CHECK(mallctl("thread.arena", NULL, NULL, &arena, sizeof arena) == 0);
		USE(malloc(100000));
	}).join();
	size_t mib[3], length = 3;
	CHECK(mallctlnametomib("arena.0.destroy", mib, &length) == 0);
	mib[1] = arena;
	CHECK(mallctlbymib(mib, length, NULL, NULL, NULL, 0) == 0);
	CHECK(call_arena_command(other_arena, "purge") == 0 && call_arena_command(0, "reset") != 0);
}

CASE(free_after_reset) {
	unsigned arena = create_arena();
	void *p = mallocx(100, get_arena_flags(arena));
	call_arena_command(arena, "reset");
	dallocx(p, 0);
}

#elif defined(TCMALLOC)
#include <gperftools/malloc_extension.h>
#include <gperftools/tcmalloc.h>
#define ALLOCATE tc_malloc
#define ALLOCATE_NAME "tc_malloc"
#define FREE_SIZED tc_free_sized

CASE(use_interface) {
	MallocExtension *extension = MallocExtension::instance();
	void *p = tc_calloc(10, 10);
	CHECK(is_filled(p, 100, 0) && extension->GetOwnership(p) == MallocExtension::kOwned);
	CHECK(extension->GetAllocatedSize(p) == tc_malloc_size(p) && tc_malloc_size(p) >= extension->GetEstimatedAllocatedSize(100));
	memset(p, 7, tc_malloc_size(p));
	p = tc_realloc(p, 300000);
	CHECK(is_filled(p, 100, 7));
	free(p);
	p = tc_memalign(256, 10);
	CHECK(is_aligned(p, 256));
	tc_free(p);
	tc_free(malloc(10));
	tc_delete_sized(new long, sizeof(long));
	delete[] (char *)tc_newarray(10);
	tc_delete_aligned(tc_new_aligned(10, std::align_val_t(64)), std::align_val_t(64));

	char statistics[10000];
	extension->GetStats(statistics, sizeof statistics);
	extension->ReleaseFreeMemory();
}

#elif defined(MIMALLOC)
#include <mimalloc.h>
#define ALLOCATE mi_malloc
#define ALLOCATE_NAME "mi_malloc"
#define FREE_SIZED mi_free_size
#define REALLOCATE_ZEROED mi_rezalloc

static void use_heap() {
	mi_heap_t *heap = mi_heap_new();
	*(void **)mi_heap_malloc(heap, 8) = NULL;
	free(mi_heap_calloc(heap, 10, 10));
	mi_free(mi_heap_malloc(heap, 1100 << 20));
	char *text = (char *)mi_heap_realloc(heap, strdup("text"), 100);
	CHECK(strcmp(text, "text") == 0 && mi_heap_contains_block(heap, text) && malloc_usable_size(text) >= 100);
	text = (char *)realloc(text, 10000);
	CHECK(strcmp(text, "text") == 0 && !mi_heap_contains_block(heap, text));
	mi_free(text);

	mi_heap_t *previous = mi_heap_set_default(heap);
	USE(mi_malloc(10));
	mi_heap_set_default(previous);
	mi_heap_destroy(heap);
}

CASE(use_interface) {
	void *p = mi_zalloc_aligned(100, 256);
	size_t size = mi_usable_size(p);
	CHECK(is_aligned(p, 256) && is_filled(p, 100, 0) && mi_is_in_heap_region(p) && mi_expand(p, 50) == p && !mi_expand(p, 100000));
	memset(p, 7, size);
	p = mi_recalloc(p, 1000, 300);
	CHECK(is_filled(p, size, 7) && is_filled((char *)p + size, 300000 - size, 0));
	p = mi_realloc_aligned_at(p, 1000, 64, 8);
	CHECK(is_aligned((char *)p + 8, 64) && is_filled(p, 100, 7));
	p = reallocarray(p, 100, 100);
	CHECK(is_filled(p, 100, 7));
	mi_free_size(p, 10000);
	CHECK(!mi_mallocn(SIZE_MAX / 2, 4));
	char *text = mi_strndup("text", 2);
	CHECK(strcmp(text, "te") == 0);
	free(text);
	mi_free(mi_new_realloc(mi_new(10), 100));
	std::vector<int, mi_stl_allocator<int>> numbers(1000);
	use_heap();
	std::thread(use_heap).join();
	mi_collect(true);
}

// glibc unmaps each of these blocks at its free. mimalloc lets the kernel choose the address of a
// block of over 1 GiB, and the kernel reuses those addresses. This prints whether one matched.
CASE(reuse_freed_addresses) {
	const size_t align = 16 << 20;
	std::vector<void *> blocks(200);
	for (void *&p : blocks)
		p = memalign(align, 1);
	for (void *p : blocks)
		free(p);
	mi_heap_t *heap = mi_heap_new();
	void *p = mi_heap_malloc_aligned(heap, 1100 << 20, align);
	printf("%d", (int)std::count(blocks.begin(), blocks.end(), p));
	mi_free(p);
	mi_heap_destroy(heap);
}
#endif

static void use_standard_interface() {
	std::vector<std::string> strings(1000, std::string(100, 'x'));
	free(realloc(strdup("text"), 1000));
#ifndef MIMALLOC // its operator new aborts, if the library was compiled as C
	try {
		size_t size = SIZE_MAX / 4;
		HIDE(size);
		USE(new char[size]);
		CHECK(false);
	} catch (std::bad_alloc &) {
	}
#endif
}

// This block is allocated before main, and freed after it.
static struct static_block {
	void *p = ALLOCATE(10);
	~static_block() { FREE_SIZED(p, 10); }
} static_block;

CASE(correct) {
	use_interface();
	std::thread(use_standard_interface).join();
	free(((void *(*)(size_t, int))dlsym(RTLD_DEFAULT, ALLOCATE_NAME))(10, 0));
	void *inherited = ALLOCATE(10);
	if (fork() == 0) {
		FREE_SIZED(inherited, 10);
		use_interface();
		_exit(0);
	}
	int status;
	CHECK(wait(&status) > 0 && status == 0);
	free(inherited);
}

// Each block ends with the value of a fence, 0xfd, which must be preserved.
CASE(grow_inherited_blocks) {
#ifdef REALLOCATE_ZEROED
	static void *blocks[64];
	auto get_size = [](size_t index) { return index < 60 ? index + 8 : (size_t)3000 << 2 * (index - 60); };
	for (size_t i = 0; i < 64; i++)
		blocks[i] = memset(REALLOCATE_ZEROED(blocks[i], get_size(i)), 0xfd, get_size(i));
	if (fork() == 0) {
		for (size_t i = 0; i < 64; i++) {
			size_t size = get_size(i), added_bytes = i % 2 ? 4 : 5000;
			char *p = (char *)REALLOCATE_ZEROED(blocks[i], size + added_bytes);
			CHECK(is_filled(p, size, (char)0xfd) && is_filled(p + size, added_bytes, 0));
			free(p);
		}
		_exit(0);
	}
	int status;
	CHECK(wait(&status) > 0 && status == 0);
#endif
}

CASE(leak) {
	USE(ALLOCATE(100)); // @allocator_leak
	USE(malloc(20));
	USE(new char[3]);
}

CASE(wrong_size) {
	void *p = ALLOCATE(100);
	FREE_SIZED(p, 200); // @allocator_wrong_size
	USE(0);
}

CASE(overrun) {
	char *p = (char *)ALLOCATE(100); // @allocator_overrun
	HIDE(p);
	p[100] = 1;
	FREE_SIZED(p, 100);
}

int main(int argc, char **argv) {
	const char *case_name = argv[argc > 1];
	int found = 0;
	RUN(correct) RUN(grow_inherited_blocks) RUN(leak) RUN(wrong_size) RUN(overrun)
#if defined(JEMALLOC)
	RUN(discard_arenas) RUN(free_after_reset)
#elif defined(MIMALLOC)
	RUN(reuse_freed_addresses)
#endif
	return !found;
}
