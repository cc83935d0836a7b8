// An allocator that is not glibc's.
#include <string.h>

static _Alignas(16) char heap[1 << 24], *top = heap;

void *malloc(size_t n) { return (top += (n + 31) & -16) - ((n + 15) & -16); }
void *calloc(size_t count, size_t n) { return malloc(count * n); }
void *realloc(void *p, size_t n) { return p ? memmove(malloc(n), p, n) : malloc(n); }
void free(void *p) { (void)p; }
