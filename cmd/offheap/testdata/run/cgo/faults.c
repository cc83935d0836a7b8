// Go's build cache does not track headers outside this directory, so edit this file when one changes.
#include "../faults.h"
#include "_cgo_export.h"

int run_fault_from_go(const char *case_name) { return run_fault(case_name); }

void crash(void) {
	int *p = NULL;
	HIDE(p);
	*p = 1; // @cgo.crash
}

void leak_in_deep_frame(void) {
	void *volatile frame[2000];
	frame[0] = malloc(1000);
}

void call_back(void) {
	goCallback(); // @call_back
	USE(0);
}
