// Each test program runs the case that its first argument names. A comment "@name" marks
// a line that a test expects in a stack.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// USE keeps the compiler from removing an allocation or making a tail call, and HIDE keeps
// it from propagating a variable's constant value.
#define USE(p) __asm__ volatile("" : : "g"(p) : "memory")
#define HIDE(p) __asm__ volatile("" : "+r"(p))
#define CHECK(x) do { if (!(x)) { fprintf(stderr, "failed: %s\n", #x); exit(9); } } while (0)
#define NOINLINE __attribute__((noinline))
#define CASE(name) NOINLINE void name(void)
#define RUN(name) if (strcmp(case_name, #name) == 0) { name(); USE(0); found = 1; }
