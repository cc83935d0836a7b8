// A leak under two levels of inlining. debuginfo_unit.cc compiles this file again, so that the
// leak is not in the first compilation unit.
#include "testcase.h"

namespace storage {
struct Table {
	static inline void add_cell(int width) {
		if (__builtin_expect(width > 1000, 0))
			abort();
		USE(malloc(width)); // @add_cell
	}
	static inline void add_row(int width) {
		add_cell(width); // @add_row
		USE(0);
	}
};
void load(int width);
} // namespace storage

#ifdef SECOND_UNIT
void storage::load(int width) {
	Table::add_row(width); // @load
	USE(0);
}
#else
int main(int argc, char **) {
	if (argc > 1)
		storage::Table::add_row(argc);
	storage::load(100 * argc); // @debuginfo.main
	USE(0);
}
#endif
