#include "testcase.h"

static NOINLINE void NAME(void) { USE(malloc(SIZE)); }

void entry(void) {
	char frame[SIZE];
	NAME();
	USE(frame);
}
