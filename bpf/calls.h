/* What we know about syscalls on x86-64: what each acts on. Shared with the recorder. */
#pragma once

#include <asm/unistd_64.h>

#define DW_NO_CALL (-1)
#define DW_UNSEEN_CALL (-2)

enum dw_call_class {
	DW_CALL_OTHER,
	DW_CALL_FD,      /* on the descriptor in its first argument */
	DW_CALL_PATH,    /* on the path in its first */
	DW_CALL_PATH_AT, /* on the path in its second, from the directory in its first */
	DW_CALL_FUTEX,
	DW_CALL_POLL,
	DW_CALL_EPOLL,
	DW_CALL_SLEEP,
	DW_CALL_CHILD,
	DW_CALL_SIGNAL,
};

#define DW_CALL_TABLE_SIZE 512

/* clang-format off */
#define DW_ON(class, call) [__NR_##call] = DW_CALL_##class
static const unsigned char dw_call_classes[DW_CALL_TABLE_SIZE] = {
	DW_ON(FD, read), DW_ON(FD, readv), DW_ON(FD, pread64), DW_ON(FD, preadv), DW_ON(FD, preadv2),
	DW_ON(FD, write), DW_ON(FD, writev), DW_ON(FD, pwrite64), DW_ON(FD, pwritev),
	DW_ON(FD, pwritev2), DW_ON(FD, recvfrom), DW_ON(FD, recvmsg), DW_ON(FD, recvmmsg),
	DW_ON(FD, sendto), DW_ON(FD, sendmsg), DW_ON(FD, sendmmsg), DW_ON(FD, accept),
	DW_ON(FD, accept4), DW_ON(FD, connect), DW_ON(FD, fsync), DW_ON(FD, fdatasync),
	DW_ON(FD, sync_file_range), DW_ON(FD, syncfs), DW_ON(FD, flock), DW_ON(FD, fcntl),
	DW_ON(FD, ioctl), DW_ON(FD, getdents), DW_ON(FD, getdents64), DW_ON(FD, ftruncate),
	DW_ON(FD, fallocate), DW_ON(FD, fstat), DW_ON(FD, fchmod), DW_ON(FD, fchown),
	DW_ON(FD, readahead), DW_ON(FD, fadvise64), DW_ON(FD, io_uring_enter),

	DW_ON(PATH, open), DW_ON(PATH, creat), DW_ON(PATH, stat), DW_ON(PATH, lstat),
	DW_ON(PATH, access), DW_ON(PATH, unlink), DW_ON(PATH, rename), DW_ON(PATH, link),
	DW_ON(PATH, mkdir), DW_ON(PATH, rmdir), DW_ON(PATH, chdir), DW_ON(PATH, chmod),
	DW_ON(PATH, chown), DW_ON(PATH, truncate), DW_ON(PATH, readlink), DW_ON(PATH, statfs),

	DW_ON(PATH_AT, openat), DW_ON(PATH_AT, openat2), DW_ON(PATH_AT, newfstatat),
	DW_ON(PATH_AT, statx), DW_ON(PATH_AT, faccessat), DW_ON(PATH_AT, faccessat2),
	DW_ON(PATH_AT, unlinkat), DW_ON(PATH_AT, renameat), DW_ON(PATH_AT, renameat2),
	DW_ON(PATH_AT, linkat), DW_ON(PATH_AT, mkdirat), DW_ON(PATH_AT, fchmodat),
	DW_ON(PATH_AT, fchownat), DW_ON(PATH_AT, readlinkat), DW_ON(PATH_AT, utimensat),

	DW_ON(FUTEX, futex),
	DW_ON(POLL, poll), DW_ON(POLL, ppoll), DW_ON(POLL, select), DW_ON(POLL, pselect6),
	DW_ON(EPOLL, epoll_wait), DW_ON(EPOLL, epoll_pwait), DW_ON(EPOLL, epoll_pwait2),
	DW_ON(SLEEP, nanosleep), DW_ON(SLEEP, clock_nanosleep),
	DW_ON(CHILD, wait4), DW_ON(CHILD, waitid),
	DW_ON(SIGNAL, pause), DW_ON(SIGNAL, rt_sigsuspend), DW_ON(SIGNAL, rt_sigtimedwait),
};
#undef DW_ON
/* clang-format on */

static inline enum dw_call_class dw_call_class(long call)
{
	unsigned long index = (unsigned long)call;

	/* Or the compiler tests one copy and indexes with another, which the verifier cannot
	 * follow. */
	__asm__("" : "+r"(index));
	return index < DW_CALL_TABLE_SIZE ? dw_call_classes[index] : DW_CALL_OTHER;
}
