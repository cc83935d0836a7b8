#include <map>
#include <new>
#include <string>

#include "faults.h"

#ifdef REPLACE_NEW
// The sized and array forms must call these two.
static int live_count;
void *operator new(size_t n) { return live_count++, (char *)malloc(n + 16) + 16; }
void operator delete(void *p) noexcept { live_count--, free((char *)p - 16); }
#endif

namespace shop {
template <class T> struct Cart {
	NOINLINE void fill() {
		USE(new T[3]); // @cart
	}
};
struct Named { std::string name; };
struct Base { long a; };
struct Derived : Base { long b[3]; };
struct alignas(128) Wide { char c; };
} // namespace shop

CASE(cart) { shop::Cart<int>().fill(); USE(0); }

#define MISMATCH(name, create, destroy) CASE(name) { auto *p = create; HIDE(p); destroy; USE(0); }
MISMATCH(new_free, new int, free(p)) // @new_free
MISMATCH(malloc_delete, (int *)malloc(4), delete p) // @malloc_delete
MISMATCH(array_delete, new int[4], delete p) // @array_delete
MISMATCH(new_array_delete, new int, delete[] p) // @new_array_delete
MISMATCH(objects_delete, new shop::Named[2], delete p) // @objects_delete
MISMATCH(base_delete, (shop::Base *)new shop::Derived, delete p) // @base_delete
MISMATCH(aligned_delete, new shop::Wide, operator delete(p)) // @aligned_delete
MISMATCH(new_realloc, new int, free(realloc(p, 64))) // @new_realloc

template <class T> static void use_every_operator() {
	T *objects[] = {new T, new (std::nothrow) T, new T[3], new (std::nothrow) T[3]};
	USE(objects);
	if ((size_t)objects[0] % alignof(T) || (size_t)objects[3] % alignof(T))
		abort();
	delete objects[0], delete objects[1], delete[] objects[2], delete[] objects[3];
}

// The pointer to an empty array of a type with a destructor is to the end of its block.
template <size_t alignment> struct alignas(alignment) Element { ~Element() {} };

CASE(empty_arrays) {
	static void *volatile arrays[3];
	size_t count = 0;
	HIDE(count);
	arrays[0] = new Element<8>[count];
	arrays[1] = new Element<16>[count];
#ifndef REPLACE_NEW
	arrays[2] = new Element<64>[count];
#endif
}

// It has the size and the contents of an empty array, and glibc's free memory begins after it.
CASE(lost_zeros) { USE(new char[16]()); }

namespace shop {
template <class T> __attribute__((noipa)) void create(T, const char *) { USE(malloc(1)); }
struct Loader {
	__attribute__((noipa)) void load(int) { USE(new char[2]); }
	__attribute__((noipa)) void load(const char *) { USE(calloc(1, 4)); }
};
} // namespace shop

// Each leak's size is a different power of two.
CASE(overloads) {
	shop::create(1, "");
	shop::Loader().load(1);
	shop::Loader().load("");
	USE(new long);
}

CASE(correct) {
	use_every_operator<shop::Named>();
	use_every_operator<shop::Wide>();
	static std::map<int, std::string> cache;
	for (int i = 0; i < 1000; i++)
		cache[i].assign(i, 'x');
#ifdef REPLACE_NEW
	cache.clear();
	if (live_count != 0)
		abort();
#else
	static int handler_calls;
	std::set_new_handler([] { handler_calls++, std::set_new_handler(nullptr); });
	try {
		USE(new char[1ull << 60]);
		abort();
	} catch (std::bad_alloc &) {
	}
	if (handler_calls != 1 || operator new(1ull << 60, std::nothrow))
		abort();
#endif
}

int main(int argc, char **argv) {
	const char *case_name = argv[argc > 1];
	int found = run_fault(case_name);
	RUN(cart) RUN(correct) RUN(new_free) RUN(malloc_delete) RUN(array_delete) RUN(new_array_delete)
	RUN(objects_delete) RUN(base_delete) RUN(aligned_delete) RUN(new_realloc) RUN(empty_arrays) RUN(lost_zeros) RUN(overloads)
	return !found;
}
