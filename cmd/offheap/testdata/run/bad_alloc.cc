#include <initializer_list>
#include <new>

#include "testcase.h"

extern "C" void entry(void) {
	for (auto allocate : {+[] { USE(operator new(1ull << 60)); }, +[] { USE(operator new[](1ull << 60)); }}) {
		try {
			allocate();
			abort();
		} catch (std::bad_alloc &) {
		}
	}
	CHECK(!operator new[](1ull << 60, std::nothrow));
}
