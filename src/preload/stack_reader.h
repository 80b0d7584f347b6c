/* Reads a thread's stack, and never faults, wherever a bad frame points. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "unwind/rule.h"

struct dw_stack_reader {
	uint64_t low, top; /* the part of the thread's own stack that is known to be there */
	bool knows_bottom;
	/* On any other stack, a coroutine's say, each walk asks the kernel about each page. */
	uint64_t other_page;
};

void dw_stack_reader_extend(struct dw_stack_reader *reader, uint64_t sp);
bool dw_stack_reader_check_page(struct dw_stack_reader *reader, uint64_t address);

static inline bool dw_is_on_own_stack(const struct dw_stack_reader *reader, uint64_t address)
{
	return address - reader->low < reader->top - reader->low;
}

/* Before each walk. */
static inline void dw_stack_reader_begin(struct dw_stack_reader *reader, uint64_t sp)
{
	reader->other_page = 0;
	if (sp < reader->low && !reader->knows_bottom)
		dw_stack_reader_extend(reader, sp);
}

static inline bool dw_stack_read(void *reader, __u64 address, __u64 *word)
{
	if (address % sizeof(*word) ||
	    !(dw_is_on_own_stack(reader, address) || dw_stack_reader_check_page(reader, address)))
		return false;
	*word = *(const __u64 *)address;
	return true;
}
