// Fills a heap, has it searched for leaks, and prints for how long the search stopped it.
//
//     server BLOCK_SIZE live LOG   raises SIGUSR2, and runs until the result is in the file LOG
//     server BLOCK_SIZE stopped    requests the search that offheap run does at exit
#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <sys/stat.h>
#include <unistd.h>
#include <vector>

extern "C" int __lsan_do_recoverable_leak_check() __attribute__((weak));

using Clock = std::chrono::steady_clock;

static void **volatile last_block;

// Each block points to the previous one, and to a random earlier one.
static void fill_heap(size_t heap_size, size_t block_size) {
	std::minstd_rand random;
	std::vector<void *> blocks;
	while (blocks.size() < heap_size / block_size) {
		void **block = (void **)memset(malloc(block_size), 1, block_size);
		blocks.push_back(block);
		block[0] = last_block;
		block[1] = blocks[random() % blocks.size()];
		last_block = block;
	}
}

// The stop is the longest interval between two iterations of a loop that sleeps briefly.
static Clock::duration measure_live_stop(const char *log_path) {
	Clock::duration longest{};
	auto previous = Clock::now();
	raise(SIGUSR2);
	for (struct stat log; stat(log_path, &log) == 0 && log.st_size == 0; usleep(100)) {
		auto now = Clock::now();
		longest = std::max(longest, now - previous);
		previous = now;
	}
	return std::max(longest, Clock::now() - previous);
}

static Clock::duration measure_whole_search() {
	auto start = Clock::now();
	__lsan_do_recoverable_leak_check();
	return Clock::now() - start;
}

int main(int, char **argv) {
	fill_heap(1'000'000'000, atol(argv[1]));
	std::chrono::duration<double, std::milli> stop = strcmp(argv[2], "live") == 0 ? measure_live_stop(argv[3]) : measure_whole_search();
	printf("measurement: %f stop (ms)\n", stop.count());
	fflush(stdout);
	execlp("true", "true", nullptr); // there is then no heap to search again at exit
}
