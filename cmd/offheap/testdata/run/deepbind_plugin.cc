#include "testcase.h"

// exchange frees the caller's blocks, and returns one for the caller to free.
extern "C" char *exchange(char *message, int *object) {
	operator delete(object);
	message = (char *)realloc(message, 4000);
	USE(memset(message, '.', 4000));
	free(message);
	return (char *)malloc(100);
}
