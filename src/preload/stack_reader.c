#include "preload/stack_reader.h"

#include "preload/memory.h"

/* A stack pointer further down than this is taken to be on another stack. */
#define MAX_GROWTH_BYTES (1ULL << 30)

/* Downwards, so that the guard page ends it. */
void dw_stack_reader_extend(struct dw_stack_reader *reader, uint64_t sp)
{
	while (sp < reader->low && reader->low - sp < MAX_GROWTH_BYTES && !reader->knows_bottom) {
		uint64_t page = (reader->low - 1) & -DW_PAGE_BYTES;

		if (dw_is_readable(page))
			reader->low = page;
		else
			reader->knows_bottom = true;
	}
}

bool dw_stack_reader_check_page(struct dw_stack_reader *reader, uint64_t address)
{
	uint64_t page = address & -DW_PAGE_BYTES;

	if (!page || (page != reader->other_page && !dw_is_readable(page)))
		return false;
	reader->other_page = page;
	return true;
}
