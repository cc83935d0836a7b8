#include "guard_faults.h"

int main(int, char **argv) {
	run_access(argv[1]);
	USE(0);
}
