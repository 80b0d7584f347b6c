/* Syscalls in words, as strace writes them. The text is ASCII, and safe for a terminal. */
#pragma once

#include "trace/reader.h"

/* The errno in a syscall's result, or 0. */
static inline unsigned dw_result_errno(uint64_t result)
{
	return -result <= 4095 ? -result : 0;
}

/* "ENOENT"; the number, if it has no name. */
void dw_append_errno(GString *out, unsigned number);

/* In double quotes, with C's escapes. */
void dw_append_quoted(GString *out, const char *bytes);

/* openat(AT_FDCWD, "a", O_RDONLY) = -1 ENOENT (No such file or directory) */
void dw_append_syscall(GString *out, const struct dw_trace *trace,
		       const struct dw_syscall_fields *call);
