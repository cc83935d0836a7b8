#include <stdexcept>
#include <string>
#include <thread>

static void throw_repeatedly(int n) {
	for (int i = 0; i < n; i++) {
		try {
			throw std::runtime_error(std::string(100 + i, 'x'));
		} catch (const std::exception &) {
		}
	}
}

extern "C" void throw_and_catch(int n) {
	std::thread other(throw_repeatedly, n);
	throw_repeatedly(n);
	other.join();
}
