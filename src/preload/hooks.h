/* What the C and the C++ hooks share. */
#pragma once

#include "preload/tracker.h"

#define DW_EXPORT __attribute__((visibility("default")))

/* The allocator that the program would have used without us. */
struct dw_allocator {
	void *(*malloc)(size_t size);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	void *(*memalign)(size_t alignment, size_t size);
	void *(*valloc)(size_t size);
	void *(*pvalloc)(size_t size);
	void (*free)(void *block);
};

extern struct dw_allocator dw_next;

void dw_hooks_start(void);
void dw_operators_start(void);
void dw_exec_start(void);

/* Other libraries' constructors may allocate before ours has run. */
static inline void dw_hooks_ensure_started(void)
{
	if (__builtin_expect(!dw_next.free, false))
		dw_hooks_start();
}

/* Runs a statement that calls dw_next, without reporting the calls that this makes in turn. */
#define DW_FORWARD(statement) \
	do { \
		enum dw_phase phase_ = dw_this_thread.phase; \
		dw_hooks_ensure_started(); \
		dw_this_thread.phase = DW_PHASE_FORWARDING; \
		statement; \
		dw_this_thread.phase = phase_; \
	} while (0)

/* Evaluates an allocation in a hook, reports the block with the hook's caller, and gives it. */
#define DW_ALLOCATE(call, size_bytes, allocation) \
	({ \
		struct dw_position caller_ = DW_CALLER(); \
		void *block_; \
		DW_FORWARD(block_ = (allocation)); \
		if (block_) \
			dw_track_alloc(call, block_, size_bytes, &caller_); \
		block_; \
	})
