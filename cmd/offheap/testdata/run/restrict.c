// restrict FEATURES COMMAND... runs a command as if the kernel lacked some of "userfaultfd",
// "guard_regions" and "ptrace". With no command, it exits with 0 if the kernel has guard regions.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "testcase.h"

enum { GUARD_INSTALL = 102, NO_MATCH = -1 };

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL_IF_EQUAL(feature, value, error) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, strstr(argv[1], feature) ? value : NO_MATCH, 0, 1), \
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error)

int main(int argc, char **argv) {
	if (argc < 3)
		return madvise(NULL, 0, GUARD_INSTALL) != 0;
	struct sock_filter instructions[] = {
		LOAD(nr),
		FAIL_IF_EQUAL("userfaultfd", SYS_userfaultfd, EPERM),
		FAIL_IF_EQUAL("ptrace", SYS_ptrace, EPERM),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
		LOAD(args[2]),
		FAIL_IF_EQUAL("guard_regions", GUARD_INSTALL, EINVAL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {sizeof instructions / sizeof *instructions, instructions};
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
	return execvp(argv[2], argv + 2);
}
