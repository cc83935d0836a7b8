#include <pthread.h>

#include "_cgo_export.h"

// Code built without frame pointers may leave anything in that register.
__attribute__((optimize("omit-frame-pointer"))) static void *clobber_frame_pointer(void *arg) {
#ifdef __x86_64__
	__asm__ volatile("mov $0x1230, %%rbp" ::: "rbp");
#endif
	capture();
	return arg;
}

void call_back(int on_new_thread) {
	pthread_t thread;
	if (!on_new_thread)
		clobber_frame_pointer(0);
	else if (pthread_create(&thread, 0, clobber_frame_pointer, 0) == 0)
		pthread_join(thread, 0);
}
