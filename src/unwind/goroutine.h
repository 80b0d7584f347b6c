/*
 * Finds the goroutine that a thread works for. Go's runtime, C code and signal handlers run on
 * other stacks, and only the runtime's variables lead from those to it. Also compiled as BPF.
 */
#pragma once

#include "unwind/rule.h"

/* What differs between programs. Zero if it is not known. */
struct dw_go_layout {
	__s16 g_offset;    /* of the current g, from the thread pointer */
	__u16 curg_offset; /* in an m */
};

/* In a g. Debuggers and assembly code rely on these, so they do not move. */
#define DW_G_STACK_LOW 0
#define DW_G_STACK_HIGH 8
#define DW_G_M 48
#define DW_G_SAVED_SP 56
#define DW_G_SAVED_PC 64

struct dw_goroutine {
	__u64 system_sp; /* where work on the thread's own stack starts */
	/* These are 0 while the thread has no goroutine. */
	__u64 stack_low, stack_high;
	__u64 saved_sp, saved_pc; /* where it last left its stack */
};

static inline __attribute__((always_inline)) bool
dw_goroutine_find(struct dw_go_layout layout, __u64 thread_pointer, struct dw_goroutine *found,
		  dw_word_reader *read, void *memory)
{
	__u64 g = 0, m = 0, system_g = 0, owner = 0;

	*found = (struct dw_goroutine){ 0 };
	if (!layout.curg_offset || !read(memory, thread_pointer + layout.g_offset, &g) ||
	    !read(memory, g + DW_G_M, &m) || !read(memory, m, &system_g) ||
	    !read(memory, system_g + DW_G_SAVED_SP, &found->system_sp) ||
	    !read(memory, m + layout.curg_offset, &g))
		return false;
	/* The thread is between goroutines unless the two point at each other. */
	if (!g)
		return true;
	if (!read(memory, g + DW_G_M, &owner))
		return false;
	if (owner != m)
		return true;
	return read(memory, g + DW_G_STACK_LOW, &found->stack_low) &&
	       read(memory, g + DW_G_STACK_HIGH, &found->stack_high) &&
	       read(memory, g + DW_G_SAVED_SP, &found->saved_sp) &&
	       read(memory, g + DW_G_SAVED_PC, &found->saved_pc);
}

static inline bool dw_goroutine_has(const struct dw_goroutine *goroutine, __u64 sp)
{
	return sp - goroutine->stack_low < goroutine->stack_high - goroutine->stack_low;
}
