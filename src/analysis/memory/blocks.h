/* The live blocks of one address space. Unlike an idmap it forgets. A zeroed struct is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dw_block {
	uint64_t address, size_bytes;
	uint32_t site; /* 0 in a free slot */
	uint32_t next; /* the table's own: a slot's index plus one, or 0 at the end of a chain */
};

struct dw_blocks {
	struct dw_block *slots;
	size_t slot_count; /* free ones included */
	size_t capacity;   /* a power of two, or 0 */
	uint32_t *buckets, free_chain;
};

void dw_blocks_clear(struct dw_blocks *blocks);

/* Its address must not be there. */
void dw_blocks_add(struct dw_blocks *blocks, struct dw_block block);

/* Removes a block and returns it; its site is 0 if there was none. */
struct dw_block dw_blocks_take(struct dw_blocks *blocks, uint64_t address);
