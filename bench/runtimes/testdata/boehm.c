// binary-trees on Boehm's collector: boehm DEPTH CAP_MIB
#define GC_THREADS
#include <gc.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct tree {
	struct tree *left, *right;
} tree;

// Nodes are allocated in batches, which is the collector's fastest way to allocate.
static void *free_list;

static inline tree *new_node(tree *left, tree *right) {
	if (!free_list && !(free_list = GC_malloc_many(sizeof(tree)))) {
		fputs("out of memory\n", stderr);
		exit(1);
	}
	tree *t = free_list;
	free_list = GC_NEXT(t);
	*t = (tree){left, right};
	return t;
}

static tree *build_tree(int depth) {
	if (depth == 0) return new_node(NULL, NULL);
	tree *left = build_tree(depth - 1);
	return new_node(left, build_tree(depth - 1));
}

static long count_nodes(const tree *t) { return t->left ? 1 + count_nodes(t->left) + count_nodes(t->right) : 1; }

// Not inlined, so that the unreachable tree's address is not in main's frame,
// which is scanned.
__attribute__((noinline)) static long build_and_count(int depth) { return count_nodes(build_tree(depth)); }

int main(int argc, char **argv) {
	if (argc != 3) return 2;
	int max_depth = atoi(argv[1]);
	size_t cap = (size_t)atoi(argv[2]) << 20;

	GC_set_all_interior_pointers(0); // otherwise a padding byte doubles each node's size
	GC_INIT();
	GC_allow_register_threads(); // starts the parallel markers
	GC_set_max_heap_size(cap);
	GC_expand_hp(cap - GC_get_heap_size());
	GC_set_free_space_divisor(1); // collect as late as possible
	GC_set_max_retries(2);        // but do collect before failing

	long sum = build_and_count(max_depth + 1);
	tree *long_lived = build_tree(max_depth);
	for (int depth = 4; depth <= max_depth; depth += 4)
		for (long n = 1L << (max_depth - depth + 4); n > 0; n--) sum += build_and_count(depth);
	printf("%ld\nmeasurement: %s heap cap (MiB)\n", sum + count_nodes(long_lived), argv[2]);
}
