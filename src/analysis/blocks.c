#include "analysis/blocks.h"

#include <glib.h>

#define FIRST_CAPACITY 64

void dw_blocks_clear(struct dw_blocks *blocks)
{
	g_free(blocks->slots);
	*blocks = (struct dw_blocks){ 0 };
}

static size_t home_of(const struct dw_blocks *blocks, uint64_t address)
{
	return (address * 0x9e3779b97f4a7c15) >> (64 - __builtin_ctzl(blocks->capacity));
}

static size_t find(const struct dw_blocks *blocks, uint64_t address)
{
	size_t index = home_of(blocks, address);

	while (blocks->slots[index].site && blocks->slots[index].address != address)
		index = (index + 1) & (blocks->capacity - 1);
	return index;
}

static void grow(struct dw_blocks *blocks)
{
	g_autofree struct dw_block *old = blocks->slots;
	size_t old_capacity = blocks->capacity;

	blocks->capacity = MAX(2 * old_capacity, FIRST_CAPACITY);
	blocks->slots = g_new0(struct dw_block, blocks->capacity);
	for (size_t i = 0; i < old_capacity; i++) {
		if (old[i].site)
			blocks->slots[find(blocks, old[i].address)] = old[i];
	}
}

void dw_blocks_add(struct dw_blocks *blocks, struct dw_block block)
{
	if (blocks->count * 3 >= blocks->capacity * 2)
		grow(blocks);
	blocks->slots[find(blocks, block.address)] = block;
	blocks->count++;
}

struct dw_block dw_blocks_take(struct dw_blocks *blocks, uint64_t address)
{
	if (!blocks->count)
		return (struct dw_block){ 0 };

	size_t mask = blocks->capacity - 1, hole = find(blocks, address);
	struct dw_block *slots = blocks->slots;
	struct dw_block taken = slots[hole];

	if (!taken.site)
		return taken;
	/* Each block that was pushed past the hole moves back into it. */
	for (size_t i = (hole + 1) & mask; slots[i].site; i = (i + 1) & mask) {
		if (((i - home_of(blocks, slots[i].address)) & mask) >= ((i - hole) & mask)) {
			slots[hole] = slots[i];
			hole = i;
		}
	}
	slots[hole].site = 0;
	blocks->count--;
	return taken;
}
