// The shim's dlclose calls this one. Before it returns, it does what another thread could
// do: it loads $NEXT_PLUGIN at the addresses of the unloaded plugin, and calls it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

int dlclose(void *handle) {
	int result = ((int (*)(void *))dlsym(RTLD_NEXT, "dlclose"))(handle);
	((void (*)(void))dlsym(dlopen(getenv("NEXT_PLUGIN"), RTLD_NOW), "entry"))();
	return result;
}
