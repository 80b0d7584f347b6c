#pragma once

/* Returned by value, so that `dw_syscall_name(n).text` can be passed straight on. */
struct dw_syscall_name {
	char text[32];
};

/* "openat", or "syscall_470" for one that is newer than this build. */
struct dw_syscall_name dw_syscall_name(long number);
