/* The fields of the heap's events. */
#pragma once

#include <stdint.h>

enum dw_heap_call {
	DW_HEAP_MALLOC = 0,
	DW_HEAP_CALLOC = 1,
	DW_HEAP_REALLOC = 2, /* a HEAP_FREE of the old block, then a HEAP_ALLOC of the new */
	DW_HEAP_POSIX_MEMALIGN = 3,
	DW_HEAP_ALIGNED_ALLOC = 4,
	DW_HEAP_MEMALIGN = 5,
	DW_HEAP_VALLOC = 6,
	DW_HEAP_PVALLOC = 7,
	DW_HEAP_NEW = 8, /* only where it does not go through malloc */
	DW_HEAP_FREE = 9,
	DW_HEAP_DELETE = 10,
	/* A HEAP_FREE that takes back the thread's last: realloc failed, and left the block. */
	DW_HEAP_FAILED_REALLOC = 11,
	DW_HEAP_CALL_COUNT
};

struct dw_heap_fields {
	uint64_t address;
	uint64_t call;
	/* A string; empty for malloc and new. Each allocator's addresses stand apart from others'.
	 */
	uint64_t allocator;
	uint64_t size_bytes; /* HEAP_ALLOC: as asked for */
};
