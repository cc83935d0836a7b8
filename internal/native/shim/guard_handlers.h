// The handlers of --guard: for fork, and for the signal in a process that is not traced.
#pragma once

#include <pthread.h>

#include "stacks.h"
#include "start.h"

// capture_interrupted_stack briefly writes a frame in the red zone of the interrupted code.
static ref capture_interrupted_stack(const ucontext_t *context) {
	struct thread_state *thread = get_thread_state();
	if (!thread)
		return 0;
	const greg_t *registers = context->uc_mcontext.gregs;
	struct frame_words { u64 bp, return_address; } *words = (struct frame_words *)registers[REG_RSP] - 1, saved = *words;
	*words = (struct frame_words){registers[REG_RBP], registers[REG_RIP] + 1};
	ref stack = capture_stack_uncached(thread, (frame)words);
	*words = saved;
	return stack;
}

// handle_guard_signal always ends the process: the signal is delivered again when it returns.
static void handle_guard_signal(int number, siginfo_t *info, void *context) {
	if (info->si_code > 0 && is_guarded(info->si_addr) && is_tracking())
		report_fault(INVALID_ACCESS, (struct free_call){.p = info->si_addr, .stack = capture_interrupted_stack(context)}, (struct entry){0}, 0);
	signal(number, SIG_DFL);
	raise(number);
}

// The child of a fork can fault before it allocates, so it needs its tables immediately. It
// also needs its own userfaultfd, without which the unmapped pages are accessible.
static void resume_guard_in_child(void) {
	int saved_errno = errno;
	if (ensure_started() && userfault.range.len)
		ensure_userfault();
	errno = saved_errno;
}

// Go's runtime forwards a fault in C code to the handler that was installed before its own.
__attribute__((constructor)) static void install_guard_handlers(void) {
	if (!ensure_started() || !guard_range.size)
		return;
	pthread_atfork(NULL, NULL, resume_guard_in_child);
	if (shim.options.is_traced)
		return;
	static const int signals[] = {SIGSEGV, SIGBUS};
	for (size_t i = 0; i < LENGTH(signals); i++) {
		struct sigaction previous;
		if (sigaction(signals[i], NULL, &previous) == 0 && previous.sa_handler == SIG_DFL)
			sigaction(signals[i], &(struct sigaction){.sa_sigaction = handle_guard_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
	}
}
