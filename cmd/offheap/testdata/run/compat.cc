// Correct programs, which must behave the same with and without the shim.
#include <cerrno>
#include <dlfcn.h>
#include <malloc.h>
#include <new>
#include <sys/mman.h>
#include <ucontext.h>

#include "testcase.h"

static char **arguments;

// The plugin is deepbind_plugin.cc.
CASE(deepbind) {
	void *plugin = dlopen(arguments[2], RTLD_LAZY | RTLD_DEEPBIND);
	CHECK(plugin);
	auto exchange = (char *(*)(char *, int *))dlsym(plugin, "exchange");
	for (int i = 0; i < 5; i++)
		free(exchange(strdup("a message"), new int));
}

// Python's ctypes finds functions this way.
CASE(libc_handle) {
	void *libc = dlopen("libc.so.6", RTLD_NOW);
	free(((void *(*)(size_t))dlsym(libc, "malloc"))(10));
	((void (*)(void *))dlsym(libc, "free"))(malloc(20));
}

static void allocate_in_coroutine() {
	void *p = malloc(10);
	USE(p);
	free(realloc(p, 100000));
	munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

CASE(small_stack) {
	static ucontext_t caller, coroutine;
	free(realloc(strdup(arguments[0]), 100)); // glibc initializes its heap here
	char *guard = (char *)mmap(NULL, 2 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(mprotect(guard, 4096, PROT_NONE) == 0 && getcontext(&coroutine) == 0);
	coroutine.uc_stack = {guard + 4096, 0, 1536};
	coroutine.uc_link = &caller;
	makecontext(&coroutine, allocate_in_coroutine, 0);
	CHECK(swapcontext(&caller, &coroutine) == 0 && munmap(guard, 2 * 4096) == 0);
}

// The output depends on the versions of the C and C++ libraries.
CASE(alignments) {
	for (size_t align : (size_t[]){0, 1, 3, 24, 64, 1ull << 63, ~0ull}) {
		HIDE(align);
		errno = 0;
		void *from_c = aligned_alloc(align, 48);
		printf("%zu: aligned_alloc %s, errno %d", align, from_c ? "succeeds" : "fails", errno);
		void *from_cxx = operator new(48, std::align_val_t(align), std::nothrow);
		printf("; new %s\n", from_cxx ? "succeeds" : "fails");
		free(from_c);
		operator delete(from_cxx, std::align_val_t(align));
	}
}

int main(int argc, char **argv) {
	arguments = argv;
	const char *case_name = argv[argc > 1];
	int found = 0;
	RUN(deepbind) RUN(libc_handle) RUN(small_stack) RUN(alignments)
	return !found;
}
