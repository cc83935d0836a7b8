// One case for each kind of fault in C. The C, C++ and cgo programs all include it.
#include "testcase.h"

CASE(leak) {
	char *p = (char *)malloc(100); // @leak
	strcpy(p, "leaked message");
	USE(p);
}

CASE(double_free) {
	char *p = (char *)malloc(10), *copy = p; // @double_free
	HIDE(copy);
	free(p); // @double_free.freed
	free(copy); // @double_free.found
	USE(0);
}

CASE(interior_free) {
	char *p = (char *)malloc(100), *inside = p + 24; // @interior_free
	HIDE(inside);
	free(inside); // @interior_free.found
	USE(0);
}

CASE(unknown_free) {
	char local[32], *p = local;
	HIDE(p);
	free(p); // @unknown_free.found
	USE(0);
}

CASE(overrun) {
	char *p = (char *)malloc(13); // @overrun
	HIDE(p);
	p[13] = 0;
	USE(p);
	free(p); // @overrun.found
	USE(0);
}

CASE(overrun_unfreed) {
	static char *block;
	block = (char *)calloc(5, 8); // @overrun_unfreed
	USE(&block);
	block[42] = 1;
	USE(&block);
}

CASE(overrun_realloc) {
	char *p = (char *)malloc(16); // @overrun_realloc
	HIDE(p);
	memset(p, 'x', 17);
	p = (char *)realloc(p, 5000); // @overrun_realloc.found
	if (p[15] != 'x')
		abort();
	free(p);
}

CASE(underrun) {
	char *p = (char *)malloc(32); // @underrun
	HIDE(p);
	p[-1] = 1;
	USE(p);
	free(p); // @underrun.found
	USE(0);
}

CASE(write_after_free) {
	char *p = (char *)malloc(64), *copy = p; // @write_after_free
	HIDE(copy);
	free(p); // @write_after_free.freed
	copy[9] = 1;
	USE(copy);
}

static int run_fault(const char *case_name) {
	int found = 0;
	RUN(leak) RUN(double_free) RUN(interior_free) RUN(unknown_free) RUN(overrun)
	RUN(overrun_unfreed) RUN(overrun_realloc) RUN(underrun) RUN(write_after_free)
	return found;
}
