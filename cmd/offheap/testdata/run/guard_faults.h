// Invalid accesses for --guard. This compiles as C, and as C++ with new[] and delete[].
#include "testcase.h"

#ifdef __cplusplus
#define ALLOCATE(size) new char[size]
#define FREE(p) delete[] p
#else
#define ALLOCATE malloc
#define FREE free
#endif

NOINLINE char *allocate_bytes(size_t size) {
	char *p = ALLOCATE(size); // @guard.allocate
	HIDE(p);
	return p;
}

NOINLINE void free_bytes(char *p) {
	FREE(p); // @guard.free
	USE(0);
}

NOINLINE void read_byte(volatile char *p) { USE(*p); } // @guard.read
NOINLINE void write_byte(volatile char *p) { *p = 1; } // @guard.write

// access_block accesses a block of size bytes at offset, after it has been freed if is_freed.
NOINLINE void access_block(size_t size, long offset, int is_write, int is_freed) {
	char *p = allocate_bytes(size), *target = p + offset;
	HIDE(target);
	if (is_freed) {
		free_bytes(p);
		for (int i = 0; i < 100; i++) // malloc would reuse the address
			free_bytes(allocate_bytes(size));
	}
	(is_write ? write_byte : read_byte)(target);
	puts("the access completed");
	fflush(stdout);
	if (!is_freed)
		free_bytes(p);
}

// run_access parses "read|write live|freed SIZE OFFSET".
void run_access(const char *description) {
	char operation[8], state[8];
	long size, offset;
	CHECK(sscanf(description, "%7s %7s %ld %ld", operation, state, &size, &offset) == 4);
	access_block(size, offset, strcmp(operation, "write") == 0, strcmp(state, "freed") == 0);
	USE(0);
}
