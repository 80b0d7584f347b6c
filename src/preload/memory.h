/* Memory without malloc, and reading memory that may not be there. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Zeroed; NULL if there is none. */
static inline void *dw_pages_new(size_t size_bytes)
{
	void *pages = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return pages == MAP_FAILED ? NULL : pages;
}

/* Of the word at `address`. The kernel reads the mask before it refuses the invalid request. */
static inline bool dw_is_readable(uint64_t address)
{
	return address && syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != 0 &&
	       errno == EINVAL;
}
