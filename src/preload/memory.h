/* Memory without malloc, and reading memory that may not be there. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#include "preload/syscall.h"

/* The result of mmap or mremap; NULL for a failure. */
static inline void *dw_pages_at(long result)
{
	return result < 0 ? NULL : (void *)result;
}

/* Zeroed; NULL if there is none. */
static inline void *dw_pages_new(size_t size_bytes)
{
	return dw_pages_at(DW_SYSCALL(SYS_mmap, NULL, size_bytes, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1));
}

static inline void dw_pages_free(void *pages, size_t size_bytes)
{
	if (pages)
		DW_SYSCALL(SYS_munmap, pages, size_bytes);
}

/* Of the word at `address`. The kernel reads the mask before it refuses the invalid request. */
static inline bool dw_is_readable(uint64_t address)
{
	return address &&
	       DW_SYSCALL(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}
