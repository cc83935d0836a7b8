// The jobs that each tool is timed on. Each prints its own time for one operation.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>
#include <sqlite3.h>
#include <string>
#include <thread>
#include <vector>

#define USE(p) __asm__ volatile("" : : "g"(p) : "memory")

// The synthetic jobs allocate at a depth of about 12 frames, by any of 64 paths, since a loop
// in main would bias the result toward any tool that caches stacks.
template <int depth> __attribute__((noinline)) static void *allocate_at_depth(unsigned path, size_t size) {
	void *p;
	if constexpr (depth == 0) {
		p = malloc(size);
	} else if (depth <= 6 && path >> (depth - 1) & 1) {
		p = allocate_at_depth<depth - 1>(path, size);
		__asm__ volatile("nop");
	} else {
		p = allocate_at_depth<depth - 1>(path, size);
	}
	USE(p);
	return p;
}

static void allocate_and_free(long n, unsigned paths) {
	std::minstd_rand random;
	void *live[256] = {};
	for (long i = 0; i < n; i++) {
		unsigned r = random();
		free(live[i % 256]);
		live[i % 256] = allocate_at_depth<12>(r % paths, 16 + (r >> 8) % 240);
	}
	for (void *p : live)
		free(p);
}

static void run_two_threads(long n) {
	std::thread other(allocate_and_free, n / 2, 1);
	allocate_and_free(n / 2, 1);
	other.join();
}

static void hold_then_free(long n) {
	std::vector<void *> live(n);
	for (long i = 0; i < n; i++)
		live[i] = memset(allocate_at_depth<12>(0, 16 + i % 48), 1, 16);
	std::minstd_rand random;
	for (long i = n - 1; i >= 0; i--) {
		std::swap(live[i], live[random() % (i + 1)]);
		free(live[i]);
	}
}

// A tree that is still live at exit, for a leak checker to search.
static void keep_until_exit(long n) {
	static auto *tree = new std::map<unsigned, long>;
	std::minstd_rand random;
	for (long i = 0; i < n; i++)
		(*tree)[random() % 64 * n + i] = i;
}

static void update_map(long n) {
	std::minstd_rand random;
	std::map<std::string, std::vector<int>> m;
	for (long i = 0; i < n; i++) {
		std::string key = "a key too long to be inline " + std::to_string(random() % 20000);
		if (i % 3 == 0)
			m.erase(key);
		else
			m[key].push_back(i);
	}
}

static void insert_rows(long n) {
	sqlite3 *db;
	auto exec = [&](const std::string &sql) {
		if (sqlite3_exec(db, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
			abort();
	};
	sqlite3_open(":memory:", &db);
	exec("create table t(id integer primary key, name text); create index by_name on t(name); begin");
	for (long i = 0; i < n; i++)
		exec("insert into t(name) values('name " + std::to_string(i * 7919 % n) + "')");
	exec("commit");
	sqlite3_close(db);
}

// Each call of allocate_by_random_path has its own stack: 40 frames, each of one of four functions.
static void *allocate_by_random_path(std::minstd_rand &random, int depth);

template <int function_index> __attribute__((noipa)) static void *call_path_function(std::minstd_rand &random, int depth) {
	void *p = allocate_by_random_path(random, depth);
	USE(p);
	return p;
}

static void *allocate_by_random_path(std::minstd_rand &random, int depth) {
	static constexpr decltype(&allocate_by_random_path) functions[] = {
		call_path_function<0>, call_path_function<1>, call_path_function<2>, call_path_function<3>,
	};
	return depth == 0 ? malloc(16 + random() % 1000) : functions[random() / 256 % 4](random, depth - 1);
}

static void allocate_from_distinct_stacks(long n) {
	std::minstd_rand random;
	std::vector<void *> live(n);
	for (void *&p : live)
		p = allocate_by_random_path(random, 40);
	for (void *p : live)
		free(p);
}

int main(int, char **argv) {
	std::map<std::string, void (*)(long)> jobs = {
		{"loop", [](long n) { allocate_and_free(n, 1); }}, {"paths", [](long n) { allocate_and_free(n, 64); }},
		{"threads", run_two_threads}, {"hold", hold_then_free}, {"keep", keep_until_exit}, {"map", update_map}, {"inserts", insert_rows},
		{"stacks", allocate_from_distinct_stacks},
	};
	long n = atol(argv[2]);
	auto start = std::chrono::steady_clock::now();
	jobs.at(argv[1])(n);
	std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
	printf("measurement: %f ns/op\n", elapsed.count() / n);
}
